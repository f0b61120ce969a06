"""A world's left-to-right word HMMs: forced alignment, and how each word fares against its rivals."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from ivr.audio import Floats, Indices
from ivr.audio.compiled import kernel
from ivr.audio.features import cepstra, with_deltas
from ivr.audio.quality import widened
from ivr.scoring.arrays import Arrays
from ivr.scoring.hmm.gmm import Mixtures
from ivr.scoring.hmm.models import HmmSet, SharedStates, Topology
from ivr.scoring.hmm.viterbi import Graph, viterbi

OUTER_SILENCE, PAUSE, FILLER, FIRST_WORD_STATE = range(4)

_CEPSTRA = 13
_SILENCE_LEAN, _SPEECH_LEAN = 6.0, 1.0
_FEWEST_FRAMES = 25
"""A word's fit is averaged over at least this many, so that one squeezed into a corner cannot swing it."""


def alignment_frames(log_bands: Floats, speech: NDArray[np.bool_]) -> Floats:
    """Few cepstra, with little of the voice or the channel, at a spread that noise does not flatten."""
    frames = with_deltas(half_centred(cepstra(log_bands, _CEPSTRA), speech))
    # The floor keeps constant audio finite.
    spread = np.exp(np.log(frames[speech].var(axis=0) + np.float32(1e-3)).mean() / 2)
    scaled: Floats = frames / spread
    return scaled


def half_centred(frames: Floats, speech: NDArray[np.bool_]) -> Floats:
    """Cepstra less half their mean: over a second or two, that mean is as much the words as the channel."""
    mean = frames[speech].mean(axis=0)
    mean[1:] /= 2
    centred: Floats = frames - mean
    return centred


@kernel
def _lean(scores: Floats, speech: NDArray[np.bool_], near_speech: NDArray[np.bool_]) -> None:
    for frame in range(len(scores)):
        silences = scores[frame, :FILLER]
        if speech[frame]:
            silences -= _SPEECH_LEAN
        elif not near_speech[frame]:
            # Nothing may beat either silence, though some state may happen to fit a line's digital zeros far better.
            silences[:] = max(silences.max() + _SILENCE_LEAN, scores[frame].max())


@dataclass(frozen=True)
class Alignment:
    states: Indices
    """(frames,)"""
    spans: Indices
    """(words, 2): each word's first frame, and the one after its last."""
    log_likelihood: float


class WordModels(HmmSet):
    """No state is skipped, and the silence before the words is the same as that after them."""

    SHARED = SharedStates(OUTER_SILENCE, PAUSE, OUTER_SILENCE, FILLER, filler_nodes=12)

    @classmethod
    def staying(cls, names: Sequence[str], lengths: Indices, mixtures: Mixtures, stays: Floats) -> WordModels:
        """From the (states,) probabilities of the self-loops."""
        return cls(tuple(names), lengths, mixtures, np.stack([stays, 1 - stays], axis=1))

    def scores(
        self, frames: Floats, speech: NDArray[np.bool_], words: Iterable[str], mixtures: Mixtures | None = None
    ) -> Floats:
        """(frames, states) log-likelihoods for these words and silence, by the world or by adapted `mixtures`.

        They lean to silence where the energy says so. Without that, a word's outer states learn the room tone
        around it, and then swallow pauses.
        """
        spoken = [self._states[word] for word in set(words) if word in self]
        scores = (mixtures or self.mixtures).best_scores(frames, np.array([*chain(range(FIRST_WORD_STATE), *spoken)]))
        _lean(scores, speech, widened(speech, 3))
        return scores

    @cached_property
    def _sentence(self) -> Callable[[tuple[str, ...]], tuple[Graph, Topology]]:
        return lru_cache(maxsize=2048)(self.graph)

    def align(self, log_likelihoods: Floats, words: Sequence[str]) -> Alignment | None:
        """None if there are fewer frames than the words have states."""
        graph, topology = self._sentence(tuple(words))
        trellis = viterbi(graph, log_likelihoods)
        if not np.isfinite(best := trellis.finals.max()):
            return None
        path = trellis.path()
        return Alignment(graph.states[path], np.searchsorted(path, topology.ranges), float(best))

    @cached_property
    def _any_of(self) -> Callable[[tuple[str, ...]], tuple[Graph, Indices]]:
        """The words and the filler side by side, and the two nodes in which each can end."""

        def side_by_side(words: tuple[str, ...]) -> tuple[Graph, Indices]:
            graph, topology = self.graph(*([word] for word in (*words, "")))
            return graph, topology.ranges[:, 1:] + np.array([-1, 0], np.intp)

        return lru_cache(maxsize=64)(side_by_side)

    def fits(self, scores: Floats, words: Sequence[str]) -> Floats | None:
        """For each word: the log-likelihood a frame by which it beats the best other word in its place."""
        if (alignment := self.align(scores, words)) is None:
            return None
        scored = tuple(word for word, states in self._states.items() if scores[0, states[0]] > -np.inf)
        graph, ends = self._any_of(scored)
        starts, stops = [0, *alignment.spans[:-1, 1]], [*alignment.spans[1:, 0], len(scores)]
        fits = np.empty(len(words), np.float32)
        for place, (word, start, stop) in enumerate(zip(words, starts, stops, strict=True)):
            trellis = viterbi(graph, scores[start:stop])
            readings = trellis.finals[ends].max(axis=1)
            own = scored.index(word)
            prompted, readings[own] = readings[own], -np.inf
            rival = ends[readings.argmax()]
            rival_frames = np.count_nonzero(graph.states[trellis.path(rival[trellis.finals[rival].argmax()])] > PAUSE)
            frames = max(rival_frames, alignment.spans[place, 1] - alignment.spans[place, 0], _FEWEST_FRAMES)
            # Where no rival is short enough to fit, the word has nothing to show for itself either.
            fits[place] = (prompted - readings.max()) / frames if np.isfinite(readings.max()) else 0
        return fits

    def adapted(self, counts: Floats, sums: Floats, relevance: float) -> Mixtures:
        """MAP adaptation (Gauvain and Lee 1994) to `Mixtures.statistics`: of each state, then of its components."""
        world = self.mixtures
        offsets = sums - counts[..., None] * world.means
        shift = offsets.sum(axis=1, keepdims=True) / (counts.sum(axis=1)[:, None, None] + relevance)
        means = world.means + shift + (offsets - counts[..., None] * shift) / (counts[..., None] + 2 * relevance)
        weights = counts + 2 * relevance * world.weights
        weights /= weights.sum(axis=1, keepdims=True)
        # Silence belongs to the channel, which will be another one next time.
        means[:FIRST_WORD_STATE] = world.means[:FIRST_WORD_STATE]
        weights[:FIRST_WORD_STATE] = world.weights[:FIRST_WORD_STATE]
        return Mixtures(weights, means, world.variances)

    def arrays(self) -> Arrays:
        return {
            "names": np.array(self.names),
            "lengths": self.lengths,
            "stays": self.moves[:, 0].copy(),
            **self.mixtures.arrays(),
        }

    @classmethod
    def of(cls, arrays: Arrays) -> WordModels:
        return cls.staying(arrays["names"].tolist(), arrays["lengths"], Mixtures.of(arrays), arrays["stays"])
