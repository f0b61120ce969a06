"""The pacer, a real process, between a line and a stand-in for the PBX."""

import asyncio
import contextlib
import time
from ipaddress import ip_network

import numpy as np
import psutil
import pytest

from ivr.audio import RATE
from ivr.audio.files import to_pcm
from ivr.dialog.line import HangUp, Prompt
from ivr.pbx.audiosocket import Decoder, Message, MessageKind
from ivr.pbx.gate import Gate
from ivr.pbx.lines import AudioSocketLine, RelayLine, Switchboard

SOUNDS = np.random.default_rng(0).uniform(-1, 1, (2, RATE // 2)).astype(np.float32)


@pytest.fixture
async def connect():
    """Makes a line, and the PBX's reader and writer. `early` comes in one piece with the greeting."""
    board = Switchboard(Gate([ip_network("127.0.0.0/8")]))
    pacing = asyncio.create_task(board.pacing.run())
    await board.pacing.started.wait()
    with contextlib.ExitStack() as stack:
        server = await asyncio.get_running_loop().create_server(board.connection, "127.0.0.1")
        stack.callback(server.close)

        async def connect(kind=AudioSocketLine, early=b""):
            token = stack.enter_context(board.expecting(line := kind()))
            reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            stack.callback(writer.close)
            writer.write(bytes(Message(MessageKind.UUID, token.bytes)) + early)
            await asyncio.wait_for(line.connected.wait(), 5)
            return line, reader, writer

        yield connect
    pacing.cancel()
    await asyncio.wait([pacing])


async def sound_until_the_end(reader):
    decoder, messages = Decoder(), []
    while not messages or messages[-1].kind is not MessageKind.END:
        messages += decoder.feed(await asyncio.wait_for(reader.readexactly(1), 10))
    return b"".join(message.payload for message in messages)


async def test_each_line_gets_its_own_prompt_to_its_end_while_the_node_stalls(connect):
    ends = [await connect() for _ in SOUNDS]
    for (line, _, _), sound in zip(ends, SOUNDS, strict=True):
        line.play(sound)
        line.end()
    time.sleep(0.6)  # noqa: ASYNC251
    for (_, reader, _), sound in zip(ends, SOUNDS, strict=True):
        assert (await sound_until_the_end(reader)).endswith(to_pcm(sound))


async def test_what_follows_the_greeting_is_not_lost_in_the_hand_over(connect):
    keys = b"".join(bytes(Message(MessageKind.KEY, key)) for key in (b"4", b"2"))
    line, _, writer = await connect(early=keys[:-2])
    writer.write(keys[-2:])
    assert await line.ask(Prompt(SOUNDS[0]), keys=2) == "42"


async def test_a_pbx_that_has_gone_or_reads_nothing_ends_only_its_own_call(connect):
    (gone, _, writer), (slow, _, _), (line, reader, _) = await connect(), await connect(RelayLine), await connect()
    writer.close()
    for _ in range(40):
        slow.play(np.zeros(60 * RATE, np.float32))
    for each in (gone, slow):
        with pytest.raises(HangUp):
            await each.wait(10)
    await line.say(Prompt(SOUNDS[0]))
    line.end()
    assert to_pcm(SOUNDS[0]) in await sound_until_the_end(reader)


async def test_a_pacer_that_dies_ends_its_calls_and_is_replaced(connect):
    def pacers():
        return [each for each in psutil.Process().children() if "pacer.py" in " ".join(each.cmdline())]

    line, _, _ = await connect()
    [first] = pacers()
    first.kill()
    with pytest.raises(HangUp):
        await line.wait(10)
    while not pacers():  # noqa: ASYNC110
        await asyncio.sleep(0.1)
    await asyncio.sleep(0.1)
    line, reader, _ = await connect()
    line.play(SOUNDS[0])
    line.end()
    assert (await sound_until_the_end(reader)).endswith(to_pcm(SOUNDS[0]))
