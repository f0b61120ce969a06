"""Cosine scoring in the light of a cohort, the site's other speakers: what they share says little about who is calling.

Within-class covariance normalisation (WCCN; Hatch, Kajarekar and Stolcke 2006) shrinks what varies between one
speaker's takes. The cosine is then taken around the cohort's mean, under the inverse of its regularised covariance.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from ivr.audio import Floats, Indices
from ivr.audio.compiled import kernel
from ivr.scoring.arrays import unit
from ivr.scoring.bundle import BackEnd

WORLD_SPEAKERS = 5
"""The world's centre counts as this many of the site's speakers, so that a small site keeps close to it."""
_PRIOR_SPEAKERS = 5
"""A spread measured on `n` speakers is trusted to n / (n + this)."""
_USUAL_TAKES, _LONE_TAKE_AGREEMENT = 3, 0.5
_WITHIN_DIRECTIONS = 64
_MOST_DEVIATIONS = 1200
_ANY = "*"
"""A label that no row has."""


@dataclass(frozen=True)
class SpeakerVectors:
    """One speaker's references in one space, around the world's centre."""

    rows: Floats
    labels: NDArray[np.str_]
    weights: Floats

    def model_and_takes(self, label: str, pooling: float = 0) -> Floats:
        """The mean of the rows with that label, drawn by `pooling` to that of all; then the originals among them.

        Where no row has the label, all rows serve. Simulated copies are no originals, and weigh less.
        """
        return _model_and_takes(self.rows, self.weights, self.labels == label, float(pooling))

    def deviations(self) -> Floats:
        labels, codes = np.unique(self.labels, return_inverse=True)
        return np.asarray(self.rows - np.stack([self.model_and_takes(label)[0] for label in labels])[codes])


class Cohort:
    """A site's speakers in one space. Those with no references in it are None."""

    def __init__(self, speakers: Sequence[SpeakerVectors | None], numbers: BackEnd) -> None:
        self._numbers = numbers
        self._present = np.array([speaker is not None for speaker in speakers], np.bool_)
        present = [speaker for speaker in speakers if speaker]
        self._wccn = self._fit_wccn(present)
        self._by_speaker = [
            {label: each.model_and_takes(label, numbers.pooling)[0].copy() for label in {_ANY, *each.labels.tolist()}}
            for each in present
        ]
        self._labels = {label for models in self._by_speaker for label in models}
        self._models: dict[str, tuple[Floats, Floats]] = {}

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

    def _site_models(self, label: str) -> tuple[Floats, Floats]:
        """Every speaker's, and their inner products."""
        label = label if label in self._labels else _ANY
        if label not in self._models:
            models = self.normalised(np.stack([own.get(label, own[_ANY]) for own in self._by_speaker]))
            self._models[label] = models, models @ models.T
        return self._models[label]

    def scorer(self, claimed: SpeakerVectors, label: str, others: NDArray[np.bool_]) -> CosineScorer:
        """`others` marks the speakers who are somebody else."""
        own = self.normalised(claimed.model_and_takes(label, self._numbers.pooling))
        chosen = others[self._present]
        if not np.count_nonzero(chosen):
            return CosineScorer(own, own[:0], np.zeros((0, 0), np.float32), chosen[:0], 0)
        site = self._site_models(label if label in claimed.labels else _ANY)
        return CosineScorer(own, *site, chosen, self._numbers.between)


