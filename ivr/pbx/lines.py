"""The two lines that a PBX opens to the audio port, and how each connection finds its call."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import cast
from uuid import UUID, uuid4

from ivr.audio import Samples
from ivr.audio.files import from_pcm, to_pcm
from ivr.audio.frames import FRAME
from ivr.dialog.line import Line
from ivr.pbx import pacer
from ivr.pbx.audiosocket import LONGEST_PAYLOAD, AudioSocketError, Decoder, Message, MessageKind
from ivr.pbx.gate import Gate
from ivr.pbx.pacing import Order, Pacing

log = logging.getLogger(__name__)

_FRAME_BYTES = 2 * FRAME
_GREETING_SECONDS = 5


class PbxLine(Line):
    idle_frame = b""
    """What the pacer sends every 20 ms while nothing is playing."""

    def __init__(self) -> None:
        super().__init__()
        self.connected = asyncio.Event()
        self._order: Order = lambda *_: None
        self._decoder: Decoder | None = None

    def connect(self, order: Order, decoder: Decoder, early: Iterable[Message]) -> None:
        """`decoder` has read the greeting, and with it the `early` messages."""
        self._order, self._decoder = order, decoder
        self.connected.set()
        self._take(early)

    def receive(self, data: bytes) -> None:
        try:
            self._take(self._decoder.feed(data) if self._decoder else ())
        except Exception as error:  # One call's fault must not stop the audio of the others.
            log.warning("Closed an audio connection: %s", error, exc_info=not isinstance(error, AudioSocketError))
            self.abort()

    def end(self) -> None:
        """Hand the call back. Asterisk then closes the connection: some versions spin if we close it first."""
        self._order(pacer.END, bytes(Message(MessageKind.END)))

    def abort(self) -> None:
        self._decoder = None
        self._order(pacer.CLOSE, b"")

    def _take(self, messages: Iterable[Message]) -> None:
        for kind, payload in messages:
            if kind is MessageKind.AUDIO:
                self.hear(from_pcm(payload))
            elif kind is MessageKind.KEY:
                self.press(chr(payload[0]))
            else:
                self.abort()
                return


class AudioSocketLine(PbxLine):
    """Asterisk passes each frame on as it comes, and gives up after two seconds without one."""

    idle_frame = bytes(Message(MessageKind.AUDIO, bytes(_FRAME_BYTES)))

    def play(self, samples: Samples) -> None:
        sound, header = to_pcm(samples), self.idle_frame[:-_FRAME_BYTES]
        frames = (sound[start : start + _FRAME_BYTES] for start in range(0, len(sound), _FRAME_BYTES))
        self._order(pacer.PLAY, b"".join(header + frame.ljust(_FRAME_BYTES, b"\0") for frame in frames))


class RelayLine(PbxLine):
    """The EAGI relay saves each prompt as a file, and Asterisk paces that."""

    def play(self, samples: Samples) -> None:
        sound = to_pcm(samples)
        starts = range(0, len(sound), LONGEST_PAYLOAD)
        parts = [Message(MessageKind.PROMPT_PART, sound[start : start + LONGEST_PAYLOAD]) for start in starts]
        self._order(pacer.SEND, b"".join(map(bytes, [*parts, Message(MessageKind.PLAY)])))


class Switchboard:
    """Joins each connection on the audio port to the call that expects it, by a random UUID that works once."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._expected: dict[UUID, PbxLine] = {}
        self.pacing = Pacing()
        self.silent_connections = 0
        """How many were opened and closed without a byte."""

    @contextmanager
    def expecting(self, line: PbxLine) -> Iterator[UUID]:
        token = uuid4()
        self._expected[token] = line
        try:
            yield token
        finally:
            self._expected.pop(token, None)
            line.abort()

    def connection(self) -> asyncio.Protocol:
        return _Greeting(self._gate, self.pacing, lambda token: self._expected.pop(token, None), self._count_silent)

    def _count_silent(self) -> None:
        self.silent_connections += 1


class _Greeting(asyncio.Protocol):
    """A connection until it has said which call it is."""

    def __init__(
        self, gate: Gate, pacing: Pacing, claim: Callable[[UUID], PbxLine | None], was_silent: Callable[[], None]
    ) -> None:
        self._gate, self._pacing = gate, pacing
        self._claim = claim
        self._was_silent = was_silent
        self._heard = False
        self._decoder = Decoder()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._deadline = asyncio.get_running_loop().call_later(_GREETING_SECONDS, self._transport.abort)
        if not self._gate.admit(self._transport):
            self._transport.abort()

    def data_received(self, data: bytes) -> None:
        self._heard = True
        try:
            if messages := self._decoder.feed(data):
                kind, token = messages[0]
                if not (kind is MessageKind.UUID and (line := self._claim(UUID(bytes=token)))):
                    raise AudioSocketError("no call expects it")
                line.connect(self._pacing.adopt(self._transport, line, line.idle_frame), self._decoder, messages[1:])
        except (AudioSocketError, OSError) as error:
            level = logging.ERROR if isinstance(error, OSError) else logging.DEBUG
            log.log(level, "Closed an audio connection: %s", error)
            self._transport.abort()

    def eof_received(self) -> None:
        if not self._heard:
            self._was_silent()

    def connection_lost(self, error: Exception | None) -> None:
        self._deadline.cancel()
        self._gate.release(self._transport)
