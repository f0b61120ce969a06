"""Spreading work over the machine's cores, for commands that have the machine to themselves."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

type Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""`map`, or `map_in_processes`."""

CORES = min(len(os.sched_getaffinity(0)), 8)

_job: Callable[[int], Any]


def map_in_processes(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    """Threads would share one interpreter lock. The processes are forked, so only the results need be pickled."""
    if min(CORES, len(items)) < 2:
        yield from map(function, items)
        return
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(min(CORES, len(items)), context, _inherit, (lambda at: function(items[at]),)) as pool:
        yield from pool.map(_run, range(len(items)))


def _inherit(job: Callable[[int], Any]) -> None:
    global _job
    _job = job
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker without a traceback of its own.


def _run(at: int) -> Any:
    return _job(at)
