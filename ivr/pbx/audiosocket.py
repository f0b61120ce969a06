"""AudioSocket's messages: a kind, a 16-bit length, a payload."""

import struct
from enum import IntEnum
from typing import NamedTuple

LONGEST_PAYLOAD = 8000
_HEADER = struct.Struct("!BH")


class MessageKind(IntEnum):
    END = 0x00
    UUID = 0x01
    KEY = 0x03
    AUDIO = 0x10
    ERROR = 0xFF

    # Only between the service and its EAGI relay, which needs each prompt whole.
    PROMPT_PART = 0x80
    PLAY = 0x81


class AudioSocketError(Exception):
    """The peer does not speak AudioSocket."""


class Message(NamedTuple):
    kind: MessageKind
    payload: bytes = b""

    def __bytes__(self) -> bytes:
        return _HEADER.pack(self.kind, len(self.payload)) + self.payload


class Decoder:
    """Cuts a stream into messages, however TCP has cut it."""

    def __init__(self) -> None:
        self._pending = b""

    def feed(self, data: bytes) -> list[Message]:
        data, start, messages = self._pending + data, 0, []
        while len(data) - start >= _HEADER.size:
            kind, length = _HEADER.unpack_from(data, start)
            if kind not in _LENGTHS or length not in _LENGTHS[kind]:
                raise AudioSocketError(f"not an AudioSocket message: kind {kind:#04x}, {length} bytes")
            end = start + _HEADER.size + length
            if end > len(data):
                break
            messages.append(Message(MessageKind(kind), data[end - length : end]))
            start = end
        self._pending = data[start:]
        return messages


_LENGTHS: dict[int, range] = {
    MessageKind.END: range(1),
    MessageKind.UUID: range(16, 17),
    MessageKind.KEY: range(1, 2),
    MessageKind.AUDIO: range(0, LONGEST_PAYLOAD + 1, 2),
    MessageKind.ERROR: range(256),
    MessageKind.PROMPT_PART: range(0, LONGEST_PAYLOAD + 1, 2),
    MessageKind.PLAY: range(1),
}
