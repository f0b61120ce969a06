"""From the fused system's cosines to the log-likelihood ratio of a word, an answer or a whole call."""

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
    """Of evidence, which has a row for each piece."""

    KIND = 0
    WORDS = 1
    """How many words' worth of speech it is."""
    ADAPTED = 2
    NETWORK = 3
    PUBLISHED = 4
    SNR = 5
    OTHERS = 6
    """How many other speakers the site has."""


TERMS = ("one", "adapted", "network", "published", "noise", "noise*voice", "alone", "alone*adapted", "alone*network")


def terms(evidence: Floats) -> Floats:
    """(..., TERMS)."""
    noise = np.clip((30 - evidence[..., Column.SNR]) / 20, 0, 1.2)
    alone = 1 / np.sqrt(1 + evidence[..., Column.OTHERS])
    adapted, network = evidence[..., Column.ADAPTED], evidence[..., Column.NETWORK]
    columns = [np.ones_like(noise), adapted, network, evidence[..., Column.PUBLISHED], noise, noise * (adapted + network)]
    return np.stack([*columns, alone, alone * adapted, alone * network], axis=-1)


@dataclass(frozen=True)
class Calibration:
    weights: Floats
    """(kinds, TERMS): a piece's log-likelihood ratio for one word's worth of speech."""
    correlation: float
    """Between the errors of two words in one call."""
    drift: float

    def pieces(self, evidence: Floats) -> Floats:
        ratios: Floats = (terms(evidence) * self.weights[evidence[..., Column.KIND].astype(np.intp)]).sum(axis=-1)
        return ratios

    def pooled(self, mean: Floats, words: Floats) -> Floats:
        """For `words` words of one call with that mean ratio: many words are worth only a few independent ones."""
        independent = words / (1 + self.correlation * (words - 1))
        ratio: Floats = independent * mean + self.drift * (independent - 1)
        return ratio

    def likelihood_ratio(self, evidence: Floats) -> float:
        words = evidence[:, Column.WORDS]
        return float(self.pooled(words @ self.pieces(evidence) / words.sum(), words.sum()))

    def save(self, path: Path, model: str = "") -> None:
        """`model` is the digest of the published model that it was fitted with."""
        weights = {
            kind.name.lower(): dict(zip(TERMS, self.weights[kind].astype(float).round(4), strict=True)) for kind in Kind
        }
        fields = {"format": 1, "model": model, "correlation": self.correlation, "drift": self.drift, "weights": weights}
        path.write_text(json.dumps(fields, indent=1) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: Path, model: str = "") -> "Calibration":
        try:
            fields = json.loads(path.read_bytes())
            weights = np.array(
                [[fields["weights"][kind.name.lower()][term] for term in TERMS] for kind in Kind], np.float32
            )
            calibration = cls(weights, float(fields["correlation"]), float(fields["drift"]))
            fitted_with = fields["model"]
        except OSError as error:
            raise InputError(f"cannot read the calibration {path}: {error.strerror}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"the calibration {path} is damaged: {error}") from error
        if not (np.isfinite([*weights.ravel(), calibration.drift]).all() and 0 < calibration.correlation <= 1):
            raise InputError(f"the calibration {path} is damaged: a number is out of range")
        if fitted_with != model:
            raise InputError(f"the calibration {path} was fitted with another model: run `voicelatch calibrate` again")
        return calibration
