"""The word check for words that no world covers, from the claimed caller's own references.

An answer is read twice along the words' templates, as the prompt and as whichever words fit best. A prompted word is
wrong where the first reading is much the worse.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ivr.audio import Floats, Indices
from ivr.audio.features import cepstra, with_deltas
from ivr.audio.frames import Mask
from ivr.scoring.bundle import bundle
from ivr.scoring.hmm.models import state_ranges
from ivr.scoring.hmm.viterbi import Graph, viterbi

_CEPSTRA = 10
_NOISE_FLOOR = np.float32(np.exp(-6))  # 26 dB under the speech: what a noisy line hides is hidden on every line.
_MEAN_SHARE = np.float32(0.5)  # One word's mean spectrum is as much the word as the line, so only half comes off.
FRAMES_A_STATE = 2
FEWEST_STATES = 4
_LEAST_LENGTH = 0.5
SILENCE = 0
_OWN_SILENCE_COST = 1.5
_SKIP_COST = 0.3
_WORD_COST = 6.0
_ANY_SOUND_SHARE = 0.3  # Of the rival reading: catches a word from outside the vocabulary, which no template fits.


@dataclass(frozen=True)
class Reading:
    """A recording laid along the templates of its prompted words."""

    fits: Floats
    """(words,): about 0 if the word was said, below zero if not; 0 for one with no template."""
    states: Indices
    """(frames,)"""
    places: Indices
    """(frames,): the word's place in the prompt, or -1 in a pause."""
    scores: Floats
    """(frames,): how close each is to its state, from 0 downwards."""


@dataclass(frozen=True, eq=False)
class Templates:
    words: tuple[str, ...]
    lengths: Indices
    """(words,) states of each; they follow one another after the silence."""
    means: Floats
    """(states, dimensions), projected."""
    projection: Floats
    """(dimensions, dimensions): makes the variation between takes and lines the same size in every direction."""

    def read(self, bands: Floats, speech: Mask, words: Sequence[str]) -> Reading | None:
        """None if the recording is too short to hold the words, of which there must be at least one."""
        scores = self._scores(template_frames(bands, speech), speech)
        if (aligned := self._align(scores, words)) is None:
            return None
        states, places = aligned
        frames = np.arange(len(scores))
        prompted, free = scores[frames, states], scores[frames, viterbi(self._any_words, scores).path()]
        rival = (1 - _ANY_SOUND_SHARE) * free + _ANY_SOUND_SHARE * scores[:, -1]
        # Speech that the reading had to pass off as a pause counts against the nearest word.
        spoken = np.flatnonzero(places >= 0)
        nearest = np.rint(np.interp(frames, spoken, places[spoken])).astype(np.intp)
        totals = np.bincount(nearest, prompted - rival, len(words))
        weights = [1 / (FRAMES_A_STATE * len(self._states[word])) if word in self._states else 0 for word in words]
        return Reading((totals * weights).astype(np.float32), states, places, prompted)

    def align(self, frames: Floats, speech: Mask, words: Sequence[str]) -> tuple[Indices, Indices] | None:
        """`Reading.states` and `Reading.places` alone, from `template_frames`."""
        return self._align(self._scores(frames, speech), words)

    def fits(self, bands: Floats, speech: Mask, words: Sequence[str]) -> Floats:
        """`Reading.fits`, for any recording and any words."""
        if not any(word in self._states for word in words):
            return np.zeros(len(words), np.float32)
        reading = self.read(bands, speech, words)
        return reading.fits if reading else np.full(len(words), 2 * bundle().words.template_wrong_below, np.float32)

    def heard_all(self, bands: Floats, speech: Mask, words: Sequence[str]) -> bool:
        """Whether every prompted word has been said, and at about its usual length."""
        if not all(word in self._states for word in words) or not (reading := self.read(bands, speech, words)):
            return False
        spoken = np.bincount(reading.places[speech] + 1, minlength=len(words) + 1)[1:]
        usual = FRAMES_A_STATE * np.array([len(self._states[word]) for word in words])
        return bool(
            (reading.fits >= bundle().words.template_wrong_below).all() and (spoken >= _LEAST_LENGTH * usual).all()
        )

    @cached_property
    def _states(self) -> dict[str, range]:
        return state_ranges(self.words, self.lengths, SILENCE + 1)

    @cached_property
    def _any_words(self) -> Graph:
        return _loop_graph(tuple(self._states.values()))

    def _scores(self, frames: Floats, speech: Mask) -> Floats:
        """(frames, states + 1): heavy-tailed log-likelihoods. The last column, the best of them, is any sound."""
        projected = frames @ self.projection
        squares = projected @ (-2 * self.means.T)
        squares += np.vecdot(self.means, self.means)
        squares += np.vecdot(projected, projected)[:, None]
        if not speech.all():
            own_silence = ((projected - projected[~speech].mean(axis=0)) ** 2).sum(axis=1)
            squares[:, SILENCE] = np.minimum(squares[:, SILENCE], _OWN_SILENCE_COST * own_silence)
        scores = -3 * np.log(1 + squares / np.float32(2 * frames.shape[1]))
        return np.concatenate([scores, scores.max(axis=1, keepdims=True)], axis=1)

    def _align(self, scores: Floats, words: Sequence[str]) -> tuple[Indices, Indices] | None:
        """Each frame's state, and its word's place in `words` or -1. None if there are too few frames."""
        any_sound = (len(self.means),) * 2 * FEWEST_STATES
        graph, places = _prompt_graph(tuple(self._states.get(word, any_sound) for word in words))
        trellis = viterbi(graph, scores)
        if not np.isfinite(trellis.finals.max()):
            return None
        path = trellis.path()
        return graph.states[path], places[path]


