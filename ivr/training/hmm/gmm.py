"""Maximum-likelihood training of Gaussian mixtures from frames that have been given to states."""

import numpy as np

from ivr.audio import Floats, Indices
from ivr.scoring.hmm.gmm import Mixtures

_VARIANCE_PRIOR = 20
"""Frames' worth of the state's own variance in each component, so that one with few frames cannot collapse."""
_VARIANCE_FLOOR = 0.05
"""Of the variance of all frames: keeps a state of constant frames, as digital silence is, from an infinite density."""
_SPLIT = 0.2
_MOST_FRAMES_A_COMPONENT = 1500


def fit_mixtures(frames: Floats, states: Indices, state_count: int, components: int, rounds: int = 3) -> Mixtures:
    """Starts each state from one Gaussian, and doubles them up to `components`, with `rounds` of EM each time."""
    floor = _VARIANCE_FLOOR * frames.var(axis=0) + np.float32(1e-6)
    fitted = []
    for state in range(state_count):
        own = frames[states == state]
        own = own if len(own) else frames
        fitted.append(_fit(own[:: 1 + len(own) // (components * _MOST_FRAMES_A_COMPONENT)], components, rounds, floor))
    return Mixtures(
        np.concatenate([state.weights for state in fitted]),
        np.concatenate([state.means for state in fitted]),
        np.concatenate([state.variances for state in fitted]),
    )


def _fit(frames: Floats, components: int, rounds: int, floor: Floats) -> Mixtures:
    centre, spread = frames.mean(axis=0), np.maximum(frames.var(axis=0), floor)
    mixture = Mixtures(np.ones((1, 1), np.float32), centre[None, None], spread[None, None])
    squares = frames**2
    while mixture.weights.size < components:
        mixture = _split(mixture, min(mixture.weights.size, components - mixture.weights.size))
        for _ in range(rounds):
            shares = _posteriors(mixture.component_scores(frames)[:, 0].T)
            # One imagined frame at the centre keeps an abandoned component defined.
            counts = shares.sum(axis=0)[:, None] + 1
            means = np.asarray((shares.T @ frames + centre) / counts, np.float32)
            scatter = shares.T @ squares + centre**2 - counts * means**2
            variances = np.maximum((scatter + _VARIANCE_PRIOR * spread) / (counts + _VARIANCE_PRIOR), floor)
            mixture = Mixtures((counts / counts.sum()).T, means[None], variances[None])
    return mixture


def _posteriors(scores: Floats) -> Floats:
    """Each row of log scores as probabilities."""
    # The floor keeps the exponential out of the denormal range, where arithmetic is many times slower.
    odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
    shares: Floats = odds / odds.sum(axis=1, keepdims=True)
    return shares


def _split(mixture: Mixtures, count: int) -> Mixtures:
    """Makes two of each of the `count` heaviest components."""
    weights, means, variances = mixture.weights[0].copy(), mixture.means[0].copy(), mixture.variances[0]
    heaviest = np.argsort(-weights)[:count]
    signs = np.random.default_rng(len(weights)).choice(np.array([-1, 1], np.float32), means[heaviest].shape)
    offsets = _SPLIT * signs * np.sqrt(variances[heaviest])
    weights[heaviest] /= 2
    means[heaviest] += offsets
    return Mixtures(
        np.concatenate([weights, weights[heaviest]])[None],
        np.concatenate([means, means[heaviest] - 2 * offsets])[None],
        np.concatenate([variances, variances[heaviest]])[None],
    )