class CosineScorer:
    """A cosine around the others' centre, in which directions that tell the others apart count for less."""

    def __init__(self, own: Floats, site: Floats, products: Floats, others: NDArray[np.bool_], strength: float) -> None:
        """`own` is the claimed speaker's model, then the takes that it was made from. `others` marks rows of `site`."""
        self._site, takes = site, len(own) - 1
        # By Woodbury's identity the inverse covariance needs only the others' inner products, which the site has.
        self._others = np.flatnonzero(others)
        self._centre, gram = _centre_and_gram(site, products, self._others, float(strength))
        self._factor = lapack.spotrf(gram.T, overwrite_a=True, clean=False)[0] if len(gram) else gram
        _, weighted, lengths = self._measured(own)
        self._direction = weighted[0] / lengths[0]
        model, *of_takes = lengths.tolist()
        share = model * takes / sum(of_takes)
        agreement = (takes * share**2 - 1) / (takes - 1) if takes > 1 else _LONE_TAKE_AGREEMENT
        self.typical = (max(agreement * (1 - 1 / _USUAL_TAKES) + 1 / _USUAL_TAKES, 0)) ** 0.5
        """The model's length over that of its takes, as it would be with the usual number of them."""
        self.surplus = max(self.typical / max(share, 1e-3), 1)
        """By how much further takes have raised every cosine with this model, an impostor's too."""

    def _measured(self, normalised: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row centred; that times the inverse covariance; and its length, the root of their product."""
        centred = normalised - self._centre
        along = _along_others(centred, self._site, self._others)
        if len(self._others):
            along = lapack.spotrs(self._factor, along.T, overwrite_b=True)[0].T
        return centred, *_less_others(centred, along, self._site, self._others)

    def compare(self, normalised: Floats) -> tuple[Floats, Floats]:
        """For each row its cosine with the model, and both forms of it end to end, at length 1."""
        centred, weighted, lengths = self._measured(normalised)
        return centred @ self._direction / lengths, np.concatenate([centred, weighted], axis=1) / lengths[:, None]


@kernel
def _model_and_takes(rows: Floats, weights: Floats, said: NDArray[np.bool_], pooling: float) -> Floats:
    said = said if said.any() else np.ones(len(rows), np.bool_)
    own, heaviest, takes = 0.0, weights.max(), 0
    for row in range(len(rows)):
        own, takes = own + said[row] * weights[row], takes + (said[row] and weights[row] == heaviest)
    found, total, take = np.zeros((1 + takes, rows.shape[1]), np.float32), weights.sum(), 0
    for row in range(len(rows)):
        share = weights[row] * (said[row] / own + pooling / total) / (1 + pooling)
        if share:
            _add(found[0], share, rows[row])
        if said[row] and weights[row] == heaviest:
            take += 1
            _add(found[take], 1.0, rows[row])
    return found


@kernel
def _centre_and_gram(site: Floats, products: Floats, others: Indices, strength: float) -> tuple[Floats, Floats]:
    """The others' centre, and their inner products around it, with the ridge that `strength` asks for."""
    count, weight = len(others), 1 / (len(others) + WORLD_SPEAKERS)
    centre, with_centre = np.zeros(site.shape[1], np.float32), np.zeros(count, np.float32)
    for row in range(count):
        _add(centre, weight, site[others[row]])
        for other in others:
            with_centre[row] += weight * products[others[row], other]
    gram, square, trace = np.empty((count, count), np.float32), weight * with_centre.sum(), 1e-6
    for row in range(count):
        for column in range(count):
            gram[row, column] = products[others[row], others[column]] - with_centre[row] - with_centre[column] + square
        trace += gram[row, row]
    for row in range(count):
        gram[row, row] += trace * (count + _PRIOR_SPEAKERS) / (strength * count)
    return centre, gram


@kernel
def _along_others(rows: Floats, site: Floats, others: Indices) -> Floats:
    """(rows, others): the inner products with each of the others less their centre."""
    along = np.empty((len(rows), len(others)), np.float32)
    for row in range(len(rows)):
        for column in range(len(others)):
            along[row, column] = _dot(rows[row], site[others[column]])
        with_centre = along[row].sum() / (len(others) + WORLD_SPEAKERS)
        for column in range(len(others)):
            along[row, column] -= with_centre
    return along


@kernel
def _less_others(rows: Floats, amounts: Floats, site: Floats, others: Indices) -> tuple[Floats, Floats]:
    """Each row without those amounts of the others less their centre, and the root of that times the row."""
    rest, lengths = rows.copy(), np.empty(len(rows), np.float32)
    for row in range(len(rows)):
        of_centre = amounts[row].sum() / (len(others) + WORLD_SPEAKERS)
        for column in range(len(others)):
            _add(rest[row], of_centre - amounts[row, column], site[others[column]])
        lengths[row] = np.sqrt(max(_dot(rows[row], rest[row]), 1e-9))
    return rest, lengths


@kernel
def _dot(first: Floats, second: Floats) -> float:
    total = np.float32(0)
    for at in range(len(first)):
        total += first[at] * second[at]
    return float(total)


@kernel
def _add(total: Floats, factor: float, vector: Floats) -> None:
    for at in range(len(total)):
        total[at] += np.float32(factor) * vector[at]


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
