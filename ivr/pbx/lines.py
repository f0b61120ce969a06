"""The two lines that a PBX opens to the audio port, and the clock that paces them."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import cast
from uuid import UUID, uuid4

from ivr.audio import Samples
from ivr.audio.files import from_pcm, to_pcm
from ivr.audio.frames import FRAME, FRAME_SECONDS
from ivr.dialog.line import Line
from ivr.pbx.audiosocket import LONGEST_PAYLOAD, AudioSocketError, Decoder, Message, MessageKind
from ivr.pbx.batch_write import write_each
from ivr.pbx.gate import Gate

log = logging.getLogger(__name__)

_FRAME_BYTES = 2 * FRAME
_SILENT_FRAME = bytes(Message(MessageKind.AUDIO, bytes(_FRAME_BYTES)))
_MOST_UNSENT_BYTES = 2**21
_MOST_FRAMES_TO_CATCH_UP = 10
_GREETING_SECONDS = 5


class PbxLine(Line):
    def __init__(self) -> None:
        super().__init__()
        self.connected = asyncio.Event()
        self._transport: asyncio.Transport | None = None

    def connect(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self.connected.set()

    def next_frame(self) -> bytes:
        """Asked for every 20 ms. Empty if there is none to send."""
        return b""

    @staticmethod
    def send_frames(lines: Iterable[PbxLine]) -> None:
        direct = []
        for line in lines:
            if (transport := line._transport) and not transport.is_closing() and (frame := line.next_frame()):
                if transport.get_write_buffer_size():  # it must not overtake what is waiting
                    line._send(frame)
                else:
                    direct.append((line, transport.get_extra_info("socket").fileno(), frame))
        taken = write_each([(descriptor, frame) for _, descriptor, frame in direct])
        for (line, _, frame), count in zip(direct, taken, strict=True):
            if count < len(frame):
                line._send(frame[count:])

    def end(self) -> None:
        """Hand the call back. Asterisk then closes the connection: some versions spin if we close it first."""
        self._send(bytes(Message(MessageKind.END)))

    def abort(self) -> None:
        if self._transport:
            self._transport.abort()

    def _send(self, data: bytes) -> None:
        if self._transport and not self._transport.is_closing():
            self._transport.write(data)
            if self._transport.get_write_buffer_size() > _MOST_UNSENT_BYTES:
                self._transport.abort()


class AudioSocketLine(PbxLine):
    """Asterisk passes each frame on as it comes, and gives up after two seconds without one."""

    def __init__(self) -> None:
        super().__init__()
        self._unplayed = memoryview(b"")
        self._ended = False

    def play(self, samples: Samples) -> None:
        self._unplayed = memoryview(to_pcm(samples))

    @property
    def unsent_seconds(self) -> float:
        return len(self._unplayed) / _FRAME_BYTES * FRAME_SECONDS

    def next_frame(self) -> bytes:
        if self._ended:
            return b""
        frame, self._unplayed = self._unplayed[:_FRAME_BYTES], self._unplayed[_FRAME_BYTES:]
        return bytes(Message(MessageKind.AUDIO, bytes(frame).ljust(_FRAME_BYTES, b"\0"))) if frame else _SILENT_FRAME

    def end(self) -> None:
        self._ended = True
        super().end()


class RelayLine(PbxLine):
    """The EAGI relay saves each prompt as a file, and Asterisk paces that."""

    def play(self, samples: Samples) -> None:
        sound = to_pcm(samples)
        starts = range(0, len(sound), LONGEST_PAYLOAD)
        parts = [Message(MessageKind.PROMPT_PART, sound[start : start + LONGEST_PAYLOAD]) for start in starts]
        self._send(b"".join(map(bytes, [*parts, Message(MessageKind.PLAY)])))


class Switchboard:
    """Joins each connection on the audio port to the call that expects it, by a random UUID that works once."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._expected: dict[UUID, PbxLine] = {}
        self._lines: set[PbxLine] = set()
        self._in_use = asyncio.Event()
        self.silent_connections = 0
        """How many were opened and closed without a byte."""

    @contextmanager
    def expecting(self, line: PbxLine) -> Iterator[UUID]:
        token = uuid4()
        self._expected[token] = line
        self._lines.add(line)
        self._in_use.set()
        try:
            yield token
        finally:
            self._expected.pop(token, None)
            self._lines.remove(line)
            line.abort()

    def connection(self) -> asyncio.Protocol:
        return _Connection(self._gate, lambda token: self._expected.pop(token, None), self._count_silent)

    def _count_silent(self) -> None:
        self.silent_connections += 1

    async def pace(self) -> None:
        """One clock for all calls. It sleeps while there are none."""
        now = asyncio.get_running_loop().time
        write_each([])  # loads the compiled loop before the first call
        while await self._in_use.wait():
            due = now()
            while self._lines:
                PbxLine.send_frames(self._lines)
                due = max(due + FRAME_SECONDS, now() - _MOST_FRAMES_TO_CATCH_UP * FRAME_SECONDS)
                await asyncio.sleep(due - now())
            self._in_use.clear()


class _Connection(asyncio.Protocol):
    def __init__(self, gate: Gate, claim: Callable[[UUID], PbxLine | None], was_silent: Callable[[], None]) -> None:
        self._gate = gate
        self._claim = claim
        self._was_silent = was_silent
        self._heard = False
        self._decoder = Decoder()
        self._line: PbxLine | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._deadline = asyncio.get_running_loop().call_later(_GREETING_SECONDS, self._transport.abort)
        if not self._gate.admit(self._transport):
            self._transport.abort()

    def data_received(self, data: bytes) -> None:
        self._heard = True
        try:
            for message in self._decoder.feed(data):
                self._receive(message)
        except AudioSocketError as error:
            log.log(logging.WARNING if self._line else logging.DEBUG, "Closed an audio connection: %s", error)
            self._transport.abort()

    def eof_received(self) -> None:
        if not self._heard:
            self._was_silent()

    def connection_lost(self, error: Exception | None) -> None:
        self._deadline.cancel()
        self._gate.release(self._transport)
        if self._line:
            self._line.hang_up()

    def _receive(self, message: Message) -> None:
        if self._line is None:
            self._line = self._claim(UUID(bytes=message.payload)) if message.kind is MessageKind.UUID else None
            if self._line is None:
                raise AudioSocketError("no call expects it")
            self._deadline.cancel()
            self._gate.release(self._transport)
            self._line.connect(self._transport)
        elif message.kind is MessageKind.AUDIO:
            self._line.hear(from_pcm(message.payload))
        elif message.kind is MessageKind.KEY:
            self._line.press(chr(message.payload[0]))
        else:
            self._transport.abort()
