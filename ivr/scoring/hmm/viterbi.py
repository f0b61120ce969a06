"""HMM topologies as graphs, and the best path through one (Viterbi 1967; Rabiner 1989, section III.B)."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ivr.audio import Floats, Indices
from ivr.audio.compiled import kernel

IMPOSSIBLE = np.float32(-np.inf)


@dataclass(frozen=True)
class Graph:
    """Nodes that each emit from one state's mixture. Several nodes may share a state."""

    states: Indices
    """(nodes,)"""
    sources: Indices
    """(nodes, ways): where each node can be reached from."""
    steps: Floats
    """(nodes, ways): the log probability of each of those steps; IMPOSSIBLE pads the rows."""
    ways: Indices
    """(nodes,): the length of each row without its padding."""
    starts: Floats
    """(nodes,) log probabilities."""
    ends: Floats
    """(nodes,) log probabilities."""

    @classmethod
    def of(
        cls, states: Sequence[int], arcs: Mapping[tuple[int, int], float], starts: Iterable[int], ends: Iterable[int]
    ) -> Graph:
        """`arcs` maps (from, to) to a log probability. Of two paths that tie, the one by the earlier arc wins."""
        incoming: list[list[tuple[int, float]]] = [[] for _ in states]
        for (source, target), step in arcs.items():
            incoming[target].append((source, step))
        ways = [len(row) for row in incoming]
        widest = max(ways)
        table = np.array([row + [(0, -np.inf)] * (widest - len(row)) for row in incoming])
        borders = np.full((2, len(states)), IMPOSSIBLE)
        borders[0, list(starts)] = borders[1, list(ends)] = 0
        sources, steps = table[..., 0].astype(np.intp), table[..., 1].astype(np.float32)
        return cls(np.array(states, np.intp), sources, steps, np.array(ways, np.intp), borders[0], borders[1])


@dataclass(frozen=True)
class Trellis:
    """Viterbi's table: the best way to end in each node."""

    finals: Floats
    """(nodes,) log-likelihoods; IMPOSSIBLE where no path ends, as when there are fewer frames than states."""
    origins: NDArray[np.int32]
    """(frames, nodes)"""

    def path(self, end: int | None = None) -> Indices:
        """(frames,) nodes, to `end` or to the best end."""
        return _trace(self.origins, int(self.finals.argmax()) if end is None else end)


def viterbi(graph: Graph, log_likelihoods: Floats) -> Trellis:
    """`log_likelihoods` is (frames, states)."""
    finals, origins = _viterbi(log_likelihoods, graph.states, graph.sources, graph.steps, graph.ways, graph.starts)
    return Trellis(finals + graph.ends, origins)


@kernel
def _viterbi(
    log_likelihoods: Floats, states: Indices, sources: Indices, steps: Floats, ways: Indices, starts: Floats
) -> tuple[Floats, NDArray[np.int32]]:
    # Unsigned, since numba would otherwise test every index for counting from the end.
    emitting, previous = states.view(np.uintp), sources.view(np.uintp)
    origins = np.zeros((len(log_likelihoods), len(states)), np.int32)
    scores, following = starts.copy(), starts.copy()
    for node in range(len(states)):
        scores[node] += log_likelihoods[0, emitting[node]]
    for frame in range(1, len(log_likelihoods)):
        for node in range(len(states)):
            best, origin = IMPOSSIBLE, np.uintp(0)
            for way in range(ways[node]):
                source = previous[node, way]
                score = scores[source] + steps[node, way]
                origin = source if score > best else origin
                best = max(best, score)
            following[node] = best + log_likelihoods[frame, emitting[node]]
            origins[frame, node] = origin
        scores, following = following, scores
    return scores, origins


@kernel
def _trace(origins: NDArray[np.int32], node: int) -> Indices:
    path = np.empty(len(origins), np.intp)
    for frame in range(len(origins) - 1, -1, -1):
        path[frame] = node
        node = origins[frame, node]
    return path
