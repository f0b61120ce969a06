"""Sums over every path through a graph: a sequence's likelihood, and where its frames are expected to be.

Several sequences go through at once, laid end to end: `bounds` has each one's first frame, and then the total.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ivr.audio import Floats, Indices
from ivr.audio.compiled import kernel
from ivr.scoring.hmm.viterbi import Graph

Doubles = NDArray[np.float64]

_NEGLIGIBLE = -25.0
"""The log of a share that cannot change a sum in single precision."""


@dataclass(frozen=True)
class Expectations:
    log_likelihoods: Doubles
    """(sequences,); minus infinity for one that no path fits, which then adds nothing to the rest."""
    occupancy: Floats
    """(frames, nodes) posterior probabilities."""
    steps: Doubles
    """(nodes, ways): how often each of the graph's steps is taken."""


def forward(graph: Graph, log_likelihoods: Floats, bounds: Indices) -> Doubles:
    """(sequences,) log-likelihoods, from (frames, states) ones."""
    return _forward(log_likelihoods, bounds, graph.states, graph.sources, graph.steps, graph.starts, graph.ends)[0]


def forward_backward(graph: Graph, log_likelihoods: Floats, bounds: Indices) -> Expectations:
    emissions = log_likelihoods, bounds, graph.states
    totals, alphas = _forward(*emissions, graph.sources, graph.steps, graph.starts, graph.ends)
    return Expectations(totals, *_backward(*emissions, graph.sources, graph.steps, graph.ends, totals, alphas))


@kernel
def _forward(
    emissions: Floats, bounds: Indices, states: Indices, sources: Indices, steps: Floats, starts: Floats, ends: Floats
) -> tuple[Doubles, Doubles]:
    totals, alphas = np.full(len(bounds) - 1, -np.inf), np.empty((len(emissions), len(states)))
    for sequence in range(len(totals)):
        first, stop = bounds[sequence], bounds[sequence + 1]
        for frame in range(first, stop):
            for node in range(len(states)):
                arriving = float(starts[node])
                if frame > first:
                    best, share = -np.inf, 0.0
                    for way in range(sources.shape[1]):
                        best = max(best, alphas[frame - 1, sources[node, way]] + steps[node, way])
                    for way in range(sources.shape[1] if best > -np.inf else 0):
                        behind = alphas[frame - 1, sources[node, way]] + steps[node, way] - best
                        if behind > _NEGLIGIBLE:
                            share += np.exp(behind) if behind < 0 else 1.0
                    arriving = best + np.log(share) if share > 1 else best
                alphas[frame, node] = arriving + emissions[frame, states[node]]
        for node in range(len(states) if stop > first else 0):
            totals[sequence] = np.logaddexp(totals[sequence], alphas[stop - 1, node] + ends[node])
    return totals, alphas


@kernel
def _backward(
    emissions: Floats,
    bounds: Indices,
    states: Indices,
    sources: Indices,
    steps: Floats,
    ends: Floats,
    totals: Doubles,
    alphas: Doubles,
) -> tuple[Floats, Doubles]:
    """Hands each node's occupancy back to its sources in the shares that they gave it, so no betas are needed."""
    occupancy, taken = np.zeros(alphas.shape, np.float32), np.zeros(steps.shape)
    least = np.exp(_NEGLIGIBLE)
    for sequence in range(len(totals)):
        first, last = bounds[sequence], bounds[sequence + 1] - 1
        if totals[sequence] == -np.inf:
            continue
        for node in range(len(states)):
            ending = alphas[last, node] + ends[node] - totals[sequence]
            occupancy[last, node] = np.exp(ending) if ending > _NEGLIGIBLE else 0
        for frame in range(last, first, -1):
            for node in range(len(states)):
                if occupancy[frame, node] < least:
                    continue
                arriving = alphas[frame, node] - emissions[frame, states[node]]
                for way in range(sources.shape[1]):
                    source = sources[node, way]
                    behind = alphas[frame - 1, source] + steps[node, way] - arriving
                    if behind > _NEGLIGIBLE:
                        share = occupancy[frame, node] * np.exp(behind)
                        occupancy[frame - 1, source] += share
                        taken[node, way] += share
    return occupancy, taken
