"""What the three systems have in common: an answer is cut into words, and each word gets a raw score."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ivr.audio import Floats
from ivr.scoring.arrays import Arrays
from ivr.scoring.hmm.chains import Example
from ivr.scoring.utterance import Utterance


@dataclass(frozen=True, eq=False)
class Segment:
    """One spoken word."""

    word: str
    frames: Floats
    """Empty if the word was not found, or the world lacks it."""
    baseline: float = 0.0
    """How well other speakers explain it."""
    condition: int = 0
    """Of the line."""
    context: Example | None = None
    """The whole recording, for embedded re-estimation."""

    @classmethod
    def missing(cls, word: str) -> Segment:
        return cls(word, np.zeros((0, 0), np.float32))


type Scorer = Callable[[str, Sequence[Segment]], Floats]
"""One speaker's raw scores for takes of one word. Higher is likelier; not finite if they cannot be judged."""


class Method(Protocol):
    def segments(self, utterance: Utterance) -> list[Segment]:
        """One for each word, in order."""

    def enrol(self, segments: Sequence[Segment]) -> Arrays:
        """From found words, oldest first. There is at least one."""

    def scorer(self, model: Arrays) -> Scorer:
        """It is asked only about found words that the speaker enrolled."""


def found(takes: Iterable[Sequence[Segment]]) -> list[Segment]:
    return [segment for take in takes for segment in take if len(segment.frames)]


def by_word(segments: Iterable[Segment]) -> dict[str, list[Segment]]:
    words = defaultdict(list)
    for segment in segments:
        words[segment.word].append(segment)
    return dict(words)


def stacked(sequences: Sequence[Floats]) -> Arrays:
    """Sequences of frames, as they are stored."""
    return {"frames": np.concatenate(sequences).astype(np.float16), "ends": np.cumsum([*map(len, sequences)])}


def unstacked(arrays: Arrays) -> list[Floats]:
    return np.split(arrays["frames"].astype(np.float32), arrays["ends"][:-1])


class ClientModel:
    """A speaker's model, ready to score any words."""

    def __init__(self, method: Method, model: Arrays, words: Iterable[str]) -> None:
        self._scorer, self._words = method.scorer(model), frozenset(words)

    @classmethod
    def enrolled(cls, method: Method, segments: Sequence[Segment]) -> ClientModel:
        return cls(method, method.enrol(segments), (segment.word for segment in segments))

    def scores(self, segments: Sequence[Segment]) -> Floats:
        """NaN for each word that was not found, not enrolled, or too short for its model."""
        places = defaultdict(list)
        for place, segment in enumerate(segments):
            if len(segment.frames) and segment.word in self._words:
                places[segment.word].append(place)
        scores = np.full(len(segments), np.nan, np.float32)
        for word, chosen in places.items():
            scores[chosen] = self._scorer(word, [segments[place] for place in chosen])
        return np.where(np.isfinite(scores), scores, np.nan)
