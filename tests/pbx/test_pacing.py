import asyncio
import socket

import numpy as np
import uvloop

from benchmarks.rehearsal import rehearse
from ivr.audio import RATE
from ivr.audio.files import to_pcm
from ivr.audio.frames import FRAME, FRAME_SECONDS
from ivr.dialog.line import Prompt
from ivr.pbx.audiosocket import Decoder, MessageKind
from ivr.pbx.lines import AudioSocketLine, PbxLine


def test_a_prompt_is_sent_to_its_end_after_the_node_has_stalled():
    async def scene(_):
        line, frames = AudioSocketLine(), 0
        saying = asyncio.create_task(line.say(Prompt(np.zeros(RATE, np.float32))))
        await asyncio.sleep(0.6)
        while not saying.done():
            line.next_frame()
            frames += 1
            await asyncio.sleep(FRAME_SECONDS)
        return frames * FRAME_SECONDS

    assert 1 <= rehearse(scene, lambda *_: None) < 1.2


async def connected_line():
    """A line with a small buffer, and the PBX's end of it."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        ours = socket.create_connection(server.getsockname())
        theirs, _ = server.accept()
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
    theirs.setblocking(False)
    transport, _ = await asyncio.get_running_loop().create_connection(asyncio.Protocol, sock=ours)
    line = AudioSocketLine()
    line.connect(transport)
    return line, transport, theirs


def test_each_line_gets_its_own_audio_in_order_though_one_pbx_is_slow_and_one_has_gone():
    async def scene():
        ends, frames = [await connected_line() for _ in range(3)], 1000
        lines, sounds = [line for line, *_ in ends], np.random.default_rng(0).uniform(-1, 1, (3, frames * FRAME))
        for line, sound in zip(lines, sounds, strict=True):
            line.play(sound.astype(np.float32))
        ends[2][2].close()

        async def receive(pbx):
            decoder, messages = Decoder(), []
            with pbx:
                while not messages or messages[-1].kind is not MessageKind.END:
                    messages += decoder.feed(await asyncio.get_running_loop().sock_recv(pbx, 3000))
            return b"".join(message.payload for message in messages)

        async def send_half():
            for _ in range(frames // 2):
                PbxLine.send_frames([*lines, AudioSocketLine()])
                await asyncio.sleep(0)

        quick = asyncio.create_task(receive(ends[0][2]))
        await send_half()
        assert ends[1][1].get_write_buffer_size() and ends[2][1].is_closing()
        received = asyncio.gather(quick, receive(ends[1][2]))
        await send_half()
        for line in lines:
            line.end()
        assert await asyncio.wait_for(received, 30) == [to_pcm(sound.astype(np.float32)) for sound in sounds[:2]]
        for line in lines:
            line.abort()

    uvloop.run(scene())
