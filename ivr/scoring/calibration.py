"""From the fused system's cosines to the log-likelihood ratio of a word, an answer or a whole call.

A call's words are not independent, so their ratios are never added up. Their cosines are averaged, and the averages
are read beside how many words there were and what the true speaker could be expected to score.
"""

import json
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np

from ivr.audio import Floats
from ivr.errors import InputError


class Kind(IntEnum):
    """What a piece of an answer was compared with. Each kind's cosines have a range of their own."""

    WORD = 0
    """The same word, state by state."""
    PHRASE = 1
    """The same words, which the world lacks."""
    REORDERED = 2
    """Words that the world lacks, in another order than any reference's."""
    FREE = 3
    """Free speech."""


class Column(IntEnum):
    """Of evidence. It has a row for each piece, scaled by the piece's weight, so that a call's rows can be summed."""

    WEIGHT = 0
    WEIGHT_AGAIN = 1
    ADAPTED = 2
    NETWORK = 3
    PUBLISHED = 4
    ALONE = 5
    """1 on a site of one, falling with the number of other speakers."""
    NOISE = 6
    TYPICAL = 7
    """How much of the claimed speaker's own takes their model holds: high where scores run high."""
    KINDS = 8
    VOICE = KINDS + len(Kind)
    """The network's vector in two forms whose product is 1. Over a call it shows how alike the words sound."""


_CIRCUMSTANCES = ("one", "few", "alone", "noise", "typical", "alike")
TERMS = (
    *_CIRCUMSTANCES[:3],
    *(f"{cosine}*{circumstance}" for cosine in ("adapted", "network", "published") for circumstance in _CIRCUMSTANCES),
)
"""An offset, and each cosine times a gain. Most circumstances change only the gain, so a cosine of 0 never counts."""
_TYPICAL_RANGE, _LEAST_ALIKE = (0.48, 0.92), 0.15
"""As far as was measured. Low values raise the gain: a jumbled enrolment or a jumbled call must win nothing by that."""


def terms(sums: Floats) -> Floats:
    """(..., kinds * TERMS) from summed evidence."""
    means = sums / sums[..., :1]
    half = (sums.shape[-1] + Column.VOICE) // 2
    circumstances = np.empty((*sums.shape[:-1], len(_CIRCUMSTANCES)), np.float32)
    circumstances[..., 0] = 1
    circumstances[..., 1] = means[..., Column.WEIGHT_AGAIN] / sums[..., Column.WEIGHT]
    circumstances[..., 2:4] = means[..., Column.ALONE : Column.TYPICAL]
    circumstances[..., 4] = np.minimum(np.maximum(means[..., Column.TYPICAL], _TYPICAL_RANGE[0]), _TYPICAL_RANGE[1])
    circumstances[..., 5] = np.maximum(np.vecdot(means[..., Column.VOICE : half], means[..., half:]), _LEAST_ALIKE)
    products = _outer(means[..., Column.ADAPTED : Column.ALONE], circumstances)
    return _outer(means[..., Column.KINDS : Column.VOICE], np.concatenate([circumstances[..., :3], products], axis=-1))


def _outer(first: Floats, second: Floats) -> Floats:
    return (first[..., None] * second[..., None, :]).reshape(*first.shape[:-1], -1)


@dataclass(frozen=True)
class Calibration:
    weights: Floats
    """(kinds, TERMS)"""

    def likelihood_ratio(self, evidence: Floats) -> float:
        return float(terms(evidence.sum(axis=0)) @ self.weights.ravel())

    def save(self, path: Path, model: str = "") -> None:
        """`model` is the digest of the published model that it was fitted with."""
        rounded = self.weights.astype(float).round(4)
        weights = {kind.name.lower(): dict(zip(TERMS, rounded[kind], strict=True)) for kind in Kind}
        try:
            path.write_text(json.dumps({"format": 1, "model": model, "weights": weights}, indent=1) + "\n", "utf-8")
        except OSError as error:
            raise InputError(f"cannot write the calibration {path}: {error.strerror}") from error

    @classmethod
    def load(cls, path: Path, model: str = "") -> "Calibration":
        try:
            fields = json.loads(path.read_bytes())
            table = [[fields["weights"][kind.name.lower()][term] for term in TERMS] for kind in Kind]
            weights, fitted_with = np.array(table, np.float32), fields["model"]
        except OSError as error:
            advice = "; fit it with `voicelatch calibrate`" if model else ""
            raise InputError(f"cannot read the calibration {path}: {error.strerror}{advice}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"the calibration {path} is damaged: {error}") from error
        if not np.isfinite(weights).all():
            raise InputError(f"the calibration {path} is damaged: a weight is not a number")
        if fitted_with != model:
            raise InputError(f"the calibration {path} was fitted with another model: run `voicelatch calibrate` again")
        return cls(weights)
