"""Gaussian mixtures with diagonal covariances: one for each state of a set of HMMs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ivr.audio import Floats, Indices
from ivr.audio.compiled import kernel
from ivr.scoring.arrays import Arrays

_NEGLIGIBLE = -16.0
"""The log of a component's share of a frame, below which it would not change a sum of floats."""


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
        """(components, states, 2 * dimensions + 1): a weighted log density is their product with `_powers`."""
        parts = (np.ascontiguousarray(each, np.float32) for each in (self.weights, self.means, self.variances))
        return _density_terms(*parts)

    def component_scores(self, frames: Floats, states: Indices | None = None) -> Floats:
        """(components, states, frames): the log of each component's weight times its density."""
        terms = self._terms if states is None else self._terms.take(states, axis=1)
        return (terms.reshape(-1, terms.shape[2]) @ _powers(frames).T).reshape(*terms.shape[:2], len(frames))

    def best_scores(self, frames: Floats, states: Indices) -> Floats:
        """(frames, states), from each state's best component: aligns as well as the sum, with no exponentials.

        Only `states` are worked out. The others are impossible.
        """
        best = np.full((len(frames), len(self.weights)), -np.inf, np.float32)
        best[:, states] = self.component_scores(frames, states).max(axis=0).T
        return best

    def statistics(self, frames: Floats, states: Indices, values: Floats) -> tuple[Floats, Floats]:
        """How many frames fall to each component, (states, components), and the sum of their `values`, (..., width)."""
        return _statistics(self._terms, _powers(frames), states, np.ascontiguousarray(values, np.float32))

    def arrays(self) -> Arrays:
        return {"weights": self.weights, "means": self.means, "variances": self.variances}

    @classmethod
    def of(cls, arrays: Arrays) -> Mixtures:
        return cls(*(arrays[name].astype(np.float32) for name in ("weights", "means", "variances")))


def _powers(frames: Floats) -> Floats:
    return np.concatenate([frames**2, frames, np.ones((len(frames), 1), np.float32)], axis=1, dtype=np.float32)


@kernel
def _density_terms(weights: Floats, means: Floats, variances: Floats) -> Floats:
    states, components, width = means.shape
    terms = np.empty((components, states, 2 * width + 1), np.float32)
    for state in range(states):
        for component in range(components):
            mean, variance, own = means[state, component], variances[state, component], terms[component, state]
            squares, linear, distance, volume = own[:width], own[width:], np.float32(0), 1.0
            for at in range(width):
                precision = np.float32(1) / variance[at]
                squares[at], linear[at] = precision * np.float32(-0.5), mean[at] * precision
                distance += mean[at] * mean[at] * precision
            for at in range(width):
                volume *= variance[at]
            own[-1] = np.log(weights[state, component]) - (width * np.log(2 * np.pi) + np.log(volume) + distance) / 2
    return terms


@kernel
def _statistics(terms: Floats, powers: Floats, states: Indices, values: Floats) -> tuple[Floats, Floats]:
    components, count, length = terms.shape
    counts, sums = np.zeros((count, components), np.float32), np.zeros((count, components, values.shape[1]), np.float32)
    odds = np.empty(components, np.float32)
    if not len(states) == len(powers) == len(values) or powers.shape[1] != length:
        raise ValueError("the frames do not fit the mixtures")
    for frame, state in enumerate(states):
        if not 0 <= state < count:
            raise ValueError("a frame is given to a state that the mixtures lack")
        best = np.float32(-np.inf)
        for component in range(components):
            score = np.float32(0)
            for at in range(length):
                score += terms[component, state, at] * powers[frame, at]
            odds[component], best = score, max(best, score)
        for component in range(components):
            odds[component] = np.exp(odds[component] - best) if odds[component] - best > _NEGLIGIBLE else 0
        total = odds.sum()
        for component in range(components):
            share = odds[component] / total
            if share:
                counts[state, component] += share
                for at in range(values.shape[1]):
                    sums[state, component, at] += share * values[frame, at]
    return counts, sums
