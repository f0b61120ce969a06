"""Several nodes on one machine: a process each, all taking calls from one FastAGI socket."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from ivr.errors import InputError

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.2
_RESTART_SECONDS = 2


@dataclass(frozen=True)
class Post:
    """What a node gets from its supervisor."""

    index: int
    agi: socket.socket
    supervisor: Connection
    """The node sends on it when it is ready. It closes when the supervisor has gone."""


@dataclass(frozen=True)
class _Child:
    process: BaseProcess
    line: Connection
    started: float


class Supervisor:
    def __init__(self, count: int, agi: socket.socket, serve: Callable[[Post], None]) -> None:
        """`serve` runs in each new process, so it must be picklable."""
        self._count, self._agi, self._serve = count, agi, serve
        self._children: list[_Child] = []
        self._stopping = False

    def run(self, ready: Callable[[], None]) -> None:
        """Until a signal, which every node is given. A node that dies is started again."""
        for number in stop_signals():
            signal.signal(number, self._pass_on)
        try:
            self._children += map(self._start, range(self._count))
            if all(map(_gets_ready, self._children)):
                ready()
            elif not self._stopping:
                raise InputError("A node did not start.")
            while not self._stopping:
                time.sleep(_LOOK_SECONDS)
                self._replace_the_dead()
        finally:
            self._agi.close()
            if not self._stopping:
                self._pass_on(signal.SIGINT)
            for child in self._children:
                child.process.join()

    def _start(self, index: int) -> _Child:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_take_post, args=(self._serve, Post(index, self._agi, theirs)))
        process.start()
        theirs.close()
        return _Child(process, ours, time.monotonic())

    def _replace_the_dead(self) -> None:
        for index, child in enumerate(self._children):
            if not (self._stopping or child.process.is_alive() or time.monotonic() < child.started + _RESTART_SECONDS):
                log.error("Node %d ended with status %s, and is being started again", index, child.process.exitcode)
                self._children[index] = self._start(index)

    def _pass_on(self, number: int, _: object = None) -> None:
        self._stopping = True
        for child in self._children:
            if child.process.pid and child.process.is_alive():
                os.kill(child.process.pid, number)


def stop_signals() -> list[signal.Signals]:
    ignores_hang_up = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN  # as under nohup
    return [signal.SIGINT, signal.SIGTERM, *([] if ignores_hang_up else [signal.SIGHUP])]


def _take_post(serve: Callable[[Post], None], post: Post) -> None:
    os.setpgrp()  # or Ctrl-C would come twice: from the terminal, and from the supervisor
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # until it takes calls, a node has nothing to put away
    try:
        serve(post)
    except InputError as error:
        sys.exit(f"Node {post.index}: {error}")


def _gets_ready(child: _Child) -> bool:
    try:
        return bool(child.line.recv())
    except EOFError:
        return False
