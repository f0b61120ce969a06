"""A node as a process: its loop, and how it stops."""

import asyncio
import gc
import logging
import resource
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

import uvloop
from threadpoolctl import threadpool_limits

from ivr.pbx.node import Node
from ivr.pbx.supervisor import Post, stop_signals

log = logging.getLogger(__name__)

Value = TypeVar("Value")

GRACE_SECONDS = 120
"""Enough for an enrolment that has just begun."""

_MOST_FILES = 65536


def run_loop(main: Coroutine[Any, Any, Value]) -> Value:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MOST_FILES)), hard))
    gc.freeze()  # the libraries' objects live for ever, and a full collection over them is an audible gap
    with threadpool_limits(1):
        return uvloop.run(main)


async def until_stopped(node: Node, *watches: Coroutine[Any, Any, object]) -> None:
    """Serve until Ctrl-C, until SIGTERM and the end of the calls in progress, or until a watch ends."""
    gc.freeze()  # again, now that the models and the console are loaded
    gc.enable()
    loop = asyncio.get_running_loop()
    signals: asyncio.Queue[signal.Signals] = asyncio.Queue()
    for number in stop_signals():
        loop.add_signal_handler(number, signals.put_nowait, number)

    if await _first(signals.get(), *watches) is signal.SIGTERM:
        if node.calls:
            log.info("Stopping once %d calls have finished. Another signal stops at once.", len(node.calls))
        await _first(node.drain(), signals.get(), asyncio.sleep(GRACE_SECONDS))


async def supervised(post: Post) -> signal.Signals:
    """A watch that reports for duty, and that stops the node like SIGTERM if its supervisor is killed."""
    gone, loop = asyncio.Event(), asyncio.get_running_loop()
    post.supervisor.send(True)
    loop.add_reader(post.supervisor.fileno(), gone.set)
    try:
        await gone.wait()
    finally:
        loop.remove_reader(post.supervisor.fileno())
    return signal.SIGTERM


async def _first(*coroutines: Coroutine[Any, Any, object]) -> object:
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
