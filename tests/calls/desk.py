"""A help desk on the private Asterisk: a queue, and simulated agents and callers who talk to each other."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from ivr.audio import RATE, Samples
from ivr.audio.frames import FRAME
from ivr.sandbox.caller import Caller, Response, SpokenAnswer
from ivr.sandbox.exchange import Exchange
from ivr.sandbox.telephone import Telephone

_HUM_SECONDS = 0.6
_WAIT_SECONDS = 60
_FAINT = 1e-5 * FRAME
_KEY_HERTZ = list(product((697, 770, 852, 941), (1209, 1336, 1477, 1633)))


@dataclass
class Party(Caller):
    """Keeps all that reaches their ear, and when. An `idle` one makes nothing of it."""

    idle: bool = False
    echo: float = 0
    """How much of what they hear goes back down the line, as from a loudspeaker."""
    sound: list[Samples] = field(default_factory=list, init=False)
    times: list[float] = field(default_factory=list, init=False)

    def hear(self, frame: Samples, now: float) -> Response:
        self.sound.append(frame)
        self.times.append(now)
        if self.echo:
            return SpokenAnswer(frame * np.float32(self.echo) + self.room(FRAME), 0)
        return None if self.idle else super().hear(frame, now)

    def frames_with(self, hertz: Sequence[float], since: int = 0) -> int:
        """How many consist of these frequencies, each of them, and of little else."""
        frames = np.array(self.sound[since:]).reshape(-1, FRAME)
        waves = np.exp(2j * np.pi * np.outer(np.arange(FRAME), hertz) / RATE)
        power = np.square(frames).sum(axis=1, keepdims=True) + _FAINT
        shares = 2 * np.abs(frames @ waves) ** 2 / FRAME / power
        return int(np.count_nonzero((shares.sum(axis=1) > 0.8) & (shares.min(axis=1) > 0.2)))


@dataclass(frozen=True)
class Side:
    party: Party
    telephone: Telephone
    call: asyncio.Task[object]

    @property
    def keys_received(self) -> int:
        """As events, and as frames that sound like a key."""
        return len(self.telephone.record.tones) + sum(map(self.party.frames_with, _KEY_HERTZ))

    def say(self, samples: Samples) -> None:
        self.telephone.send(SpokenAnswer(samples, 0))

    async def is_heard_by(self, other: Side, hertz: float, seconds: float) -> bool:
        """Hums until the other hears it."""
        hum = (0.2 * np.sin(2 * np.pi * hertz * np.arange(_HUM_SECONDS * RATE) / RATE)).astype(np.float32)
        since = len(other.party.sound)
        for _ in range(round(seconds / _HUM_SECONDS)):
            self.say(hum)
            await asyncio.sleep(_HUM_SECONDS)
            if other.party.frames_with([hertz], since) >= len(hum) // FRAME // 2:
                return True
        return False


@dataclass(frozen=True)
class Talk:
    agent: Side
    caller: Side

    async def goes_on(self, seconds: float = 20) -> bool:
        """Whether each hears the other."""
        return all(
            await asyncio.gather(
                self.agent.is_heard_by(self.caller, 500, seconds), self.caller.is_heard_by(self.agent, 1050, seconds)
            )
        )


def queue_of(member: str, name: str = "helpdesk") -> str:
    """For queues.conf."""
    return f"[{name}]\nretry = 1\nmember => {member}\n"


@contextlib.asynccontextmanager
async def talk(
    pbx: Exchange, number: str, agent: Party, caller: Party, *, extension: str, line: str, caller_id: str = ""
) -> AsyncIterator[Talk]:
    """The caller dials `number` from the telephone `line`, and the agent takes the call at `extension`."""
    desk, registered = Telephone(pbx.account(extension), agent), asyncio.Event()
    theirs = Telephone(pbx.account(line), caller, caller_id=caller_id)
    calls: list[asyncio.Task[object]] = [asyncio.create_task(desk.pick_up(registered))]
    try:
        async with asyncio.timeout(_WAIT_SECONDS):
            await registered.wait()
            calls.append(asyncio.create_task(theirs.dial(number)))
            while not (agent.sound or any(call.done() for call in calls)):  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        for call in calls:
            if call.done():
                call.result()
        yield Talk(Side(agent, desk, calls[0]), Side(caller, theirs, calls[1]))
    finally:
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)
