"""The word check for words that no world covers, from the claimed caller's own references.

An answer is read twice along the words' templates, as the prompt and as whichever words fit best. A prompted word is
wrong where the first reading is much the worse.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ivr.audio import Floats, Indices
from ivr.audio.features import cepstra, with_deltas
from ivr.scoring.compiled import kernel

Mask: TypeAlias = NDArray[np.bool_]

WRONG_BELOW = -0.19
"""A word whose fit is under this was not said."""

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
    """(words,): about 0 if the word was said, under WRONG_BELOW if not; 0 for one with no template."""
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
        prompted, free = scores[frames, states], scores[frames, _best_path(scores, *self._any_words, True)]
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
        return reading.fits if reading else np.full(len(words), 2 * WRONG_BELOW, np.float32)

    def heard(self, bands: Floats, speech: Mask, words: Sequence[str]) -> bool:
        """Whether the answer holds the prompted words, as far as the templates can tell."""
        return bool((self.fits(bands, speech, words) >= WRONG_BELOW).all())

    def heard_all(self, bands: Floats, speech: Mask, words: Sequence[str]) -> bool:
        """Whether every prompted word has been said, and at about its usual length."""
        if not all(word in self._states for word in words) or not (reading := self.read(bands, speech, words)):
            return False
        spoken = np.bincount(reading.places[speech] + 1, minlength=len(words) + 1)[1:]
        usual = FRAMES_A_STATE * np.array([len(self._states[word]) for word in words])
        return bool((reading.fits >= WRONG_BELOW).all() and (spoken >= _LEAST_LENGTH * usual).all())

    @cached_property
    def _states(self) -> dict[str, range]:
        return state_ranges(self.words, self.lengths)

    @cached_property
    def _any_words(self) -> tuple[Indices, Mask]:
        states = np.arange(len(self.means))
        return states, np.isin(states, [each.start for each in self._states.values()])

    def _scores(self, frames: Floats, speech: Mask) -> Floats:
        """(frames, states + 1): heavy-tailed log-likelihoods. The last column, the best of them, is any sound."""
        projected = frames @ self.projection
        squares = projected @ (-2 * self.means.T) + (self.means**2).sum(axis=1) + (projected**2).sum(axis=1)[:, None]
        if not speech.all():
            own_silence = ((projected - projected[~speech].mean(axis=0)) ** 2).sum(axis=1)
            squares[:, SILENCE] = np.minimum(squares[:, SILENCE], _OWN_SILENCE_COST * own_silence)
        scores = -3 * np.log(1 + squares / np.float32(2 * frames.shape[1]))
        return np.concatenate([scores, scores.max(axis=1, keepdims=True)], axis=1)

    def _align(self, scores: Floats, words: Sequence[str]) -> tuple[Indices, Indices] | None:
        """Each frame's state, and its word's place in `words` or -1. None if there are too few frames."""
        states, starts = [SILENCE], []
        for word in words:
            starts.append(len(states))
            states += [*self._states.get(word, [len(self.means)] * 2 * FEWEST_STATES), SILENCE]
        chain, is_start = np.array(states, np.intp), np.zeros(len(states), np.bool_)
        is_start[starts] = True
        path = _best_path(scores, chain, is_start, False)
        if not len(path):
            return None
        return chain[path], np.where(chain == SILENCE, -1, np.cumsum(is_start) - 1)[path]


def template_frames(bands: Floats, speech: Mask) -> Floats:
    """From `coarse_bands`: few cepstra, which say more of the word than of the voice or the line."""
    frames = cepstra(np.log(np.exp(bands) + _NOISE_FLOOR), _CEPSTRA)
    return with_deltas(frames - _MEAN_SHARE * frames[speech].mean(axis=0))


def state_ranges(words: Sequence[str], lengths: Indices) -> dict[str, range]:
    ends = (1 + np.cumsum(lengths)).tolist()
    return {word: range(end - size, end) for word, size, end in zip(words, lengths.tolist(), ends, strict=True)}


@kernel
def _best_path(scores: Floats, states: Indices, is_start: Mask, any_order: bool) -> Indices:
    """Each frame's node; nothing if no path fits. Node 0 is silence, and a step stays, goes on or skips one node.

    With `any_order`, any word or silence may follow the end of any word.
    """
    nodes = len(states)
    may_end = np.append(is_start[1:], True)
    ends = np.flatnonzero(may_end) if any_order else np.array([nodes - 2, nodes - 1])
    origins = np.empty((len(scores), nodes), np.int32)
    totals, following = np.full(nodes, -np.inf, np.float32), np.empty(nodes, np.float32)
    totals[0] = 0
    for frame in range(len(scores)):
        best_end = ends[totals[ends].argmax()]
        for node in range(nodes):
            best, origin = totals[node], node
            if any_order and (is_start[node] or node == 0):
                entering = totals[best_end] - np.float32(_WORD_COST if node else 0)
                if entering > best:
                    best, origin = entering, best_end
            elif node:
                if totals[node - 1] > best:
                    best, origin = totals[node - 1], node - 1
                if node > 1 and states[node] != SILENCE and not is_start[node - 1]:
                    # Skipping into a word only leaves out the pause before it, which is free.
                    skipping = totals[node - 2] - np.float32(0 if is_start[node] else _SKIP_COST)
                    if skipping > best:
                        best, origin = skipping, node - 2
            following[node] = best + scores[frame, states[node]]
            origins[frame, node] = origin
        totals, following = following, totals

    node = ends[totals[ends].argmax()]
    path = np.empty(len(scores) if totals[node] > -np.inf else 0, np.intp)
    for frame in range(len(path) - 1, -1, -1):
        path[frame] = node
        node = origins[frame, node]
    return path
