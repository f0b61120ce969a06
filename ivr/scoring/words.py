"""A world's left-to-right word HMMs: forced alignment, and how each word fares against its rivals."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from ivr.audio import Floats, Indices
from ivr.audio.features import cepstra, with_deltas
from ivr.audio.quality import widened
from ivr.scoring.arrays import Arrays
from ivr.scoring.mixtures import Mixtures
from ivr.scoring.trellis import Graph, viterbi

OUTER_SILENCE, PAUSE, FILLER, FIRST_WORD_STATE = range(4)
"""The states that every world has: before and after speech, between words, and any word that it has no model of."""
_FILLER_NODES = 12
"""The fewest frames that an unknown word can last."""
_CEPSTRA = 13
_SILENCE_LEAN, _SPEECH_LEAN = 6.0, 1.0
_FEWEST_FRAMES = 25
"""A word's fit is averaged over at least this many, so that one squeezed into a corner cannot swing it."""


def alignment_frames(log_bands: Floats, speech: NDArray[np.bool_]) -> Floats:
    """Few cepstra, with little of the voice or the line, at a spread that noise does not flatten."""
    frames = with_deltas(half_centred(cepstra(log_bands, _CEPSTRA), speech))
    # The floor keeps constant audio finite.
    spread = np.exp(np.log(frames[speech].var(axis=0) + np.float32(1e-3)).mean() / 2)
    scaled: Floats = frames / spread
    return scaled


def half_centred(frames: Floats, speech: NDArray[np.bool_]) -> Floats:
    """Cepstra less half their mean: over a second or two, that mean is as much the words as the line."""
    mean = frames[speech].mean(axis=0)
    mean[1:] /= 2
    centred: Floats = frames - mean
    return centred


@dataclass(frozen=True)
class Alignment:
    states: Indices
    """(frames,)"""
    spans: Indices
    """(words, 2): each word's first frame, and the one after its last."""
    log_likelihood: float


