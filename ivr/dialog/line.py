"""`Line`: all that a dialogue knows of telephony."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import numpy as np

from ivr.access.steps import Reply
from ivr.audio import RATE, Samples
from ivr.audio.endpoint import Levels, Speech, Turn
from ivr.audio.frames import FRAME_SECONDS

SILENCE: Samples = np.zeros(0, np.float32)
KEYS = "0123456789*#"

WAIT_FOR_SPEECH = 4.0
WAIT_FOR_FIRST_KEY = 6.0
WAIT_FOR_NEXT_KEY = 4.0
SHORTEST_PAUSE = 0.12
"""Longer than most silences inside "six" or "acht". At 0.1, one triplet in fifty loses its end."""

_PAUSE_BEFORE_ASKING = 0.08  # so that a busy node has the rest of the shortest pause to find the answer complete
_LOOK_EVERY = 0.1
_LOOK_EVERY_IN_A_CUE = 0.4  # only for the echo, since speech does not stop such a prompt
_BARGE_IN_FRAMES = 10
_REACTION = 0.15  # nobody repeats a word sooner than this after it begins
_TIME_TO_BEGIN = 1.5
_PAUSE_AFTER_FAINT_SPEECH = 1.2  # far talk seldom stops for so long
_JITTER = 0.1  # a longer gap between packets is the phone's silence suppression
_PLAY_OUT = 0.08


class HangUp(Exception):
    """The caller has gone."""


@dataclass(frozen=True)
class Prompt:
    samples: Samples
    cue: int | None = None
    """The sample at which the question proper begins. Earlier input is ignored, and speech never stops such a prompt,
    since the caller has to hear all of it. A prompt without a cue stops as soon as the caller answers."""

    @property
    def seconds(self) -> float:
        return len(self.samples) / RATE


@dataclass(frozen=True)
class Listening:
    """When a spoken answer is over."""

    pause: float
    """The silence that ends it in any case."""
    longest: float
    complete: Callable[[Samples], Awaitable[bool]] | None = None
    """Asked once in each shorter pause whether there is nothing more to wait for. If so, those very samples are
    the answer, so that they can be scored while the pause lasts."""
    known_words: bool = True
    shortest: float = 0
    """Less speech than this cannot be complete, so nobody is asked."""


class Line(ABC):
    """A caller's connection. A transport implements `play`, and calls `hear`, `press` and `hang_up` on the loop."""

    def __init__(self) -> None:
        self._now = asyncio.get_running_loop().time
        self._keys: deque[str] = deque(maxlen=64)
        self._stirred = asyncio.Event()
        self._gone = False
        self._turn: Turn | None = None
        self._levels = Levels()
        self._turn_began = self._last_packet = self._now()
        self.tap: Callable[[Samples], None] | None = None
        """Given all that arrives, whether or not a question is open."""

    @abstractmethod
    def play(self, samples: Samples) -> None:
        """Start playing these samples at once, in place of whatever is playing. No samples mean silence."""

    def hear(self, samples: Samples) -> None:
        if self.tap:
            self.tap(samples)
        if self._turn:
            self._allow_for_silence(self._turn)
            self._turn.add(samples)
        self._last_packet = self._now()

    def press(self, key: str) -> None:
        if len(key) == 1 and key in KEYS:
            self._keys.append(key)
            self._stirred.set()

    def hang_up(self) -> None:
        self._gone = True
        self._stirred.set()

    async def wait(self, seconds: float) -> None:
        """Raises HangUp as soon as the line has gone."""
        await self._rest(seconds)

    async def say(self, prompt: Prompt) -> None:
        """Play a prompt to its end."""
        self.play(prompt.samples)
        end = self._now() + prompt.seconds + _PLAY_OUT
        while self._now() < end:
            await self._rest(end - self._now())

    async def ask(self, prompt: Prompt, *, keys: int = 0, speech: Listening | None = None) -> Reply:
        """Play a prompt, and return up to `keys` keys or a spoken answer. Either is empty if the caller gave none."""
        self.play(prompt.samples)
        began = self._now()
        keys_from = began + (prompt.cue or 0) / RATE
        if speech:
            answer = await self._listen(prompt, speech, keys_from if keys else None)
            if answer is not None:
                return answer
        else:
            while not self._has_key(keys_from):
                if (left := began + prompt.seconds + WAIT_FOR_FIRST_KEY - self._now()) <= 0:
                    return ""
                await self._rest(left)
        self.play(SILENCE)
        return await self._collect_keys(keys)

    async def _listen(self, prompt: Prompt, listening: Listening, keys_from: float | None) -> Samples | None:
        """The answer, or None if the caller turns to the keypad."""
        deaf_until = 0 if prompt.cue is None else prompt.cue + round(_REACTION * RATE)
        turn = self._turn = Turn(prompt.samples, deaf_until, self._levels)
        self._turn_began = self._now()
        prompt_end = self._turn_began + prompt.seconds
        asked_at, whole = -1, None
        try:
            while not self._has_key(keys_from):
                self._allow_for_silence(turn)
                speech, rest = turn.speech(), _LOOK_EVERY
                waited = self._now() - prompt_end
                if waited < 0 and prompt.cue is not None:
                    rest = min(_LOOK_EVERY_IN_A_CUE, -waited)
                elif speech is None:
                    if waited > WAIT_FOR_SPEECH:
                        return SILENCE
                elif waited < 0:
                    if speech.voiced >= _BARGE_IN_FRAMES and not speech.faint:
                        self.play(SILENCE)
                        turn.cut_prompt()
                        prompt_end = self._now()
                elif self._may_be_far_talk(speech, listening):
                    # A quiet caller says their answer and stops. Far talk goes on, and counts as silence.
                    brief = (speech.end - speech.start) * FRAME_SECONDS <= listening.longest
                    if brief and (turn.frames - speech.end) * FRAME_SECONDS >= _pause_after(speech, listening):
                        return self._answer(turn, speech)
                    if waited > WAIT_FOR_SPEECH + (listening.longest if brief else 0):
                        return SILENCE
                else:
                    pause = (turn.frames - speech.end) * FRAME_SECONDS
                    whole = whole if asked_at == speech.end else None
                    if (whole is not None and pause >= SHORTEST_PAUSE) or _is_over(listening, speech, pause, waited):
                        return self._answer(turn, speech, whole)
                    long_enough = (speech.end - speech.start) * FRAME_SECONDS >= listening.shortest
                    to_ask = listening.complete if asked_at != speech.end and long_enough else None
                    if to_ask and pause >= _PAUSE_BEFORE_ASKING:
                        asked_at, so_far = speech.end, turn.answer(speech)
                        whole = so_far if await to_ask(so_far) else None
                        continue
                    next_look = _PAUSE_BEFORE_ASKING if to_ask else listening.pause if whole is None else SHORTEST_PAUSE
                    rest = min(SHORTEST_PAUSE, max(next_look - pause, FRAME_SECONDS / 2))
                    # An answer that has only just begun cannot be over yet, and each look costs time.
                    since_start = (turn.frames - speech.start) * FRAME_SECONDS
                    rest = max(rest, min(listening.shortest, listening.pause) - since_start)
                await self._rest(rest)
            return None
        finally:
            self._turn = None

    def _may_be_far_talk(self, speech: Speech, listening: Listening) -> bool:
        """A first answer that waited for the prompt is taken on trust, where its words can show that it is whole."""
        telling = listening.complete is not None and listening.known_words
        return speech.faint and not (self._levels.caller is None and speech.prompted and telling)

    def _answer(self, turn: Turn, speech: Speech, whole: Samples | None = None) -> Samples:
        self._levels = speech.levels
        return turn.answer(speech) if whole is None else whole

    async def _collect_keys(self, most: int) -> str:
        """Hash ends an entry early, and star stands alone."""
        entry = ""
        deadline = self._now() + WAIT_FOR_NEXT_KEY
        while len(entry) < most and entry != "*" and self._now() < deadline:
            if not self._keys:
                await self._rest(deadline - self._now())
            elif (key := self._keys.popleft()) == "#":
                break
            else:
                entry += key
                deadline = self._now() + WAIT_FOR_NEXT_KEY
        return entry

    def _has_key(self, wanted_from: float | None) -> bool:
        if wanted_from is None or self._now() < wanted_from:
            self._keys.clear()
        while self._keys and self._keys[0] == "#":  # left over from an entry that was complete without it
            self._keys.popleft()
        return bool(self._keys)

    def _allow_for_silence(self, turn: Turn) -> None:
        if self._now() - self._last_packet > _JITTER:
            turn.skip_to(int((self._now() - self._turn_began) / FRAME_SECONDS))

    async def _rest(self, seconds: float) -> None:
        """Wait this long, or until a key or a hang-up."""
        if not self._gone:
            self._stirred.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._stirred.wait()
        if self._gone:
            raise HangUp


def _is_over(listening: Listening, speech: Speech, pause: float, waited: float) -> bool:
    # A sound that ended during the prompt may have been a cough, so the caller still gets the time to begin.
    paused = pause >= listening.pause and (pause <= waited + _JITTER or waited >= _TIME_TO_BEGIN)
    too_long = min((speech.end - speech.start) * FRAME_SECONDS, waited) > listening.longest
    return paused or too_long or waited > WAIT_FOR_SPEECH + listening.longest


def _pause_after(speech: Speech, listening: Listening) -> float:
    """The silence that shows faint speech to be an answer."""
    return max(listening.pause, _PAUSE_AFTER_FAINT_SPEECH * (2 if speech.under_way else 1))
