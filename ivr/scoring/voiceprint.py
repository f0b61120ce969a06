"""A reference is audio. A voiceprint is derived from a speaker's references, and can always be made again."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ivr.audio import Samples
from ivr.errors import InputError
from ivr.scoring.arrays import Arrays, deserialise, group, nested, serialise

_LEARNT_TAKES_A_WORD = 4
_WEEKS_A_PHONE = 3
_MOST_LEARNT = 48


@dataclass(frozen=True, eq=False)
class Reference:
    samples: Samples
    words: tuple[str, ...]
    call: str = ""
    """The call that recorded it."""
    learnt: bool = False
    """Added by adaptation, not by an enrolment."""
    phone: str = ""
    week: int = 0
    """With `phone`, the occasion of a learnt one."""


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
        return serialise(own | nested(voice=self.voice, pronunciation=self.pronunciation))

    @classmethod
    def from_bytes(cls, data: bytes) -> Voiceprint:
        arrays = deserialise(data, "a voiceprint")
        if not {"stamp", "words"} <= arrays.keys():
            raise InputError("a voiceprint is damaged: it has no stamp")
        words = frozenset(arrays["words"].tolist())
        return cls(str(arrays["stamp"]), words, group(arrays, "voice"), group(arrays, "pronunciation"))


def retained(references: Sequence[Reference]) -> list[int]:
    """Which to keep, given oldest first. The enrolment's own all stay, so that the voiceprint cannot drift away.

    Of the learnt ones, each phone keeps a take of each word from each of its latest few weeks, so that many calls from
    one desk do not push out another phone or an earlier day. The newest few takes of each word stay too.
    """
    weeks: dict[str, list[int]] = defaultdict(list)
    on_occasion: set[tuple[str, int, str]] = set()
    newer: Counter[str] = Counter()
    ranks: dict[int, float] = {}
    for index in reversed([index for index, reference in enumerate(references) if reference.learnt]):
        phone, week, words = references[index].phone, references[index].week, references[index].words or ("",)
        weeks[phone] += [week] * (week not in weeks[phone])
        said = {(phone, week, word) for word in words}
        if not said <= on_occasion and weeks[phone].index(week) < _WEEKS_A_PHONE:
            ranks[index] = weeks[phone].index(week)
        elif min(newer[word] for word in words) < _LEARNT_TAKES_A_WORD:
            ranks[index] = 0.5  # After each phone's latest week, and before its earlier ones.
        else:
            continue
        on_occasion |= said
        newer.update(words)
    learnt = sorted(ranks, key=ranks.__getitem__)[:_MOST_LEARNT]
    return [index for index, reference in enumerate(references) if not reference.learnt or index in learnt]
