"""Recognising a copy of earlier audio whose speed, pitch or tempo has been changed, whole or spliced.

A speaker can repeat a word much as before, but not with the same small turns of pitch, and not word after word at one
and the same change of pitch and tempo. So each syllable of the answer is laid over the likest earlier ones at every
pitch and tempo, and the pair that suits all the syllables together is judged.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from ivr import shipped
from ivr.audio import Floats, Indices
from ivr.audio.compiled import kernel
from ivr.errors import InputError
from ivr.scoring.checks.contour import CLARITY, COLUMNS, MARGIN, PITCH, SLOPES, STEPS_AN_OCTAVE, Contour, FreshContour
from ivr.scoring.checks.overlaying import MOST_SHIFT, SHARES, SHIFTS, SYLLABLES, TEMPOS, TERMS, terms_at, try_all

WEIGHTS_FILE = "alteration.json"

_ROUGH_TEMPOS = (0.92, 1.0, 1.085)
_CANDIDATES = 4
_SYLLABLE_APART, _BEFORE, _AFTER = 20, 22, 20
_MOST_SYLLABLES = 24
_EDGE = 32
_UNUSUAL_COST = 2.0


class Weights(BaseModel, frozen=True):
    """From `benchmarks/altered_replays.py --fit`. They depend on no model."""

    terms: tuple[float, ...]
    signs: tuple[float, ...]

    @classmethod
    @cache
    def shipped(cls) -> Self:
        try:
            return cls.model_validate_json((shipped.MODELS / WEIGHTS_FILE).read_bytes())
        except (OSError, ValidationError) as error:
            raise InputError(f"{shipped.MODELS / WEIGHTS_FILE} cannot be read. Install Voicelatch again.") from error


@dataclass(frozen=True, eq=False)
class Overlay:
    """The best way to explain an answer as altered audio."""

    terms: Floats
    signs: Floats
    """The score of the terms, how close each comes to its most, the kind of change, and the answer's quality."""


class Contours:
    """All that one user was heard to say, end to end."""

    def __init__(self, contours: Sequence[Contour]) -> None:
        edge = np.zeros((_EDGE, COLUMNS), np.float32)
        edge[:, PITCH] = MARGIN
        self._frames = np.concatenate([edge, *(each.frames for each in contours), edge])
        slopes = _trusted(self._frames)
        self._rough = np.vstack([slopes.T, -0.35 * np.vecdot(slopes, slopes)])

    def likeness(self, answer: FreshContour) -> float:
        """Above 0 for a copy."""
        weights = Weights.shipped()
        overlay = self.overlay(answer, np.array(weights.terms, np.float32))
        return float(overlay.signs @ weights.signs) if overlay else -np.inf

    def overlay(self, answer: FreshContour, weights: Floats) -> Overlay | None:
        frames, salience = answer.frames, answer.salience
        syllables = _syllables(answer.loudness * (0.5 + frames[:, CLARITY]))
        if not len(syllables) or len(self._frames) == 2 * _EDGE:
            return None
        rough = np.column_stack([_trusted(frames), np.ones(len(frames), np.float32)])
        scores, places = np.zeros((2, len(syllables), len(TEMPOS), SHIFTS), np.float32)
        for index, (first, end) in enumerate(syllables):
            near = _candidates(rough[first:end:2] @ self._rough, end - first)
            try_all(frames[first:end], salience[first:end], self._frames, near, weights, scores[index], places[index])
        totals = scores.sum(axis=0)
        tempo, shift = np.unravel_index(np.argmax(totals - _UNUSUAL_COST * _unusual()), totals.shape)
        terms = np.zeros(TERMS, np.float32)
        for (first, end), score, place in zip(syllables, scores[:, tempo, shift], places[:, tempo, shift], strict=True):
            if score > 0:
                own = frames[first:end], salience[first:end]
                terms += terms_at(*own, self._frames, float(place), TEMPOS[tempo], int(shift) - MOST_SHIFT)
        if not terms[SYLLABLES]:
            return None
        shares = [terms[part] / (terms[most] + least) for part, most, least in SHARES]
        change = _unusual()[tempo, shift], abs(np.log(TEMPOS[tempo])), abs(shift - MOST_SHIFT) / MOST_SHIFT
        signs = 1, totals[tempo, shift], terms[SYLLABLES], len(syllables), *shares, *change
        return Overlay(terms, np.array([*signs, *_quality(frames, answer.loudness, salience)], np.float32))


def _trusted(frames: Floats) -> Floats:
    """The slopes, with less weight on falls, which a room smears."""
    slopes: Floats = np.maximum(frames[:, SLOPES:], np.float32(0.6) * frames[:, SLOPES:])
    return slopes


def _quality(frames: Floats, loudness: Floats, salience: Floats) -> tuple[np.float32, ...]:
    """The poorer the line, the less any answer is like another."""
    rises, falls = ((np.maximum(sign * frames[:, SLOPES:], 0) ** 2).sum() + 1 for sign in (1, -1))
    return salience[loudness >= loudness.max() / 2].max(axis=1).mean(), np.log(falls / rises), loudness.max()


@cache
def _unusual() -> Floats:
    """(tempos, shifts), from 0 to 2: how far from a change of only the pitch, only the tempo, or both alike."""
    tempo, pitch = np.log(TEMPOS)[:, None], np.arange(-MOST_SHIFT, MOST_SHIFT + 1) * np.log(2) / STEPS_AN_OCTAVE
    distance = np.minimum(np.minimum(abs(tempo), abs(tempo - pitch)) / 0.03, abs(pitch) / 0.006)
    return np.asarray(np.minimum(distance, 2), np.float32)


def _syllables(strength: Floats) -> Indices:
    """(syllables, 2) frames, around the strongest peaks that are far enough apart."""
    smooth = np.convolve(strength, np.ones(13))[6:-6]
    around, found = np.concatenate([[0], smooth, [0]]), list[int]()
    peaks = np.flatnonzero((smooth > around[:-2]) & (smooth >= around[2:]) & (smooth > 0.2 * smooth.max()))
    for peak in peaks[np.argsort(-smooth[peaks])].tolist():
        if len(found) < _MOST_SYLLABLES and all(abs(peak - other) >= _SYLLABLE_APART for other in found):
            found.append(peak)
    peaks = np.sort(np.array(found, np.int64))
    borders = np.concatenate([[0], (peaks[1:] + peaks[:-1]) // 2, [len(strength)]])
    return np.column_stack([np.maximum(peaks - _BEFORE, borders[:-1]), np.minimum(peaks + _AFTER, borders[1:])])


@kernel
def _candidates(likeness: Floats, length: int) -> NDArray[np.int64]:
    """Where the middle of a syllable fits best by its slopes alone. `likeness` has a row for every other frame."""
    count = likeness.shape[1] - 2 * _EDGE
    best = np.full(count, -np.inf, np.float32)
    for tempo in _ROUGH_TEMPOS:
        totals = np.zeros(count, np.float32)
        for row in range(len(likeness)):
            along = likeness[row, _EDGE + round((2 * row - length / 2) * tempo) :]
            for place in range(count):
                totals[place] += along[place]
        for place in range(count):
            best[place] = max(best[place], totals[place])
    places = np.empty(_CANDIDATES, np.int64)
    for index in range(_CANDIDATES):
        place = int(best.argmax())
        places[index] = place + _EDGE
        best[max(place - 5, 0) : place + 6] = -np.inf
    return places
