"""The service's end of `doctor`'s test call: a tone goes out on the call's audio, and must come back."""

import asyncio

import numpy as np

from ivr.audio import RATE, Samples
from ivr.audio.frames import FRAME_SECONDS
from ivr.dialog.line import HangUp, Line
from ivr.pbx.agi import AgiError
from ivr.pbx.call import AgiCall
from ivr.pbx.lines import AudioSocketLine, RelayLine

_SECONDS = 3
_LEVEL = 0.25
_ENOUGH_SAMPLES = RATE // 10
_TONE = (_LEVEL * np.sin(2 * np.pi * 440 * np.arange(_SECONDS * RATE) / RATE)).astype(np.float32)


class _Listening(Line):
    loud_samples = 0

    def hear(self, samples: Samples) -> None:
        self.loud_samples += int(np.count_nonzero(np.abs(samples) > _LEVEL / 4))


class _AudioSocket(_Listening, AudioSocketLine):
    pass


class _Relay(_Listening, RelayLine):
    pass


async def echo(call: AgiCall) -> dict[str, object]:
    """Whether the tone was `heard`, or the `problem` that kept the audio from being opened."""
    line = _Relay() if call.request.get("relay") else _AudioSocket()

    async def sound(_: Line) -> None:
        line.play(_TONE)
        for _frame in range(round(_SECONDS / FRAME_SECONDS)):
            if line.loud_samples >= _ENOUGH_SAMPLES:
                return
            await asyncio.sleep(FRAME_SECONDS)

    try:
        await call.talk(sound, line)
    except (AgiError, HangUp, TimeoutError) as error:
        return {"problem": str(error) or "the call ended before its audio was open"}
    return {"heard": line.loud_samples >= _ENOUGH_SAMPLES}
