import asyncio
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ivr.dialog.line import HangUp
from ivr.pbx.agi import LONGEST_LINE, AgiError, Channel, command_line
from ivr.pbx.versions import Version

HEADER = b"agi_channel: PJSIP/door-01\nagi_callerid: unknown\nagi_calleridname: Z\xf6e: x\nagi_arg_1: verify\n\n"


class Written(list):
    write = list.append


def channel(incoming, *, end=True):
    reader = asyncio.StreamReader(LONGEST_LINE)
    reader.feed_data(incoming)
    if end:
        reader.feed_eof()
    return Channel(reader, Written()), reader


async def test_the_header_is_read_whatever_the_callers_name_is_encoded_in():
    request = await channel(HEADER)[0].request()
    assert (request.argument(1), request.argument(2), request.caller_id) == ("verify", "", "")
    assert request.get("calleridname").endswith("e: x")


async def test_a_header_cut_at_any_length_is_a_hang_up():
    for length in range(len(HEADER)):
        with pytest.raises(HangUp):
            await channel(HEADER[:length])[0].request()


@pytest.mark.parametrize(
    "incoming",
    [
        b"GET / HTTP/1.1\r\n\r\n",
        b"\n",
        b"agi_channel: " + b"x" * LONGEST_LINE + b"\n\n",
        b"".join(b"agi_%d: x\n" % index for index in range(100)),
        HEADER.replace(b": x", b"\nagi_arg_1: admin"),
    ],
    ids=["http", "empty", "long line", "many lines", "a name that smuggles in an argument"],
)
async def test_rubbish_is_refused(incoming):
    with pytest.raises(AgiError):
        await channel(incoming)[0].request()


@pytest.mark.parametrize(
    "first",
    [b"200 result=0\n", b"HANGUP\n200 result=0\n", b"100 result=0 Trying...\n200 result=0 (x)\n", b"200 result=0\r\n"],
)
async def test_replies_stay_in_step(first):
    agi, _ = channel(first + b"200 result=7\n")
    assert [await agi.execute("Wait"), await agi.execute("Wait")] == [0, 7]


@pytest.mark.parametrize(
    "refusal",
    [
        b"520-Invalid command syntax.  Proper usage follows:\nReturns\n200 result=1\n\n520 End of proper usage.\n",
        b"510 Invalid or unknown command\n",
        b"200 result=-2\n",
    ],
)
async def test_a_refusal_raises_and_later_replies_stay_in_step(refusal):
    agi, _ = channel(refusal + b"200 result=7\n")
    with pytest.raises(AgiError):
        await agi.execute("Wait")
    assert await agi.execute("Wait") == 7


async def test_a_reply_that_comes_too_late_is_not_taken_for_the_next():
    agi, reader = channel(b"", end=False)
    with pytest.raises(TimeoutError):
        await agi.execute("Wait", seconds=0.01)
    reader.feed_data(b"200 result=1\n200 result=2\n")
    assert await agi.execute("Wait") == 2


@pytest.mark.parametrize(
    "reply", [b"", b"HANGUP\n", b"200 result=-1\n", b"511 Command Not Permitted on a dead channel\n"]
)
async def test_every_form_of_hang_up_raises(reply):
    with pytest.raises(HangUp):
        await channel(reply)[0].answer()


@settings(derandomize=True, max_examples=200)
@given(st.text(st.one_of(st.characters(), st.sampled_from('"\\\n\r\0 '))))
def test_any_text_stays_one_argument_of_one_command(text):
    line = command_line("SET VARIABLE", "NAME", text)
    assert re.fullmatch(rb'SET VARIABLE "NAME" "([^"\\\x00-\x1f]|\\["\\])*"\n', line)


@pytest.mark.parametrize(
    ("text", "needs_relay"),
    [
        ("16.28.0~dfsg-0+deb11u4", True),
        ("Asterisk 18.26.1", True),
        ("certified-20.7-cert5", True),
        ("20.13.0", True),
        ("20.14.0", False),
        ("21.8.0", True),
        ("22", True),
        ("Asterisk 22.10.1+dfsg+~cs6.17.60671434-1\n", False),
        ("23.0.0-rc1", False),
    ],
)
def test_which_versions_need_the_relay(text, needs_relay):
    assert Version.parse(text).needs_relay is needs_relay


def test_a_development_build_has_no_version():
    assert Version.parse("GIT-master-3f2a9c1") is None
