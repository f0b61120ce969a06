"""The node's end of its pacer."""

import asyncio
import itertools
import logging
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Protocol

from ivr.pbx import pacer

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.5

type Order = Callable[[int, bytes], None]
"""Sends the pacer one of its kinds of message, about one connection."""


class Receiver(Protocol):
    def receive(self, data: bytes) -> None: ...

    def hang_up(self) -> None: ...


class Pacing:
    def __init__(self) -> None:
        self.started = asyncio.Event()
        self._receivers: dict[int, Receiver] = {}
        self._numbers = itertools.count()
        self._ways: tuple[asyncio.StreamWriter, socket.socket] | None = None

    def adopt(self, transport: asyncio.Transport, receiver: Receiver, idle_frame: bytes) -> Order:
        """Moves the connection to the pacer, and closes it here. Raises OSError if there is no pacer to take it."""
        with closing(transport):
            if self._ways is None:
                raise ConnectionError("the audio process is starting again")
            orders, hand_overs = self._ways
            socket.send_fds(hand_overs, [b"."], [transport.get_extra_info("socket").fileno()])
        self._receivers[number := next(self._numbers)] = receiver
        order = partial(_order, orders, number)
        order(pacer.ADOPT, idle_frame)
        return order

    async def run(self) -> None:
        """Until cancelled. If the pacer dies its calls end with an error, and another takes its place."""
        while True:
            try:
                await self._run_once()
            except OSError as error:
                log.error("The audio process failed: %s", error)
            log.error("The audio process has ended, and its calls with it. Starting another.")
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _run_once(self) -> None:
        with ExitStack() as stack:
            (ours, theirs), (hand_overs, taken) = socket.socketpair(), socket.socketpair(type=socket.SOCK_SEQPACKET)
            stack.enter_context(hand_overs).setblocking(False)
            with theirs, taken:
                ends = theirs.fileno(), taken.fileno()
                command = [sys.executable, "-I", "-S", pacer.__file__, *map(str, ends)]
                process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=ends)  # noqa: ASYNC220 (brief)
            stack.callback(process.wait)
            stack.callback(process.kill)
            reports, orders = await asyncio.open_connection(sock=ours)
            stack.callback(orders.transport.abort)
            stack.callback(self._drop_all)
            self._ways = orders, hand_overs
            self.started.set()
            pending = bytearray()
            while data := await reports.read(2**20):
                pending += data
                for kind, number, payload in pacer.unpacked(pending):
                    if kind == pacer.HEARD:
                        self._receivers[number].receive(payload)
                    else:
                        self._receivers.pop(number).hang_up()

    def _drop_all(self) -> None:
        self._ways = None
        while self._receivers:
            self._receivers.popitem()[1].hang_up()


def _order(orders: asyncio.StreamWriter, number: int, kind: int, payload: bytes) -> None:
    if not orders.is_closing():
        orders.write(pacer.packed(kind, number, payload))
