"""A node as a process: its loop, its signals and its pulse."""

import asyncio
import gc
import logging
import resource
import signal
from collections.abc import Coroutine
from typing import Any

import uvloop
from threadpoolctl import threadpool_limits

from ivr.node.node import STUCK_SECONDS, Node
from ivr.node.signals import HangUpSignal
from ivr.node.supervisor import Pulse, Supervision

log = logging.getLogger(__name__)


GRACE_SECONDS = 120
"""Enough for an enrolment that has just begun."""

_MOST_FILES = 65536
_BEAT_SECONDS = 0.5


def run_loop[Value](main: Coroutine[Any, Any, Value]) -> Value:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MOST_FILES)), hard))
    gc.freeze()  # the libraries' objects live for ever, and a full collection over them is an audible gap
    with threadpool_limits(1):
        return uvloop.run(main)


async def until_stopped(node: Node, *watches: Coroutine[Any, Any, object], post: Supervision | None = None) -> None:
    """Serve until Ctrl-C, until SIGTERM and the end of the calls in progress, or until a watch ends."""
    gc.freeze()  # again, now that the models and the console are loaded
    gc.enable()
    loop, hang_up = asyncio.get_running_loop(), HangUpSignal()
    stops: asyncio.Queue[signal.Signals] = asyncio.Queue()
    reload = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stops.put_nowait, number)
    loop.add_signal_handler(
        signal.SIGHUP, lambda: stops.put_nowait(signal.SIGINT) if hang_up.means_stop() else reload.set()
    )
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])

    async def serve() -> None:
        if await _first(stops.get(), _reload_on(reload, node), *watches) is signal.SIGTERM:
            if node.calls:
                log.info("Stopping once %d calls have finished. Another signal stops at once.", len(node.calls))
            await _first(node.drain(), stops.get(), asyncio.sleep(GRACE_SECONDS))

    await _first(serve(), *([_beat(node, post)] if post else []))


async def _reload_on(wanted: asyncio.Event, node: Node) -> None:
    while await wanted.wait():
        wanted.clear()
        await node.try_reload()


async def _beat(node: Node, post: Supervision) -> None:
    """Report for duty, and then show the supervisor that calls are moving."""
    post.supervisor.send((node.agi_address, node.audio_address))
    try:
        while not node.stuck:
            post.pulse[0] = Pulse.BEAT
            await asyncio.sleep(_BEAT_SECONDS)
        log.error("A call has waited %d seconds for the database or for scoring.", STUCK_SECONDS)
        await asyncio.Future()  # the supervisor ends the process: a thread cannot be stopped from inside
    finally:
        post.pulse[0] = Pulse.NONE if node.stuck else Pulse.LEAVING


async def _first(*coroutines: Coroutine[Any, Any, object]) -> object:
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
