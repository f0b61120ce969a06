"""Gaussian mixtures with diagonal covariances: one for each state of a set of HMMs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ivr.audio import Floats, Indices
from ivr.scoring.arrays import Arrays

ALL = slice(None)


@dataclass(frozen=True)
class Mixtures:
    weights: Floats
    """(states, components)"""
    means: Floats
    """(states, components, dimensions)"""
    variances: Floats
    """(states, components, dimensions)"""

    @cached_property
    def _terms(self) -> Floats:
        """(states, components, 2 * dimensions + 1): a weighted log density is their product with `_powers`."""
        precisions = 1 / self.variances
        scaled = self.means * precisions
        spread = np.einsum("scd->sc", np.log(2 * np.pi * self.variances)) + np.vecdot(self.means, scaled)
        constants = np.log(self.weights) - spread / 2
        return np.concatenate([precisions / -2, scaled, constants[..., None]], axis=2, dtype=np.float32)

    def component_scores(self, frames: Floats, states: Indices | slice = ALL) -> Floats:
        """(components, states, frames): the log of each component's weight times its density."""
        terms = self._terms[states].transpose(1, 0, 2)
        return (terms.reshape(-1, terms.shape[2]) @ _powers(frames).T).reshape(*terms.shape[:2], len(frames))

    def best_scores(self, frames: Floats, states: Indices | slice = ALL) -> Floats:
        """(frames, states), from each state's best component: aligns as well as the sum, with no exponentials.

        Only `states` are worked out. The others are impossible.
        """
        best = np.full((len(frames), len(self.weights)), -np.inf, np.float32)
        best[:, states] = self.component_scores(frames, states).max(axis=0).T
        return best

    def statistics(self, frames: Floats, states: Indices, values: Floats) -> tuple[Floats, Floats]:
        """How many frames fall to each component, (states, components), and the sum of their `values`, (..., width)."""
        count, components = self.weights.shape
        shares = np.zeros((len(frames), count, components), np.float32)
        shares[np.arange(len(frames)), states] = posteriors(self.scores_along(frames, states))
        sums = shares.reshape(len(frames), count * components).T @ values
        return shares.sum(axis=0), sums.reshape(count, components, values.shape[1])

    def arrays(self) -> Arrays:
        return {"weights": self.weights, "means": self.means, "variances": self.variances}

    @classmethod
    def of(cls, arrays: Arrays) -> Mixtures:
        return cls(*(arrays[name].astype(np.float32) for name in ("weights", "means", "variances")))

    def scores_along(self, frames: Floats, states: Indices) -> Floats:
        """(frames, components): `component_scores` in the one state that each frame is given to."""
        if len(states) and (states == states[0]).all():
            return np.asarray(_powers(frames) @ self._terms[states[0]].T)
        scores: Floats = np.einsum("fd,fcd->fc", _powers(frames), self._terms[states])
        return scores


def posteriors(scores: Floats) -> Floats:
    """Each row of log scores as probabilities."""
    # The floor keeps the exponential out of the denormal range, where arithmetic is many times slower.
    odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
    shares: Floats = odds / odds.sum(axis=1, keepdims=True)
    return shares


def _powers(frames: Floats) -> Floats:
    return np.concatenate([frames**2, frames, np.ones((len(frames), 1), np.float32)], axis=1)
