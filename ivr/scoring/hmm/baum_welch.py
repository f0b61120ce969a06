"""Baum-Welch re-estimation (Rabiner 1989, section III.C).

With several words in an example it is embedded: no word boundaries are given.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ivr.audio import Floats
from ivr.scoring.hmm.chains import Chains, Example
from ivr.scoring.hmm.forward_backward import Doubles
from ivr.scoring.hmm.gmm import Mixtures

_LEAST_RELEVANCE = 1e-4
"""Frames' worth of the prior even in maximum likelihood, so that what no frame reached stays as it was."""
_RAREST = 1e-3
"""No weight and no allowed move falls below this: three takes do not show that something never happens."""


@dataclass(frozen=True)
class SufficientStatistics:
    """What the examples are expected to have spent in each component and on each move."""

    counts: Doubles
    """(states, components)"""
    sums: Doubles
    """(states, components, dimensions)"""
    squares: Doubles
    moves: Doubles
    log_likelihood: float


def expect(chains: Chains, examples: Iterable[Example]) -> SufficientStatistics:
    """An example that is too short for its words counts for nothing."""
    sentences = defaultdict(list)
    for example in examples:
        sentences[example.words].append(example)
    counts, moves, total = np.zeros(chains.mixtures.weights.shape), np.zeros(chains.moves.shape), 0.0
    sums, squares = np.zeros((2, *chains.mixtures.means.shape))
    for alike in sentences.values():
        emissions = chains.emissions(alike)
        topology, used, frames = emissions.topology, emissions.used, emissions.frames
        states, expected = topology.graph.states, emissions.expectations()
        in_states = (used[:, None] == states) @ expected.occupancy.T
        shares = emissions.odds * (in_states / emissions.odds.sum(axis=0))
        counts[used] += shares.sum(axis=2).T
        moments = shares.reshape(-1, len(frames)) @ np.concatenate([frames, frames**2], axis=1)
        moments = moments.reshape(*shares.shape[:2], 2, -1).transpose(2, 1, 0, 3)
        sums[used] += moments[0]
        squares[used] += moments[1]
        np.add.at(moves, (states[topology.graph.sources], topology.jumps), expected.steps)
        fitted = np.isfinite(expected.log_likelihoods)
        last_frames = expected.occupancy[emissions.bounds[1:][fitted] - 1]
        np.add.at(moves, (states, topology.exits), last_frames.sum(axis=0))
        total += expected.log_likelihoods[fitted].sum()
    return SufficientStatistics(counts, sums, squares, moves, total)


def maximise(prior: Chains, seen: SufficientStatistics, floor: Floats | None, relevance: float = 0) -> Chains:
    """The likeliest chains, with `relevance` frames' worth of `prior` in each. With no `floor`, variances stay."""
    old, relevance = prior.mixtures, max(relevance, _LEAST_RELEVANCE)
    counts = seen.counts[..., None] + relevance
    means = (seen.sums + relevance * old.means) / counts
    variances = old.variances
    if floor is not None:
        squares = (seen.squares + relevance * (old.variances + old.means**2)) / counts
        variances = np.maximum(squares - means**2, floor).astype(np.float32)
    weights = _probabilities(seen.counts, old.weights, relevance * old.weights.shape[1])
    moves = _probabilities(seen.moves, prior.moves, relevance * prior.moves.shape[1])
    return replace(prior, mixtures=Mixtures(weights, means.astype(np.float32), variances), moves=moves)


def _probabilities(counts: Doubles, prior: Floats, relevance: float) -> Floats:
    """What the prior forbids stays forbidden."""
    counts = counts + relevance * prior
    shares = np.maximum(counts / counts.sum(axis=1, keepdims=True), _RAREST) * (prior > 0)
    probabilities: Floats = (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)
    return probabilities
