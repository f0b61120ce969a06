"""The process that holds a node's audio connections. It sends each a frame every 20 ms, and passes on what they say.

That is ten thousand system calls a second for a hundred calls, which would take the node's interpreter lock from the
scoring. The node gets all lines' audio in one batch instead. This runs as a script, on the standard library alone.
"""

import selectors
import signal
import socket
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

ADOPT, PLAY, SEND, END, CLOSE, HEARD = range(6)
"""ADOPT carries the frame for when nothing is playing, and END the line's last message. CLOSE goes either way."""

_HEADER = struct.Struct("!BII")
_FRAME_SECONDS = 0.02
_LEAST_GATHER_SECONDS, _GATHER_SECONDS_A_LINE = 0.004, 0.0004
"""Between batches. Waking the node costs more than a batch does, so a busy one is woken only once a frame."""
_MOST_FRAMES_TO_CATCH_UP = 10
_MOST_FRAMES_TO_FINISH = 50
_MOST_UNSENT_TO_A_LINE, _MOST_UNSENT_TO_THE_NODE = 2**21, 2**26


def packed(kind: int, line: int, payload: bytes = b"") -> bytes:
    return _HEADER.pack(kind, line, len(payload)) + payload


def unpacked(pending: bytearray) -> Iterator[tuple[int, int, bytes]]:
    """Takes the whole messages out of `pending`."""
    while len(pending) >= _HEADER.size:
        kind, line, length = _HEADER.unpack_from(pending)
        if len(pending) < (end := _HEADER.size + length):
            return
        payload = bytes(pending[_HEADER.size : end])
        del pending[:end]
        yield kind, line, payload


@dataclass(slots=True)
class _Line:
    connection: socket.socket
    idle: bytes
    unplayed: bytearray = field(default_factory=bytearray)
    unsent: bytearray = field(default_factory=bytearray)
    last: bytes | None = None

    def next_frame(self) -> bytes | bytearray:
        frame = self.unplayed[: len(self.idle)]
        del self.unplayed[: len(self.idle)]
        if frame or self.last is None:
            return frame or self.idle
        last, self.idle, self.last = self.last, b"", b""
        return last


class Pacer:
    def __init__(self, node: socket.socket, hand_overs: socket.socket) -> None:
        self._node, self._hand_overs = node, hand_overs
        self._lines: dict[int, _Line] = {}
        self._orders, self._reports = bytearray(), bytearray()
        self._selector = selectors.DefaultSelector()
        self._selector.register(node, selectors.EVENT_READ)

    def run(self) -> None:
        """Until the node has gone."""
        due = time.monotonic()
        while True:
            idle = not (self._lines or self._reports)
            for key, _ in self._selector.select(None if idle else max(due - time.monotonic(), 0)):
                if key.fileobj is not self._node:
                    self._read(key.data)
                elif not self._obey():
                    return
            now = time.monotonic()
            due = now if idle else max(due, now - _MOST_FRAMES_TO_CATCH_UP * _FRAME_SECONDS)
            if now >= due:
                for number, line in list(self._lines.items()):
                    self._send(number, line.next_frame())
                due += _FRAME_SECONDS
            if self._reports:
                with suppress(BlockingIOError):
                    del self._reports[: self._node.send(self._reports, socket.MSG_DONTWAIT)]
                gather = max(_LEAST_GATHER_SECONDS, _GATHER_SECONDS_A_LINE * len(self._lines))
                time.sleep(min(gather, max(due - time.monotonic(), 0)))

    def _obey(self) -> bool:
        self._orders += (data := self._node.recv(2**20))
        for kind, number, payload in unpacked(self._orders):
            if kind == ADOPT:
                self._adopt(number, payload)
            elif (line := self._lines.get(number)) is None:
                continue
            elif kind == PLAY:
                line.unplayed = bytearray(payload)
            elif kind == SEND:
                self._send(number, payload)
            elif kind == END:  # A prompt that a busy machine has made a little late is finished first.
                if len(line.unplayed) > _MOST_FRAMES_TO_FINISH * len(line.idle):
                    line.unplayed.clear()
                line.last = payload
            else:
                self._close(number)
        return bool(data)

    def _adopt(self, number: int, idle: bytes) -> None:
        connection = socket.socket(fileno=socket.recv_fds(self._hand_overs, 1, 1)[1][0])
        connection.setblocking(False)
        self._lines[number] = _Line(connection, idle)
        self._selector.register(connection, selectors.EVENT_READ, number)

    def _read(self, number: int) -> None:
        try:
            data = self._lines[number].connection.recv(2**16)
        except BlockingIOError, KeyError:
            return
        except OSError:
            data = b""
        if data and len(self._reports) < _MOST_UNSENT_TO_THE_NODE:
            self._reports += packed(HEARD, number, data)
        else:
            self._close(number)

    def _send(self, number: int, data: bytes | bytearray) -> None:
        line = self._lines[number]
        line.unsent += data
        try:
            del line.unsent[: line.connection.send(line.unsent) if line.unsent else 0]
        except BlockingIOError:
            pass
        except OSError:
            self._close(number)
            return
        if len(line.unsent) > _MOST_UNSENT_TO_A_LINE:
            self._close(number)

    def _close(self, number: int) -> None:
        with self._lines.pop(number).connection as connection:
            self._selector.unregister(connection)
        self._reports += packed(CLOSE, number)


if __name__ == "__main__":
    # A signal to the whole service must leave the calls in progress their sound. This ends when the node does.
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.SIG_IGN)
    with suppress(ConnectionError):
        Pacer(*(socket.socket(fileno=int(number)) for number in sys.argv[1:])).run()
