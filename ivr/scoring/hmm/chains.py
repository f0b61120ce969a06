"""HMMs as the published systems have them: of any length, with self-loops or skips, scored over all paths."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ivr.audio import Floats, Indices
from ivr.audio.quality import widened
from ivr.scoring.arrays import Arrays
from ivr.scoring.hmm.forward_backward import Doubles, Expectations, forward, forward_backward
from ivr.scoring.hmm.gmm import Mixtures
from ivr.scoring.hmm.models import HmmSet, SharedStates, Topology
from ivr.scoring.hmm.viterbi import Graph, viterbi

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
class Emissions:
    """Examples of one sentence, end to end, as some chains explain them."""

    topology: Topology
    used: Indices
    """The states that the sentence has."""
    graph: Graph
    """Its `states` index `used`."""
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


class Chains(HmmSet):
    SHARED = SharedStates(LEADING, PAUSE, TRAILING, FILLER, filler_nodes=1)

    def emissions(self, examples: Sequence[Example]) -> Emissions:
        """The examples all have the same words, and all or none of them have silences."""
        silences = examples[0].speech is not None
        graph, topology = self.graph(examples[0].words, silences=silences)
        used = np.flatnonzero(np.bincount(graph.states))
        ends = graph.ends + self.log_moves[graph.states, topology.exits]
        graph = replace(graph, states=np.searchsorted(used, graph.states), ends=ends)
        frames = np.concatenate([example.frames for example in examples])
        bounds = np.cumsum([0, *(len(example.frames) for example in examples)])
        scores = self.mixtures.component_scores(frames, used)
        best = scores.max(axis=0)
        # The floor keeps the exponential out of the denormal range, where arithmetic is many times slower.
        odds = np.exp(np.maximum(scores - best, -30))
        log_likelihoods = np.ascontiguousarray((best + np.log(odds.sum(axis=0))).T)
        if silences:
            # Leaning on the energy keeps a word's outer states from learning the room tone around it.
            speech = np.concatenate([example.speech for example in examples])
            lean = np.where(speech, -_SPEECH_LEAN, np.where(widened(speech, 3), 0, _SILENCE_LEAN))
            log_likelihoods[:, used < FILLER] += lean[:, None]
        return Emissions(topology, used, graph, frames, bounds, odds, log_likelihoods)

    def spans(self, example: Example) -> Indices | None:
        """(words, 2) frames on the best path. None if there are too few frames for the words."""
        emissions = self.emissions([example])
        trellis = viterbi(emissions.graph, emissions.log_likelihoods)
        return np.searchsorted(trellis.path(), emissions.topology.ranges) if np.isfinite(trellis.finals.max()) else None

    def arrays(self) -> Arrays:
        return {"names": np.array(self.names), "lengths": self.lengths, "moves": self.moves, **self.mixtures.arrays()}

    @classmethod
    def of(cls, arrays: Arrays) -> Chains:
        return cls(tuple(arrays["names"].tolist()), arrays["lengths"], Mixtures.of(arrays), arrays["moves"])
