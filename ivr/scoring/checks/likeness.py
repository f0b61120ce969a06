"""Recognising one voice across calls and claims, by the cosines of `Answer.voice`.

A cosine alone says little on a shared handset. So a voice is taken for another only if it is also more like that one
than like the user whom it claims to be, which protects an owner who happens to sound like an impostor.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ivr.audio import Floats
from ivr.scoring.answer import Answer
from ivr.scoring.arrays import unit
from ivr.scoring.bundle import bundle

_FEWEST_FOR_SPREAD = 20
_OUTLIER_MARGIN = 1.0


@dataclass(frozen=True, eq=False)
class HeardVoice:
    vector: Floats
    claimed_likeness: float
    """Its cosine with the voice of the user who was claimed."""

    @classmethod
    def of(cls, answers: Sequence[Answer], claimed: Floats) -> HeardVoice:
        vector = unit(np.sum([answer.voice for answer in answers], axis=0))
        return cls(vector, float(vector @ claimed))

    def is_same_caller(self, other: HeardVoice) -> bool:
        least = max(bundle().likeness.same_caller, self.claimed_likeness, other.claimed_likeness)
        return float(self.vector @ other.vector) > least

    def is_like(self, watched: Floats, *, listed: bool) -> bool:
        """A `listed` voice stays for good and meets far more callers, so it takes more to match it."""
        numbers = bundle().likeness
        least = max(numbers.listed if listed else numbers.same_caller, self.claimed_likeness)
        return float(self.vector @ unit(watched)) > least


def same_person(cosines: Floats) -> int | None:
    """Which of the other users, by their cosines with a new enrolment, is taken for the same person.

    The likest of many strangers is very like by chance: about sqrt(2 ln n) deviations above the mean.
    """
    if not len(cosines):
        return None
    least, best = bundle().likeness.same_enrolment, int(cosines.argmax())
    if len(others := np.delete(cosines, best)) >= _FEWEST_FOR_SPREAD:
        by_chance = math.sqrt(2 * math.log(len(cosines))) + _OUTLIER_MARGIN
        least = max(least, float(others.mean() + by_chance * others.std()))
    return best if cosines[best] > least else None
