"""RTP packets, the key presses of RFC 4733, and the telephone codecs, which libsndfile has."""

import io
import struct
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import soundfile

from ivr.audio import RATE, Samples
from ivr.audio.frames import FRAME

EVENT_TYPE = 101
EVENT_KEYS = "0123456789*#ABCD"

_HEADER = struct.Struct("!BBHII")
_EVENT = struct.Struct("!BBH")
_VERSION_2 = _MARKER = _EVENT_END = 0x80


class Packet(NamedTuple):
    payload_type: int
    sequence: int
    timestamp: int
    source: int
    payload: bytes
    marker: bool = False

    @classmethod
    def parse(cls, data: bytes) -> Self:
        _, kind, sequence, timestamp, source = _HEADER.unpack_from(data)
        return cls(kind & ~_MARKER, sequence, timestamp, source, data[_HEADER.size :], bool(kind & _MARKER))

    def __bytes__(self) -> bytes:
        kind = self.payload_type | _MARKER * self.marker
        return _HEADER.pack(_VERSION_2, kind, self.sequence % 2**16, self.timestamp % 2**32, self.source) + self.payload


@dataclass(frozen=True)
class KeyEvent:
    """A key that has been down for so many samples."""

    key: str
    samples: int
    released: bool

    @classmethod
    def parse(cls, payload: bytes) -> Self:
        number, flags, samples = _EVENT.unpack_from(payload)
        return cls(EVENT_KEYS[number], samples, bool(flags & _EVENT_END))

    def __bytes__(self) -> bytes:
        return _EVENT.pack(EVENT_KEYS.index(self.key), 10 | _EVENT_END * self.released, self.samples)


@dataclass(frozen=True)
class Codec:
    payload_type: int
    subtype: str
    frame_bytes: int

    @cached_property
    def levels(self) -> Samples | None:
        """The sample that each byte stands for, in a codec that has a byte for each."""
        if self.frame_bytes != FRAME:
            return None
        every_byte = io.BytesIO(bytes(range(256)))
        return np.asarray(
            soundfile.read(
                every_byte, -1, dtype="float32", samplerate=RATE, channels=1, format="RAW", subtype=self.subtype
            )[0]
        )

    def encode(self, samples: Samples) -> list[bytes]:
        """A payload for each whole frame."""
        file = io.BytesIO()
        soundfile.write(file, samples.clip(-1, 0.999), RATE, self.subtype, format="RAW")
        coded = file.getvalue()
        return [coded[n * self.frame_bytes : (n + 1) * self.frame_bytes] for n in range(len(samples) // FRAME)]


class RtpDecoder:
    """Decodes one call's payloads in turn, since each GSM frame builds on those before it."""

    def __init__(self, codec: Codec) -> None:
        self._codec = codec
        self._stream = _EndlessFile()
        self._sound: soundfile.SoundFile | None = None

    def decode(self, payload: bytes) -> Samples:
        if (levels := self._codec.levels) is not None:
            return levels.take(np.frombuffer(payload, np.uint8))
        self._stream.unread += payload
        if self._sound is None:  # opening reads the first frame
            self._sound = soundfile.SoundFile(self._stream, "r", RATE, 1, self._codec.subtype, format="RAW")
        return np.asarray(self._sound.read(FRAME, "float32"))


class _EndlessFile:
    """libsndfile reads only files. This one claims to be long, and hands out whatever has arrived."""

    _LENGTH = 33 * FRAME * 2**16

    def __init__(self) -> None:
        self.unread = b""
        self._position = 0

    def read(self, size: int) -> bytes:
        data, self.unread = self.unread[:size], self.unread[size:]
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> None:
        self._position = offset + (0, self._position, self._LENGTH)[whence]

    def tell(self) -> int:
        return self._position


ALAW, ULAW, GSM = Codec(8, "ALAW", FRAME), Codec(0, "ULAW", FRAME), Codec(3, "GSM610", 33)
