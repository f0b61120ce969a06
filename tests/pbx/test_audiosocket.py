from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ivr.pbx.audiosocket import AudioSocketError, Decoder, Message, MessageKind

MESSAGES = [
    Message(MessageKind.UUID, bytes(range(16))),
    Message(MessageKind.AUDIO, bytes(320)),
    Message(MessageKind.KEY, b"#"),
    Message(MessageKind.END),
]
STREAM = b"".join(map(bytes, MESSAGES))


def test_the_wire_format():
    assert bytes(Message(MessageKind.END)) == b"\0\0\0"
    assert bytes(Message(MessageKind.AUDIO, bytes(320)))[:3] == b"\x10\x01\x40"


@settings(derandomize=True)
@given(st.lists(st.integers(0, len(STREAM))))
def test_the_stream_may_be_cut_anywhere(cuts):
    decoder, edges = Decoder(), [0, *sorted(cuts), len(STREAM)]
    parts = [STREAM[start:end] for start, end in pairwise(edges)]
    assert [message for part in parts for message in decoder.feed(part)] == MESSAGES


@pytest.mark.parametrize("header", [b"GET", b"\x01\x00\x0f", b"\x10\x01\x41", b"\x10\xff\xfe", b"\x03\x00\x00"])
def test_a_wrong_header_is_refused_before_its_payload_is_awaited(header):
    with pytest.raises(AudioSocketError):
        Decoder().feed(header)
