"""Comparing vectors in the light of a site's other speakers: what they share says little about who is calling."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ivr.audio import Floats
from ivr.scoring.arrays import unit


@dataclass(frozen=True)
class Strengths:
    """How hard each kind of variation is damped, as its total variance over that of one plain direction."""

    within: float
    between: float
    general: float
    """The weight of a speaker's other words beside the same word's."""


WORLD_SPEAKERS = 2
"""The world's centre counts as this many of the site's speakers, so that a small site keeps close to it."""
_DOUBT = 5
"""A spread measured on `n` speakers is trusted to n / (n + this)."""
_WITHIN_DIRECTIONS = 64
_MOST_DEVIATIONS = 1200


@dataclass(frozen=True)
class Vectors:
    """One speaker's references in one space, around the world's centre."""

    rows: Floats
    labels: NDArray[np.str_]
    weights: Floats

    def mean(self, label: str | None = None) -> Floats:
        """Of the rows with that label, or of all where none has it."""
        weights = self.weights * (self.labels == label) if label in self.labels else self.weights
        mean: Floats = weights @ self.rows / weights.sum()
        return mean

    def deviations(self) -> Floats:
        means = {label: self.mean(label) for label in set(self.labels.tolist())}
        return self.rows - np.stack([means[label] for label in self.labels.tolist()])


class Crowd:
    """A site's speakers in one space. Those with no references in it are None."""

    def __init__(self, speakers: Sequence[Vectors | None], strengths: Strengths) -> None:
        self._strengths = strengths
        self._present = np.array([speaker is not None for speaker in speakers], np.bool_)
        self._speakers = [speaker for speaker in speakers if speaker]
        self._damping = self._within_damping()
        self._labels = {label for speaker in self._speakers for label in speaker.labels.tolist()}
        self._models: dict[str | None, tuple[Floats, Floats]] = {}

    def _within_damping(self) -> tuple[Floats, Floats] | None:
        if not self._speakers:
            return None
        deviations = np.concatenate([speaker.deviations() for speaker in self._speakers])
        deviations = deviations[:: 1 + len(deviations) // _MOST_DEVIATIONS]
        directions, variances = main_directions(deviations, _WITHIN_DIRECTIONS)
        total = np.square(deviations).sum() / len(deviations) + np.float32(1e-9)
        strength = self._strengths.within * len(self._speakers) / (len(self._speakers) + _DOUBT)
        return directions, 1 - (1 + strength * variances / total) ** -0.5

    def steadied(self, vectors: Floats) -> Floats:
        """With less of whatever varies between one speaker's takes on this site."""
        if self._damping is None:
            return vectors
        directions, shares = self._damping
        steadied: Floats = vectors - (vectors @ directions.T * shares) @ directions
        return steadied

    def _model(self, speaker: Vectors, label: str | None) -> Floats:
        general = self._strengths.general
        return (speaker.mean(label) + general * speaker.mean()) / (1 + general) if general else speaker.mean(label)

    def _site_models(self, label: str | None) -> tuple[Floats, Floats]:
        """Every speaker's, and their inner products."""
        label = label if label in self._labels else None
        if label not in self._models:
            models = self.steadied(np.stack([self._model(speaker, label) for speaker in self._speakers]))
            self._models[label] = models, models @ models.T
        return self._models[label]

    def comparer(self, claimed: Vectors, label: str, others: NDArray[np.bool_]) -> "Comparer":
        """`others` marks the speakers who are somebody else."""
        said = label if label in claimed.labels else None
        model = self.steadied(self._model(claimed, said))
        chosen = np.flatnonzero(others[self._present])
        if not len(chosen):
            return Comparer(model, np.zeros((0, len(model)), np.float32), np.zeros((0, 0), np.float32), 0)
        models, products = self._site_models(said)
        return Comparer(model, models[chosen], products[chosen][:, chosen], self._strengths.between)


class Comparer:
    """A cosine around the others' centre, in which directions that tell the others apart count for less."""

    def __init__(self, model: Floats, others: Floats, products: Floats, strength: float) -> None:
        count = len(others)
        share = np.full(count, 1 / (count + WORLD_SPEAKERS), np.float32)
        self._centre = share @ others
        self._spread = others - self._centre
        # By Woodbury's identity the inverse covariance needs only the others' inner products, which the site has.
        centring = np.eye(count, dtype=np.float32) - share
        gram = centring @ products @ centring.T
        ridge = (np.trace(gram) + 1e-6) * (count + _DOUBT) / (strength * count) if count else 0
        self._inverse = np.linalg.inv(gram + np.float32(ridge) * np.eye(count, dtype=np.float32))
        centred = model - self._centre
        weighted = centred - self._spread @ centred @ self._inverse @ self._spread
        self._direction = weighted / np.sqrt(weighted @ centred + np.float32(1e-12))

    def cosines(self, steadied: Floats) -> Floats:
        """One for each row."""
        centred = steadied - self._centre
        along = centred @ self._spread.T
        squares = np.vecdot(centred, centred) - np.vecdot(along @ self._inverse, along)
        cosines: Floats = centred @ self._direction / np.sqrt(np.maximum(squares, np.float32(1e-9)))
        return cosines


def main_directions(rows: Floats, count: int) -> tuple[Floats, Floats]:
    """The strongest principal directions around zero, (count, width), and their variances, by subspace iteration."""
    count = min(count, *rows.shape)
    basis = unit(np.random.default_rng(0).standard_normal((min(count + 8, *rows.shape), len(rows)), np.float32)) @ rows
    for _ in range(2):
        basis = np.linalg.qr(((basis @ rows.T) @ rows).T)[0].T
    projected = rows @ basis.T
    variances, rotation = np.linalg.eigh(projected.T @ projected / len(rows))
    strongest = np.argsort(-variances)[:count]
    return rotation[:, strongest].T @ basis, np.maximum(variances[strongest], 0)
