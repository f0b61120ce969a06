"""The parent of a machine's nodes: it starts each in a process of its own, and replaces one that dies or freezes.

Asterisk waits for a FastAGI server without a time limit. Only the end of a frozen node's process closes its
connections, and so sends its callers to the dialplan's failure branch.
"""

import contextlib
import logging
import mmap
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from ivr.errors import InputError
from ivr.node.signals import SIGNALS, HangUpSignal, notify_systemd
from ivr.settings import Address

log = logging.getLogger(__name__)

FROZEN_SECONDS = 5

_LOOK_SECONDS = 0.2
_RESTART_SECONDS = 2


class Pulse(IntEnum):
    NONE = 0
    BEAT = 1
    LEAVING = 2


@dataclass(frozen=True)
class Supervision:
    """What a node gets from its supervisor."""

    index: int
    agi: socket.socket | None
    """The FastAGI socket, where several nodes share it."""
    supervisor: Connection
    """Takes the node's FastAGI and audio addresses when it is ready, or the mistake that ends it."""
    pulse: mmap.mmap
    """One shared byte, which the node sets and the supervisor clears. Unlike a pipe, it never makes the node wait."""


@dataclass
class _Child:
    process: BaseProcess
    line: Connection
    pulse: mmap.mmap
    started: float
    addresses: tuple[Address, Address] | None = None
    mistake: str | None = None
    missed_beats: int = 0

    @property
    def serving(self) -> bool:
        return self.addresses is not None and self.process.is_alive()

    def read_report(self) -> None:
        with contextlib.suppress(EOFError):
            while self.line.poll():
                if isinstance(report := self.line.recv(), str):
                    self.mistake = report
                else:
                    self.addresses = report

    def has_frozen(self) -> bool:
        """Counts looks and not time, so that a pause of the whole machine is not held against the node."""
        if not self.serving or self.pulse[0] == Pulse.LEAVING:
            return False
        self.missed_beats = 0 if self.pulse[0] == Pulse.BEAT else self.missed_beats + 1
        if not self.missed_beats:
            self.pulse[0] = Pulse.NONE
        return self.missed_beats == round(FROZEN_SECONDS / _LOOK_SECONDS)


class Supervisor:
    def __init__(self, count: int, agi: socket.socket | None, serve: Callable[[Supervision], None]) -> None:
        """`serve` runs in each new process. They are forked, so this process must have no threads."""
        self._count, self._agi, self._serve = count, agi, serve
        self._children: list[_Child] = []
        self._stopping = False
        self._hang_up = HangUpSignal()

    def run(self, ready: Callable[[list[tuple[Address, Address]]], None]) -> None:
        """Until a signal to stop, which every node is given. `ready` gets each node's FastAGI and audio addresses."""
        for number in SIGNALS:
            signal.signal(number, self._pass_on)
        try:
            # The first starts alone, so that a new site is made, and a mistake told, only once.
            if self._start_up_to(1) and self._start_up_to(self._count):
                ready([child.addresses for child in self._children if child.addresses])
                notify_systemd("READY=1")
            while not self._stopping:
                self._look()
                self._replace_the_dead()
        finally:
            if self._agi:
                self._agi.close()
                self._agi = None
            if not self._stopping:
                self._pass_on(signal.SIGINT)
            notify_systemd("STOPPING=1")
            while any(child.process.is_alive() for child in self._children):
                self._look()

    def _start_up_to(self, count: int) -> bool:
        while len(self._children) < count and not self._stopping:
            self._children.append(self._start(len(self._children)))
        while not self._stopping and (starting := [child for child in self._children if not child.addresses]):
            self._look(*(child.line for child in starting))
            for child in starting:
                if not (child.process.is_alive() or self._stopping):
                    child.read_report()
                    raise InputError(child.mistake or f"A node ended with status {child.process.exitcode}.")
        return not self._stopping

    def _start(self, index: int) -> _Child:
        context = multiprocessing.get_context("fork")
        (ours, theirs), pulse = context.Pipe(duplex=False), mmap.mmap(-1, 1)
        process = context.Process(target=_take_post, args=(self._serve, Supervision(index, self._agi, theirs, pulse)))
        signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)  # until the new process has dropped this one's handlers
        try:
            process.start()
            return _Child(process, ours, pulse, time.monotonic())
        finally:
            theirs.close()
            signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)

    def _look(self, *awaited: Connection) -> None:
        on_time = not wait(awaited, _LOOK_SECONDS)
        notify_systemd("WATCHDOG=1")
        for index, child in enumerate(self._children):
            child.read_report()
            if on_time and child.has_frozen():
                log.error("Node %d has frozen, and is being killed. Its calls end with `error`.", index)
                child.process.kill()
        if self._agi and not any(child.serving for child in self._children):
            _turn_away(self._agi)

    def _replace_the_dead(self) -> None:
        for index, child in enumerate(self._children):
            if not (self._stopping or child.process.is_alive() or time.monotonic() < child.started + _RESTART_SECONDS):
                child.read_report()
                cause = f": {child.mistake}" if child.mistake else ""
                log.error(
                    "Node %d ended with status %s, and is being started again%s", index, child.process.exitcode, cause
                )
                self._children[index] = self._start(index)

    def _pass_on(self, number: int, _: object = None) -> None:
        if number == signal.SIGHUP and self._hang_up.means_stop():
            number = signal.SIGINT
        self._stopping |= number != signal.SIGHUP
        for child in self._children:
            if child.process.pid and child.process.is_alive():
                os.kill(child.process.pid, number)


def _take_post(serve: Callable[[Supervision], None], post: Supervision) -> None:
    os.setpgrp()  # or Ctrl-C would come twice: from the terminal, and from the supervisor
    for number in SIGNALS:
        signal.signal(number, signal.SIG_DFL)  # until it takes calls, a node has nothing to put away
    threading.Thread(target=_end_with_supervisor, daemon=True).start()
    signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGHUP])  # a reload waits until the node can make it
    try:
        serve(post)
    except InputError as error:
        post.supervisor.send(str(error))
        sys.exit(2)


def _end_with_supervisor() -> None:
    """A service that was killed must leave its ports and its database to the next one."""
    if supervisor := multiprocessing.parent_process():
        supervisor.join()
        os._exit(1)


def _turn_away(listener: socket.socket) -> None:
    """Calls in the shared socket's queue would wait in silence for as long as no node takes them."""
    listener.setblocking(False)
    with contextlib.suppress(OSError):
        while True:
            listener.accept()[0].close()
