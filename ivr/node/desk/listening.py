"""Listening while a caller talks to an agent. The audio comes from a spy on the caller's channel."""

import contextlib
import logging
import time
from collections import deque
from functools import partial

import numpy as np

from ivr.access.desk.overhearing import Overhearing
from ivr.access.desk.states import DeskCall, Listening, State
from ivr.audio import RATE, Samples
from ivr.dialog.line import SILENCE, HangUp, Line
from ivr.node.desk.desk import Desk
from ivr.pbx.call import AgiCall
from ivr.scoring.listening import Opinion

log = logging.getLogger(__name__)

ADVISE = "advise"
"""The dialplan's action."""
_LOOK_SECONDS = 0.4
_HELD_BACK = RATE // 5
"""Samples. The news that the agent talks comes by another connection than the audio, and may be the later."""
_MOST_WAITING = 8 * RATE
_REPLAY_SECONDS = 60
"""The relay's silence is a file, which would end."""


class CallerSide:
    """What the caller says while the agent does not: a loudspeaker or a poor line sends the agent's voice back."""

    def __init__(self) -> None:
        self._unsure: deque[Samples] = deque()
        self._clear: deque[Samples] = deque()
        self._waiting = 0

    def add(self, samples: Samples, *, agent_talks: bool) -> None:
        if agent_talks:
            self._unsure.clear()
            return
        self._unsure.append(samples)
        while sum(map(len, self._unsure)) - len(self._unsure[0]) >= _HELD_BACK:
            self._clear.append(self._unsure.popleft())
            self._waiting += len(self._clear[-1])
        while self._waiting > _MOST_WAITING:  # A node that is short of time hears less.
            self._waiting -= len(self._clear.popleft())

    def take(self) -> Samples:
        taken, self._waiting = np.concatenate([SILENCE, *self._clear]), 0
        self._clear.clear()
        return taken


async def serve_listener(desk: Desk, agi: AgiCall) -> None:
    call, service = await desk.current(agi.request.argument(3)), desk.host.service
    if call.listening is not Listening.ON or call.user is None or call.id in desk.listening:
        return
    if len(desk.listening) >= service.settings.pbx.max_calls:
        log.warning("Not listening to %r: this node listens to pbx.max_calls calls already.", call.channel)
        return
    desk.listening.add(call.id)
    try:
        ear = await desk.score(partial(Overhearing, service, call.access_point, call.user.number))
        with contextlib.suppress(HangUp):
            await agi.talk(_Listening(desk, call, call.user.number, ear).run)
    finally:
        desk.listening.discard(call.id)
    await desk.change(call.id, partial(desk.calls.advise, call.id, call.user.number, None))


class _Listening:
    def __init__(self, desk: Desk, call: DeskCall, number: str, ear: Overhearing) -> None:
        self._desk, self._id, self._number, self._ear = desk, call.id, number, ear
        self._side = CallerSide()
        self._agent, self._state = "", State.UNVERIFIED

    async def run(self, line: Line) -> None:
        desk, played = self._desk, time.monotonic()
        line.tap = lambda samples: self._side.add(
            samples, agent_talks=not self._agent or desk.may_be_talking(self._agent)
        )
        while call := self._wanted():
            if call.agent_channel != self._agent:
                self._agent = ""
                await desk.bridges.detect_talk(call.agent_channel)
                self._agent = call.agent_channel
            if opinion := await desk.score(partial(self._hear, self._side.take(), call.state)):
                await desk.change(self._id, partial(desk.calls.advise, self._id, self._number, opinion))
            if time.monotonic() > played + _REPLAY_SECONDS:
                played = time.monotonic()
                line.play(SILENCE)
            await line.wait(_LOOK_SECONDS)

    def _wanted(self) -> DeskCall | None:
        call = self._desk.feed.calls.get(self._id)
        same = call and call.listening is Listening.ON and call.user and call.user.number == self._number
        return call if same and not self._desk.host.draining else None

    def _hear(self, samples: Samples, state: State) -> Opinion | None:
        before, self._state = self._state, state
        opinion = self._ear.hear(samples)
        if state.in_progress and not before.in_progress:
            self._ear.begin_challenge()
        elif state is not before and not state.in_progress:
            return self._ear.end_challenge(passed=state is State.VERIFIED) or opinion
        return opinion
