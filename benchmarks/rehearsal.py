"""Calls with no PBX and no waiting: a line in memory, on a clock that jumps ahead whenever everything is asleep."""

import asyncio
import selectors
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any

import numpy as np

from ivr.access.steps import Conversation
from ivr.audio import Samples
from ivr.audio.frames import FRAME, FRAME_SECONDS
from ivr.dialog.dialogue import Dialogue
from ivr.dialog.line import SILENCE, HangUp, Line
from ivr.dialog.prompts import PromptBook
from ivr.outcomes import Outcome
from ivr.sandbox.caller import Caller, Leave, SpokenAnswer

FarEnd = Callable[[Line, Samples, float], None]
"""Called every 20 ms with the line, the frame that it plays and the time. It speaks by calling the line."""

_FRAMES_A_KEY = 10


class _Jumping(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout is None:
            raise RuntimeError("the rehearsal waits for something that will never happen")
        self.now += timeout + 1e-9  # so that rounding cannot leave a timer for ever just ahead
        return []


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._clock = _Jumping()
        super().__init__(self._clock)

    def time(self) -> float:
        return self._clock.now


class MemoryLine(Line):
    def __init__(self, far_end: FarEnd) -> None:
        super().__init__()
        self._unplayed = SILENCE
        self._far_end = far_end
        asyncio.get_running_loop().call_later(FRAME_SECONDS, self._tick)

    def play(self, samples: Samples) -> None:
        self._unplayed = samples

    def _tick(self) -> None:
        frame = np.zeros(FRAME, np.float32)
        frame[: len(self._unplayed)], self._unplayed = self._unplayed[:FRAME], self._unplayed[FRAME:]
        loop = asyncio.get_running_loop()
        loop.call_later(FRAME_SECONDS, self._tick)
        self._far_end(self, frame, loop.time())


def rehearse[Value](scene: Callable[[Line], Coroutine[Any, Any, Value]], far_end: FarEnd) -> Value:
    async def main[Value]() -> Value:
        return await scene(MemoryLine(far_end))

    def fail(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        faults.append(context["exception"])
        loop.stop()

    faults: list[BaseException] = []
    with asyncio.Runner(loop_factory=_Loop) as runner:
        runner.get_loop().set_exception_handler(fail)
        try:
            return runner.run(main())
        finally:
            if faults:
                raise faults[0]


async def at_once[Value](function: Callable[..., Value], /, *arguments: object, urgent: bool = False) -> Value:
    """Stands in for the thread pool."""
    return function(*arguments)


def rehearse_call(conversation: Conversation, caller: Caller, prompts: PromptBook) -> Outcome:
    try:
        rehearse(lambda line: Dialogue(line, conversation, prompts, at_once).run(), _holding_the_line(caller))
    except HangUp:
        pass
    else:
        caller.take_in()
    finally:
        outcome = conversation.close()
    return outcome


def _holding_the_line(caller: Caller) -> FarEnd:
    outbox: deque[tuple[Samples | str, bool]] = deque()

    def far_end(line: Line, frame: Samples, now: float) -> None:
        response = caller.hear(frame, now)
        if isinstance(response, Leave):
            line.hang_up()
        elif isinstance(response, SpokenAnswer):
            frames = response.samples.reshape(-1, FRAME)
            outbox.extend((said, index == response.last_speech_frame) for index, said in enumerate(frames))
        elif response:
            outbox.extend((item, False) for key in response for item in [*[""] * _FRAMES_A_KEY, key])
        item, last = outbox.popleft() if outbox else ("", False)
        if isinstance(item, str):
            line.press(item)
        line.hear(caller.room(FRAME) if isinstance(item, str) else item)
        if last:
            caller.has_spoken(now)

    return far_end
