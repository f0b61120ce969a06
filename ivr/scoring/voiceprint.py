"""A reference is audio. A voiceprint is derived from a speaker's references, and can always be made again."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ivr.audio import Samples
from ivr.errors import InputError
from ivr.scoring.arrays import Arrays, group, nested, pack, unpack

_LEARNT_TAKES_A_WORD = 4
_MOST_LEARNT = 40


@dataclass(frozen=True, eq=False)
class Reference:
    samples: Samples
    words: tuple[str, ...]
    call: str = ""
    """The call that recorded it."""
    learnt: bool = False
    """Added by adaptation, not by an enrolment."""


@dataclass(frozen=True, eq=False)
class Voiceprint:
    stamp: str
    """Of the engine that made it. No other engine can use it."""
    words: frozenset[str]
    voice: Arrays
    """The scoring system's."""
    pronunciation: Arrays
    """The word check's."""

    def to_bytes(self) -> bytes:
        own = {"stamp": np.array(self.stamp), "words": np.array(sorted(self.words), str)}
        return pack(own | nested(voice=self.voice, pronunciation=self.pronunciation))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Voiceprint":
        arrays = unpack(data, "a voiceprint")
        if not {"stamp", "words"} <= arrays.keys():
            raise InputError("a voiceprint is damaged: it has no stamp")
        words = frozenset(arrays["words"].tolist())
        return cls(str(arrays["stamp"]), words, group(arrays, "voice"), group(arrays, "pronunciation"))


def retained(references: Sequence[Reference]) -> list[int]:
    """Which to keep, given oldest first. The enrolment's own all stay, so that the voiceprint cannot drift away.

    A learnt one stays while one of its words has few newer takes.
    """
    newer: Counter[str] = Counter()
    learnt: list[int] = []
    for index in reversed(range(len(references))):
        words = references[index].words or ("",)
        wanted = len(learnt) < _MOST_LEARNT and min(newer[word] for word in words) < _LEARNT_TAKES_A_WORD
        if references[index].learnt and wanted:
            learnt.append(index)
            newer.update(words)
    return [index for index, reference in enumerate(references) if not reference.learnt or index in learnt]