@dataclass(frozen=True)
class WordModels:
    names: tuple[str, ...]
    lengths: Indices
    """(words,) states of each; they follow one another from FIRST_WORD_STATE."""
    mixtures: Mixtures
    stays: Floats
    """(states,) probability of each self-loop."""

    @cached_property
    def _states(self) -> dict[str, range]:
        ends = FIRST_WORD_STATE + np.cumsum(self.lengths)
        return {name: range(end - size, end) for name, size, end in zip(self.names, self.lengths, ends, strict=True)}

    @cached_property
    def _steps(self) -> tuple[list[float], list[float]]:
        return np.log(self.stays).tolist(), np.log1p(-self.stays).tolist()

    def __contains__(self, word: str) -> bool:
        return word in self._states

    def states_of(self, word: str) -> Sequence[int]:
        return self._states.get(word) or [FILLER] * _FILLER_NODES

    def scores(
        self, frames: Floats, speech: NDArray[np.bool_], words: Iterable[str], mixtures: Mixtures | None = None
    ) -> Floats:
        """(frames, states) log-likelihoods for these words and silence, by the world or by adapted `mixtures`.

        They lean to silence where the energy says so. Without that, a word's outer states learn the room tone
        around it, and then swallow pauses.
        """
        states = [*range(FIRST_WORD_STATE), *(state for word in set(words) for state in self._states.get(word, ()))]
        scores = (mixtures or self.mixtures).best_scores(frames, np.array(states))
        quiet = ~widened(speech, 3)
        scores[speech, :FILLER] -= _SPEECH_LEAN
        # Nothing may beat either silence there, though some state may happen to fit a line's digital zeros far better.
        silence = scores[quiet, :FILLER].max(axis=1) + _SILENCE_LEAN
        scores[quiet, :FILLER] = np.maximum(silence, scores[quiet].max(axis=1))[:, None]
        return scores

    def graph(self, *sentences: Sequence[str]) -> tuple[Graph, Indices]:
        """The sentences side by side, with optional silence around each word; and each word's range of nodes."""
        stay, leave = self._steps
        states: list[int] = []
        arcs: dict[tuple[int, int], float] = {}
        starts, ends, ranges = [], [], []
        for words in sentences:
            first = len(states)
            states.append(OUTER_SILENCE)
            for place, word in enumerate(words):
                begin = len(states)
                if place:
                    arcs[begin - 2, begin] = leave[states[begin - 2]]
                states += self.states_of(word)
                ranges.append((begin, len(states)))
                states.append(PAUSE)
            states[-1] = OUTER_SILENCE
            arcs |= {(node, node): stay[states[node]] for node in range(first, len(states))}
            arcs |= {(node, node + 1): leave[states[node]] for node in range(first, len(states) - 1)}
            starts += [first, first + 1]
            ends += [len(states) - 2, len(states) - 1]
        return Graph.of(states, arcs, starts, ends), np.array(ranges, np.intp)

    @cached_property
    def _sentence(self) -> Callable[[tuple[str, ...]], tuple[Graph, Indices]]:
        return lru_cache(maxsize=2048)(self.graph)

    def align(self, log_likelihoods: Floats, words: Sequence[str]) -> Alignment | None:
        """None if there are fewer frames than the words have states."""
        graph, ranges = self._sentence(tuple(words))
        trellis = viterbi(graph, log_likelihoods)
        if not np.isfinite(best := trellis.finals.max()):
            return None
        path = trellis.path()
        return Alignment(graph.states[path], np.searchsorted(path, ranges), float(best))

    @cached_property
    def _any_word(self) -> tuple[Graph, Indices]:
        graph, ranges = self.graph(*([name] for name in (*self.names, "")))
        return graph, np.stack([ranges[:, 1] - 1, ranges[:, 1]], axis=1)

    def fits(self, scores: Floats, words: Sequence[str]) -> Floats | None:
        """For each word: the log-likelihood a frame by which it beats the best other word in its place."""
        if (alignment := self.align(scores, words)) is None:
            return None
        graph, ends = self._any_word
        starts, stops = [0, *alignment.spans[:-1, 1]], [*alignment.spans[1:, 0], len(scores)]
        fits = np.empty(len(words), np.float32)
        for place, (word, start, stop) in enumerate(zip(words, starts, stops, strict=True)):
            trellis = viterbi(graph, scores[start:stop])
            readings = trellis.finals[ends].max(axis=1)
            own = self.names.index(word)
            prompted, readings[own] = readings[own], -np.inf
            rival = ends[readings.argmax()]
            rival_frames = np.count_nonzero(graph.states[trellis.path(rival[trellis.finals[rival].argmax()])] > PAUSE)
            frames = max(rival_frames, alignment.spans[place, 1] - alignment.spans[place, 0], _FEWEST_FRAMES)
            # Where no rival is short enough to fit, the word has nothing to show for itself either.
            fits[place] = (prompted - readings.max()) / frames if np.isfinite(readings.max()) else 0
        return fits

    def adapted(self, counts: Floats, sums: Floats, relevance: float) -> Mixtures:
        """Moved towards `Mixtures.statistics` of some speech: each state as a whole, then each of its components."""
        world = self.mixtures
        offsets = sums - counts[..., None] * world.means
        shift = offsets.sum(axis=1, keepdims=True) / (counts.sum(axis=1)[:, None, None] + relevance)
        means = world.means + shift + (offsets - counts[..., None] * shift) / (counts[..., None] + 2 * relevance)
        weights = counts + 2 * relevance * world.weights
        weights /= weights.sum(axis=1, keepdims=True)
        # Silence belongs to the line, which will be another one next time.
        means[:FIRST_WORD_STATE] = world.means[:FIRST_WORD_STATE]
        weights[:FIRST_WORD_STATE] = world.weights[:FIRST_WORD_STATE]
        return Mixtures(weights, means, world.variances)

    def arrays(self) -> Arrays:
        return {"names": np.array(self.names), "lengths": self.lengths, "stays": self.stays, **self.mixtures.arrays()}

    @classmethod
    def of(cls, arrays: Arrays) -> "WordModels":
        return cls(tuple(arrays["names"].tolist()), arrays["lengths"], Mixtures.of(arrays), arrays["stays"])
