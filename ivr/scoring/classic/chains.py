"""Left-to-right HMMs of any length, with self-loops or with skips, and the sentences that they form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from ivr.audio import Floats, Indices
from ivr.audio.quality import widened
from ivr.scoring.arrays import Arrays
from ivr.scoring.classic.forward_backward import Doubles, Expectations, forward, forward_backward
from ivr.scoring.mixtures import Mixtures
from ivr.scoring.trellis import Graph, viterbi

LEADING, PAUSE, TRAILING, FILLER, FIRST_WORD_STATE = range(5)
"""Three silences, and any word that has no model."""
_SILENCE_LEAN, _SPEECH_LEAN = 6.0, 3.0


@dataclass(frozen=True, eq=False)
class Example:
    words: tuple[str, ...]
    frames: Floats
    speech: NDArray[np.bool_] | None = None
    """Which frames are loud. None if the words were cut out, so that there is no silence around them."""


@dataclass(frozen=True, eq=False)
class Sentence:
    """A topology without its probabilities."""

    graph: Graph
    """Its `states` index `used`."""
    used: Indices
    states: Indices
    """(nodes,)"""
    jumps: Indices
    """(nodes, ways): which of its source's moves each step is."""
    exits: Indices
    """(nodes,): the move that leaves each node's word, as far as there is one."""
    ranges: Indices
    """(words, 2) nodes."""


@lru_cache(maxsize=4096)
def _sentence(words: tuple[range, ...], reach: int, silences: bool) -> Sentence:
    units = [(range(LEADING, LEADING + 1), False)] if silences else []
    for place, word in enumerate(words, 1):
        after = TRAILING if place == len(words) else PAUSE
        units += [(word, True), (range(after, after + 1), False)] if silences else [(word, True)]
    states = [state for unit, _ in units for state in unit]
    arcs: dict[tuple[int, int], float] = {}
    exits: list[int] = []
    ends, ranges = [], []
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
    used, local = np.unique(states, return_inverse=True)
    graph = Graph.of(local.tolist(), arcs, [0, 1] if silences else [0], ends)
    jumps = np.minimum(np.arange(len(states))[:, None] - graph.sources, np.array(exits)[graph.sources])
    return Sentence(graph, used, np.array(states), jumps, np.array(exits), np.array(ranges))


@dataclass(frozen=True, eq=False)
class Emissions:
    """Examples of one sentence, end to end, as some chains explain them."""

    sentence: Sentence
    graph: Graph
    frames: Floats
    bounds: Indices
    odds: Floats
    """(components, used states, frames): in proportion to each component's share of its state."""
    log_likelihoods: Floats
    """(frames, used states)"""

    def totals(self) -> Doubles:
        return forward(self.graph, self.log_likelihoods, self.bounds)

    def expectations(self) -> Expectations:
        return forward_backward(self.graph, self.log_likelihoods, self.bounds)


@dataclass(frozen=True, eq=False)
class Chains:
    names: tuple[str, ...]
    lengths: Indices
    """(words,) states of each; they follow one another from FIRST_WORD_STATE."""
    mixtures: Mixtures
    moves: Floats
    """(states, reach + 1): the probability of staying, and of going so many states on."""

    @cached_property
    def _states(self) -> dict[str, range]:
        ends = (FIRST_WORD_STATE + np.cumsum(self.lengths)).tolist()
        return dict(zip(self.names, map(range, [FIRST_WORD_STATE, *ends], ends), strict=True))

    @cached_property
    def _log_moves(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.moves)

    def __contains__(self, word: str) -> bool:
        return word in self._states

    def states_of(self, word: str) -> range:
        return self._states.get(word, range(FILLER, FILLER + 1))

    def emissions(self, examples: Sequence[Example]) -> Emissions:
        """The examples all have the same words, and all or none of them have silences."""
        silences = examples[0].speech is not None
        sentence = _sentence(tuple(map(self.states_of, examples[0].words)), self.moves.shape[1] - 1, silences)
        shape, states = sentence.graph, sentence.states
        steps = shape.steps + self._log_moves[states[shape.sources], sentence.jumps]
        graph = replace(shape, steps=steps, ends=shape.ends + self._log_moves[states, sentence.exits])

        frames = np.concatenate([example.frames for example in examples])
        bounds = np.cumsum([0, *(len(example.frames) for example in examples)])
        scores = self.mixtures.component_scores(frames, sentence.used)
        best = scores.max(axis=0)
        # The floor keeps the exponential out of the denormal range, where arithmetic is many times slower.
        odds = np.exp(np.maximum(scores - best, -30))
        log_likelihoods = np.ascontiguousarray((best + np.log(odds.sum(axis=0))).T)
        if silences:
            # Leaning on the energy keeps a word's outer states from learning the room tone around it.
            speech = np.concatenate([example.speech for example in examples])
            lean = np.where(speech, -_SPEECH_LEAN, np.where(widened(speech, 3), 0, _SILENCE_LEAN))
            log_likelihoods[:, sentence.used < FILLER] += lean[:, None]
        return Emissions(sentence, graph, frames, bounds, odds, log_likelihoods)

    def spans(self, example: Example) -> Indices | None:
        """(words, 2) frames on the best path. None if there are too few frames for the words."""
        emissions = self.emissions([example])
        trellis = viterbi(emissions.graph, emissions.log_likelihoods)
        return np.searchsorted(trellis.path(), emissions.sentence.ranges) if np.isfinite(trellis.finals.max()) else None

    def arrays(self) -> Arrays:
        return {"names": np.array(self.names), "lengths": self.lengths, "moves": self.moves, **self.mixtures.arrays()}

    @classmethod
    def of(cls, arrays: Arrays) -> "Chains":
        return cls(tuple(arrays["names"].tolist()), arrays["lengths"], Mixtures.of(arrays), arrays["moves"])
