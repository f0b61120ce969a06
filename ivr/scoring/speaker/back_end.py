"""Cosine scoring in the light of a cohort, the site's other speakers: what they share says little about who is calling.

Within-class covariance normalisation (WCCN; Hatch, Kajarekar and Stolcke 2006) shrinks what varies between one
speaker's takes. The cosine is then taken around the cohort's mean, under the inverse of its regularised covariance.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from ivr.audio import Floats
from ivr.scoring.arrays import unit
from ivr.scoring.bundle import BackEnd

WORLD_SPEAKERS = 5
"""The world's centre counts as this many of the site's speakers, so that a small site keeps close to it."""
_PRIOR_SPEAKERS = 5
"""A spread measured on `n` speakers is trusted to n / (n + this)."""
_USUAL_TAKES, _LONE_TAKE_AGREEMENT = 3, 0.5
_WITHIN_DIRECTIONS = 64
_MOST_DEVIATIONS = 1200


@dataclass(frozen=True)
class SpeakerVectors:
    """One speaker's references in one space, around the world's centre."""

    rows: Floats
    labels: NDArray[np.str_]
    weights: Floats

    def mean(self, label: str | None = None) -> Floats:
        """Of the rows with that label, or of all where none has it."""
        weights = self.weights * said if (said := self.labels == label).any() else self.weights
        mean: Floats = weights @ self.rows / weights.sum()
        return mean

    def originals(self, label: str | None) -> Floats:
        """The rows that are not simulated copies, which weigh less."""
        chosen = self.weights == self.weights.max()
        return np.asarray(self.rows[chosen & (self.labels == label) if label else chosen])

    def deviations(self) -> Floats:
        labels, codes = np.unique(self.labels, return_inverse=True)
        return np.asarray(self.rows - np.stack([self.mean(label) for label in labels])[codes])


class Cohort:
    """A site's speakers in one space. Those with no references in it are None."""

    def __init__(self, speakers: Sequence[SpeakerVectors | None], numbers: BackEnd) -> None:
        self._numbers = numbers
        self._present = np.array([speaker is not None for speaker in speakers], np.bool_)
        present = [speaker for speaker in speakers if speaker]
        self._wccn = self._fit_wccn(present)
        self._by_speaker = [
            {label: self._model(speaker, label) for label in {None, *speaker.labels.tolist()}} for speaker in present
        ]
        self._labels = {label for models in self._by_speaker for label in models}
        self._models: dict[str | None, tuple[Floats, Floats]] = {}

    def _fit_wccn(self, speakers: Sequence[SpeakerVectors]) -> tuple[Floats, Floats] | None:
        if not speakers:
            return None
        deviations = np.concatenate([speaker.deviations() for speaker in speakers])
        strength = self._numbers.within * len(deviations) / (len(deviations) + self._numbers.prior_rows)
        deviations = deviations[:: 1 + len(deviations) // _MOST_DEVIATIONS]
        directions, variances = principal_directions(deviations, _WITHIN_DIRECTIONS)
        total = np.square(deviations).sum() / len(deviations) + np.float32(1e-9)
        return directions, 1 - (1 + strength * variances / total) ** -0.5

    def normalised(self, vectors: Floats) -> Floats:
        """WCCN: each direction is scaled by (1 + strength * its share of the variance within speakers) ** -0.5."""
        if self._wccn is None:
            return vectors
        return shrunk(vectors, *self._wccn)

    def _model(self, speaker: SpeakerVectors, label: str | None) -> Floats:
        pooling = self._numbers.pooling
        if not pooling:
            return speaker.mean(label)
        return np.asarray((speaker.mean(label) + pooling * speaker.mean()) / (1 + pooling), np.float32)

    def _site_models(self, label: str | None) -> tuple[Floats, Floats]:
        """Every speaker's, and their inner products."""
        label = label if label in self._labels else None
        if label not in self._models:
            models = self.normalised(np.stack([own.get(label, own[None]) for own in self._by_speaker]))
            self._models[label] = models, models @ models.T
        return self._models[label]

    def scorer(self, claimed: SpeakerVectors, label: str, others: NDArray[np.bool_]) -> CosineScorer:
        """`others` marks the speakers who are somebody else."""
        said = label if label in claimed.labels else None
        own = self.normalised(np.vstack([self._model(claimed, said), claimed.originals(said)]))
        chosen = others[self._present]
        if not chosen.any():
            return CosineScorer(own, own[:0], np.zeros((0, 0), np.float32), chosen[:0], 0)
        return CosineScorer(own, *self._site_models(said), chosen, self._numbers.between)


class CosineScorer:
    """A cosine around the others' centre, in which directions that tell the others apart count for less."""

    def __init__(self, own: Floats, site: Floats, products: Floats, others: NDArray[np.bool_], strength: float) -> None:
        """`own` is the claimed speaker's model, then the takes that it was made from. `others` marks rows of `site`."""
        count, takes = np.count_nonzero(others), own[1:]
        weights = others * np.float32(1 / (count + WORLD_SPEAKERS))
        self._site, self._centre = site, weights @ site
        # By Woodbury's identity the inverse covariance needs only the others' inner products, which the site has.
        centring = np.eye(len(site), dtype=np.float32)[others] - weights
        gram = centring @ products @ centring.T
        gram.flat[:: count + 1] += (
            (gram.trace() + 1e-6) * (count + _PRIOR_SPEAKERS) / (strength * count) if count else 0
        )
        self._shrinking = centring.T @ (lapack.sposv(gram, centring)[1] if count else centring)
        _, weighted, lengths = self._measured(own)
        self._direction = weighted[0] / lengths[0]
        share = float(lengths[0] * len(takes) / lengths[1:].sum())
        agreement = (len(takes) * share**2 - 1) / (len(takes) - 1) if len(takes) > 1 else _LONE_TAKE_AGREEMENT
        self.typical = (max(agreement * (1 - 1 / _USUAL_TAKES) + 1 / _USUAL_TAKES, 0)) ** 0.5
        """The model's length over that of its takes, as it would be with the usual number of them."""
        self.surplus = max(self.typical / max(share, 1e-3), 1)
        """By how much further takes have raised every cosine with this model, an impostor's too."""

    def _measured(self, normalised: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row centred; that times the inverse covariance; and its length, the root of their product."""
        centred = normalised - self._centre
        weighted = centred - centred @ self._site.T @ self._shrinking @ self._site
        return centred, weighted, np.sqrt(np.maximum(np.vecdot(centred, weighted), np.float32(1e-9)))

    def compare(self, normalised: Floats) -> tuple[Floats, Floats]:
        """For each row its cosine with the model, and both forms of it end to end, at length 1."""
        centred, weighted, lengths = self._measured(normalised)
        return centred @ self._direction / lengths, np.concatenate([centred, weighted], axis=1) / lengths[:, None]


def shrunk(vectors: Floats, directions: Floats, shares: Floats) -> Floats:
    """With that share of each of the orthonormal directions taken out."""
    return np.asarray(vectors - (vectors @ directions.T * shares) @ directions, np.float32)


def principal_directions(rows: Floats, count: int) -> tuple[Floats, Floats]:
    """The strongest principal directions around zero, (count, width), and their variances, by subspace iteration."""
    count = min(count, *rows.shape)
    basis = unit(np.random.default_rng(0).standard_normal((min(count + 8, *rows.shape), len(rows)), np.float32)) @ rows
    for _ in range(2):
        basis = np.linalg.qr(((basis @ rows.T) @ rows).T)[0].T
    projected = rows @ basis.T
    variances, rotation = np.linalg.eigh(projected.T @ projected / len(rows))
    strongest = np.argsort(-variances)[:count]
    return rotation[:, strongest].T @ basis, np.maximum(variances[strongest], 0)
