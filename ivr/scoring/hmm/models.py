"""A set of left-to-right word HMMs with silence models, and the sentences that they form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import ClassVar, NamedTuple

import numpy as np

from ivr.audio import Floats, Indices
from ivr.scoring.hmm.gmm import Mixtures
from ivr.scoring.hmm.viterbi import Graph


class SharedStates(NamedTuple):
    """The states that belong to no word. They come first, and the filler is the last of them."""

    leading: int
    pause: int
    trailing: int
    filler: int
    """Stands for any word that has no model."""
    filler_nodes: int
    """The fewest frames that such a word can last."""

    @property
    def first_word(self) -> int:
        return self.filler + 1


@dataclass(frozen=True, eq=False)
class Topology:
    """One or more sentences side by side, without their transition probabilities."""

    graph: Graph
    jumps: Indices
    """(nodes, ways): which of its source's moves each step is."""
    exits: Indices
    """(nodes,): the move that leaves each node's word, as far as there is one."""
    ranges: Indices
    """(words, 2) nodes."""


@lru_cache(maxsize=4096)
def _topology(sentences: tuple[tuple[Sequence[int], ...], ...], reach: int, silences: SharedStates | None) -> Topology:
    """Each sentence is its words' states. A move goes up to `reach` states on, and every silence may be left out."""
    states: list[int] = []
    arcs: dict[tuple[int, int], float] = {}
    exits: list[int] = []
    starts, ends, ranges = [], [], []
    for words in sentences:
        units: list[tuple[Sequence[int], bool]] = [([silences.leading], False)] if silences else []
        for place, word in enumerate(words, 1):
            units.append((word, True))
            if silences:
                units.append(([silences.trailing if place == len(words) else silences.pause], False))
        starts += [len(states), len(states) + 1] if silences else [len(states)]
        states += [state for unit, _ in units for state in unit]
        for unit, spoken in units:
            first = len(exits)
            stop = first + len(unit)
            onward = [stop, stop + 1] if spoken and silences else [stop]
            ranges += [(first, stop)] * spoken
            for node in range(first, stop):
                exits.append(min(stop - node, reach))
                targets = [*range(node, min(node + reach + 1, stop)), *(onward if stop - node <= reach else ())]
                arcs |= {(node, target): 0 for target in targets if target < len(states)}
                ends += [node] * (len(states) in targets)
    graph = Graph.of(states, arcs, starts, ends)
    jumps = np.minimum(np.arange(len(states))[:, None] - graph.sources, np.array(exits)[graph.sources])
    return Topology(graph, jumps, np.array(exits), np.array(ranges))


def state_ranges(names: Sequence[str], lengths: Indices, first: int) -> dict[str, range]:
    """Each word's states, which follow one another from `first`."""
    ends = (first + np.cumsum(lengths)).tolist()
    return dict(zip(names, map(range, [first, *ends], ends, strict=False), strict=True))


@dataclass(frozen=True, eq=False)
class HmmSet:
    SHARED: ClassVar[SharedStates]

    names: tuple[str, ...]
    lengths: Indices
    """(words,) states of each."""
    mixtures: Mixtures
    moves: Floats
    """(states, reach + 1): the probability of staying, and of going so many states on."""

    @cached_property
    def _states(self) -> dict[str, range]:
        return state_ranges(self.names, self.lengths, self.SHARED.first_word)

    @cached_property
    def log_moves(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.moves)

    def __contains__(self, word: str) -> bool:
        return word in self._states

    def states_of(self, word: str) -> Sequence[int]:
        return self._states.get(word) or (self.SHARED.filler,) * self.SHARED.filler_nodes

    def graph(self, *sentences: Sequence[str], silences: bool = True) -> tuple[Graph, Topology]:
        """The sentences side by side, each step with its probability."""
        states = tuple(tuple(map(self.states_of, words)) for words in sentences)
        topology = _topology(states, self.moves.shape[1] - 1, self.SHARED if silences else None)
        shape = topology.graph
        return replace(shape, steps=shape.steps + self.log_moves[shape.states[shape.sources], topology.jumps]), topology