def template_frames(bands: Floats, speech: Mask) -> Floats:
    """From `coarse_bands`: few cepstra, which say more of the word than of the voice or the line."""
    frames = cepstra(np.log(np.exp(bands) + _NOISE_FLOOR), _CEPSTRA)
    return with_deltas(frames - _MEAN_SHARE * frames[speech].mean(axis=0))


def _word_arcs(first: int, stop: int) -> dict[tuple[int, int], float]:
    """Within a word a step stays, goes on, or skips a state."""
    steps = ((0, 0.0), (1, 0.0), (2, -_SKIP_COST))
    return {(node - step, node): cost for step, cost in steps for node in range(first + step, stop)}


@lru_cache(maxsize=4096)
def _prompt_graph(words: tuple[Sequence[int], ...]) -> tuple[Graph, Indices]:
    """These words' states in order, with optional pauses; and each node's word, or -1."""
    states, places, arcs = [SILENCE], [-1], {(0, 0): 0.0}
    for place, word in enumerate(words):
        first, stop = len(states), len(states) + len(word)
        arcs |= _word_arcs(first, stop) | {(first - 1, first): 0, (stop, stop): 0, (stop - 1, stop): 0}
        if place:
            arcs[first - 2, first] = 0
        states += [*word, SILENCE]
        places += [place] * len(word) + [-1]
    return Graph.of(states, arcs, [0, 1], [len(states) - 2, len(states) - 1]), np.array(places)


@lru_cache(maxsize=16)
def _loop_graph(words: tuple[range, ...]) -> Graph:
    """Any word or silence may follow the end of any word."""
    arcs: dict[tuple[int, int], float] = {}
    firsts, ends = [word.start for word in words], [SILENCE, *(word.stop - 1 for word in words)]
    for word in words:
        arcs |= _word_arcs(word.start, word.stop)
    arcs |= {(end, first): -_WORD_COST if first else 0 for first in (SILENCE, *firsts) for end in ends}
    graph = Graph.of(range(words[-1].stop), arcs, [SILENCE], ends)
    graph.starts[firsts] = -_WORD_COST
    return graph
