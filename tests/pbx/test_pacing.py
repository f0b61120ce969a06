import asyncio

import numpy as np

from ivr.audio import RATE
from ivr.audio.endpoint import FRAME_SECONDS
from ivr.dialog.line import Prompt
from ivr.pbx.lines import AudioSocketLine
from ivr.sandbox.rehearsal import rehearse


def test_a_prompt_is_sent_to_its_end_after_the_node_has_stalled():
    async def scene(_):
        line, frames = AudioSocketLine(), 0
        saying = asyncio.create_task(line.say(Prompt(np.zeros(RATE, np.float32))))
        await asyncio.sleep(0.6)
        while not saying.done():
            line.tick()
            frames += 1
            await asyncio.sleep(FRAME_SECONDS)
        return frames * FRAME_SECONDS

    assert 1 <= rehearse(scene, lambda *_: None) < 1.2
