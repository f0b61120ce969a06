"""Fusion and calibration by logistic regression (Brümmer et al. 2007): from cosines to a log-likelihood ratio (LLR).

A call's words are not independent, so their LLRs are never added up. Their cosines are averaged, and each average is
multiplied by a gain that depends on quality measures (Mandasari et al. 2013).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ivr.audio import Floats
from ivr.audio.compiled import kernel


class TrialKind(IntEnum):
    """What a segment of an answer was compared with. Each kind's cosines have a range of their own."""

    WORD = 0
    """The same word, state by state."""
    PHRASE = 1
    """The same words, which the world lacks."""
    REORDERED = 2
    """Words that the world lacks, in another order than any reference's."""
    FREE = 3
    """Free speech."""


class Column(IntEnum):
    """Of evidence. It has a row for each segment, scaled by its weight in words, so that rows can be summed."""

    WEIGHT = 0
    WEIGHT_AGAIN = 1
    ALONE = 2
    """1 on a site of one, falling with the size of the cohort."""
    NOISE = 3
    TYPICAL = 4
    """How much of the claimed speaker's own takes their model holds: high where scores run high."""
    COMMON = 5
    """How near the segment and the claimed speaker lie to the background population, as in adaptive S-norm."""
    KINDS = 6
    COSINES = KINDS + len(TrialKind)
    """One for each extractor. After them comes the segment's embedding, in two forms whose product is 1: over a call,
    that shows how alike its words sound."""


QUALITIES = ("one", "few", "alone", "noise", "typical", "alike")
OFFSETS = ("one", "few", "alone", "common", "common*alone")
"""The other qualities change only the gain, so that a cosine of 0 never counts."""
_COMMON_RANGE = (0.4, 1.0)
_TYPICAL_RANGE, _LEAST_ALIKE = (0.48, 0.92), 0.15
"""As far as was measured. Low values raise the gain: a jumbled enrolment or a jumbled call must win nothing by that."""


def term_names(extractors: Sequence[str]) -> list[str]:
    return [*OFFSETS, *(f"{name}*{quality}" for name in extractors for quality in QUALITIES)]


_KINDS, _COSINES = int(Column.KINDS), int(Column.COSINES)


@kernel
def terms(sums: Floats, extractors: int) -> Floats:
    """(calls, kinds * terms) from each call's summed evidence."""
    embedding = _COSINES + extractors
    half = (sums.shape[1] - embedding) // 2
    found = np.empty((len(sums), _COSINES - _KINDS, len(OFFSETS) + extractors * len(QUALITIES)), np.float32)
    for call in range(len(sums)):
        own, words = sums[call], np.float64(sums[call, Column.WEIGHT.value])
        few, alone = own[Column.WEIGHT_AGAIN.value] / words**2, own[Column.ALONE.value] / words
        typical = min(max(own[Column.TYPICAL.value] / words, _TYPICAL_RANGE[0]), _TYPICAL_RANGE[1])
        common = min(max(own[Column.COMMON.value] / words, _COMMON_RANGE[0]), _COMMON_RANGE[1])
        alike = 0.0
        for at in range(embedding, embedding + half):
            alike += own[at] * own[at + half] / words**2
        offsets = 1.0, few, alone, common, common * alone
        qualities = 1.0, few, alone, own[Column.NOISE.value] / words, typical, max(alike, _LEAST_ALIKE)
        for kind in range(found.shape[1]):
            share = own[_KINDS + kind] / words
            for at in range(len(offsets)):
                found[call, kind, at] = share * offsets[at]
            for at in range(extractors * len(qualities)):
                cosine = own[_COSINES + at // len(qualities)] / words
                found[call, kind, len(offsets) + at] = share * cosine * qualities[at % len(qualities)]
    return found.reshape(len(sums), found.shape[1] * found.shape[2])


@dataclass(frozen=True, eq=False)
class Calibration:
    extractors: Sequence[str]
    weights: Floats
    """(kinds, terms)"""

    def llr(self, evidence: Floats) -> float:
        return float(terms(evidence.sum(axis=0)[None], len(self.extractors))[0] @ self.weights.ravel())

    def table(self) -> dict[str, dict[str, float]]:
        """As the bundle has it."""
        rounded, names = self.weights.astype(float).round(4).tolist(), term_names(self.extractors)
        return {kind.name.lower(): dict(zip(names, rounded[kind], strict=True)) for kind in TrialKind}

    @classmethod
    def of(cls, extractors: Sequence[str], table: Mapping[str, Mapping[str, float]]) -> Calibration:
        weights = [[table[kind.name.lower()].get(term, 0) for term in term_names(extractors)] for kind in TrialKind]
        return cls(extractors, np.array(weights, np.float32))
