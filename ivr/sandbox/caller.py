"""A simulated caller, who knows nothing of the service but what they hear."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np

from ivr.audio import RATE, Samples
from ivr.audio.frames import FRAME, FRAME_SECONDS, frame_levels
from ivr.dialog.prompts import BRIEF, WORDS
from ivr.sandbox.ear import Ear, is_sound
from ivr.sandbox.voices import CallerVoice

REACTION_SECONDS = 0.3
BETWEEN_WORDS = (0.1, 0.4)

USUAL_PIN = "2580"
_USUAL_KEYS = {"consent_keys": "1", "hand_over": "1", "call_back": "1"} | dict.fromkeys(
    ("new_pin", "repeat_pin", "pin"), USUAL_PIN + "#"
)
_END_OF_PROMPT_FRAMES = 14
_SPEECH_UNDER_PEAK_DB = 30
_ROOM_NOISE = 10 ** (-66 / 20)


@dataclass(frozen=True)
class SpokenAnswer:
    samples: Samples
    """Whole frames, beginning with what is left of the time to react."""
    last_speech_frame: int


class Leave:
    """The caller hangs up."""


Response = SpokenAnswer | str | Leave | None


@dataclass
class Caller:
    """Repeats what they are asked to, and keys what `keys` has for the prompt that they hear."""

    ear: Ear
    voice: CallerVoice
    keys: dict[str, str] = field(default_factory=dict)
    """By the name of a prompt: {"code": "123456789"}."""
    between_words: tuple[float, float] = BETWEEN_WORDS
    improvise: Callable[[Caller, list[str]], Response] | None = None
    """Given each prompt. Whatever it returns, other than None, replaces the caller's usual response."""
    narrate: Callable[[str], None] = lambda _: None
    rng: np.random.Generator = field(default_factory=np.random.default_rng)

    heard: list[list[str]] = field(default_factory=list, init=False)
    reply_seconds: list[float] = field(default_factory=list, init=False)
    """From each answer's last packet of speech to the first sound of the next prompt."""
    _prompt: list[Samples] = field(default_factory=list, init=False)
    _quiet_frames: int = field(default=0, init=False)
    _spoke_at: float | None = field(default=None, init=False)

    def hear(self, frame: Samples, now: float) -> Response:
        """Take 20 ms from the line. A response comes when a prompt has ended."""
        if is_sound(frame):
            self._quiet_frames = 0
            if self._spoke_at is not None and not self._prompt:
                self.reply_seconds.append(now - self._spoke_at)
            self._spoke_at = None
        elif self._prompt:
            self._quiet_frames += 1
        else:
            return None
        self._prompt.append(frame)
        return self._respond(self.take_in()) if self._quiet_frames >= _END_OF_PROMPT_FRAMES else None

    def has_spoken(self, now: float) -> None:
        self._spoke_at = now

    def take_in(self) -> list[str]:
        """Understand what has been heard since the last prompt, as when the end of the call cuts one short."""
        frames, self._prompt = self._prompt, []
        names = self.ear.understand(np.concatenate(frames)) if frames else []
        if names:
            self.heard.append(names)
            self.narrate("hears  " + " ".join(n.removeprefix(WORDS) if WORDS in n else f"<{n}>" for n in names))
        return names

    def _respond(self, names: list[str]) -> Response:
        if not names:
            return None
        if self.improvise and (response := self.improvise(self, names)) is not None:
            return response
        for name in reversed(names):
            if keys := (_USUAL_KEYS | self.keys).get(name.removesuffix(BRIEF)):
                self.narrate(f"keys   {keys}")
                return keys
        # Only the words that end a prompt are to be repeated: one may also read out a user number.
        cue = list(takewhile(lambda name: name.startswith(WORDS), reversed(names)))[::-1]
        if words := [name.removeprefix(WORDS) for name in cue if name.removeprefix(WORDS) in self.voice.takes]:
            self.narrate(f"says   {' '.join(words)}")
            return self.utterance([self.voice.say(word) for word in words])
        if any("id_word" in name for name in names):
            self.narrate(f"says   {self.voice.id_word}")
            return self.utterance([self.voice.say_id_word()])
        return None

    def utterance(self, takes: list[Samples]) -> SpokenAnswer:
        left_to_react = REACTION_SECONDS - _END_OF_PROMPT_FRAMES * FRAME_SECONDS
        sound = spoken(takes, self.rng, self.between_words, margin=left_to_react)
        levels = frame_levels(sound)
        last = np.flatnonzero(levels > levels[-len(takes[-1]) // FRAME :].max() - _SPEECH_UNDER_PEAK_DB)[-1]
        return SpokenAnswer(sound, int(last))

    def room(self, samples: int) -> Samples:
        return _room(samples, self.rng)


def spoken(
    takes: list[Samples], rng: np.random.Generator, between: tuple[float, float] = BETWEEN_WORDS, *, margin: float
) -> Samples:
    """The takes with pauses between them and a margin in seconds around them, in whole frames."""
    pauses = [margin, *(rng.uniform(*between) for _ in takes[1:])]
    sound = np.concatenate([np.pad(take, (round(pause * RATE), 0)) for pause, take in zip(pauses, takes, strict=True)])
    sound = np.pad(sound, (0, round(margin * RATE)))
    sound = np.pad(sound, (0, -len(sound) % FRAME))
    return np.asarray(sound + _room(len(sound), rng), np.float32)


def _room(samples: int, rng: np.random.Generator) -> Samples:
    """What the microphone picks up when the caller says nothing."""
    return np.asarray(rng.normal(0, _ROOM_NOISE, samples), np.float32)
