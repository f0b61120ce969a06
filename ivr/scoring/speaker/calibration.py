"""Fusion and calibration by logistic regression (Brümmer et al. 2007): from cosines to a log-likelihood ratio (LLR).

A call's words are not independent, so their LLRs are never added up. Their cosines are averaged, and each average is
multiplied by a gain that depends on quality measures (Mandasari et al. 2013).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ivr.audio import Floats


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


def terms(sums: Floats, extractors: int) -> Floats:
    """(..., kinds * terms) from summed evidence."""
    means, embedding = sums / sums[..., :1], Column.COSINES + extractors
    half = (sums.shape[-1] + embedding) // 2
    qualities = np.empty((*sums.shape[:-1], len(QUALITIES)), np.float32)
    qualities[..., 0] = 1
    qualities[..., 1] = means[..., Column.WEIGHT_AGAIN] / sums[..., Column.WEIGHT]
    qualities[..., 2:4] = means[..., Column.ALONE : Column.TYPICAL]
    qualities[..., 4] = np.minimum(np.maximum(means[..., Column.TYPICAL], _TYPICAL_RANGE[0]), _TYPICAL_RANGE[1])
    qualities[..., 5] = np.maximum(np.vecdot(means[..., embedding:half], means[..., half:]), _LEAST_ALIKE)
    products = _outer(means[..., Column.COSINES : embedding], qualities)
    kinds = means[..., Column.KINDS : Column.COSINES]
    common = np.minimum(np.maximum(means[..., Column.COMMON, None], _COMMON_RANGE[0]), _COMMON_RANGE[1])
    return _outer(kinds, np.concatenate([qualities[..., :3], common * qualities[..., 0:3:2], products], axis=-1))


def _outer(first: Floats, second: Floats) -> Floats:
    return (first[..., None] * second[..., None, :]).reshape(*first.shape[:-1], -1)


@dataclass(frozen=True, eq=False)
class Calibration:
    extractors: Sequence[str]
    weights: Floats
    """(kinds, terms)"""

    def llr(self, evidence: Floats) -> float:
        return float(terms(evidence.sum(axis=0), len(self.extractors)) @ self.weights.ravel())

    def table(self) -> dict[str, dict[str, float]]:
        """As the bundle has it."""
        rounded, names = self.weights.astype(float).round(4).tolist(), term_names(self.extractors)
        return {kind.name.lower(): dict(zip(names, rounded[kind], strict=True)) for kind in TrialKind}

    @classmethod
    def of(cls, extractors: Sequence[str], table: Mapping[str, Mapping[str, float]]) -> Calibration:
        weights = [[table[kind.name.lower()].get(term, 0) for term in term_names(extractors)] for kind in TrialKind]
        return cls(extractors, np.array(weights, np.float32))
