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

WEIGHTS_FILE = "alteration.json"

# What is summed over the frames of a syllable and of the earlier one under it.
_RISES, _FALLS, _OPPOSED, _ANY_RISES, _ANY_FALLS, _TOGETHER, _ANY_TOGETHER = range(7)
_BOTH_CLEAR, _CLEAR, _WAS_CLEAR, _SAME_GLIDE, _ANY_GLIDE = range(7, 12)
_BEST_FIT, _BEST_FIT_MOVING, _FIT, _FIT_MOVING, _SAME_PITCH, _NEAR_PITCH, _SYLLABLES = range(12, 19)
TERMS = 19
_SHARES = (
    (_RISES, _ANY_RISES, 20),
    (_FALLS, _ANY_FALLS, 20),
    (_TOGETHER, _ANY_TOGETHER, 20),
    (_SAME_GLIDE, _ANY_GLIDE, 3),
    (_FIT, _BEST_FIT, 1),
    (_FIT_MOVING, _BEST_FIT_MOVING, 1),
    (_SAME_PITCH, _BOTH_CLEAR, 3),
    (_NEAR_PITCH, _BOTH_CLEAR, 3),
)
"""A sum, the most that it could be, and what is added to that so that a few frames count for little."""

_TEMPOS = np.exp(np.linspace(-0.125, 0.125, 11))
_ROUGH_TEMPOS = (0.92, 1.0, 1.085)
_MOST_SHIFT = 33
_SHIFTS = 2 * _MOST_SHIFT + 1
_CANDIDATES = 4
_SYLLABLE_APART, _BEFORE, _AFTER = 20, 22, 20
_MOST_SYLLABLES = 24
_EDGE = 32
_UNUSUAL_COST = 2.0


class Weights(BaseModel, frozen=True):
    """From `benchmarks/altered_replays.py --fit`, then `benchmarks/replay.py --fit`. They depend on no model."""

    terms: tuple[float, ...]
    signs: tuple[float, ...]
    in_doubt: tuple[float, ...]
    """For an unaltered copy that its phases alone do not give away."""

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
    pitch_agreement: float
    pitch_shift: float

    @property
    def likeness(self) -> float:
        """Above 0 for a copy."""
        return float(self.signs @ Weights.shipped().signs)


class Contours:
    """All that one user was heard to say, end to end."""

    def __init__(self, contours: Sequence[Contour]) -> None:
        edge = np.zeros((_EDGE, COLUMNS), np.float32)
        edge[:, PITCH] = MARGIN
        self._frames = np.concatenate([edge, *(each.frames for each in contours), edge])
        slopes = _trusted(self._frames)
        self._rough = np.vstack([slopes.T, -0.35 * np.vecdot(slopes, slopes)])
        self._latest: tuple[FreshContour, Overlay | None] | None = None

    def best_overlay(self, answer: FreshContour) -> Overlay | None:
        """Two checks may ask about the same answer, and the search is made once."""
        latest = self._latest
        if latest is None or latest[0] is not answer:
            latest = self._latest = answer, self.overlay(answer, np.array(Weights.shipped().terms, np.float32))
        return latest[1]

    def overlay(self, answer: FreshContour, weights: Floats) -> Overlay | None:
        frames, salience = answer.frames, answer.salience
        syllables = _syllables(answer.loudness * (0.5 + frames[:, CLARITY]))
        if not len(syllables) or len(self._frames) == 2 * _EDGE:
            return None
        rough = np.column_stack([_trusted(frames), np.ones(len(frames), np.float32)])
        scores, places = np.zeros((2, len(syllables), len(_TEMPOS), _SHIFTS), np.float32)
        for index, (first, end) in enumerate(syllables):
            near = _candidates(rough[first:end:2] @ self._rough, end - first)
            _try_all(frames[first:end], salience[first:end], self._frames, near, weights, scores[index], places[index])
        totals = scores.sum(axis=0)
        tempo, shift = np.unravel_index(np.argmax(totals - _UNUSUAL_COST * _unusual()), totals.shape)
        terms = np.zeros(TERMS, np.float32)
        for (first, end), score, place in zip(syllables, scores[:, tempo, shift], places[:, tempo, shift], strict=True):
            if score > 0:
                laid = frames[first:end], salience[first:end], self._frames, float(place), _TEMPOS[tempo]
                _lay(*laid, int(shift) - _MOST_SHIFT, weights, terms, np.zeros(0, np.float32))
        if not terms[_SYLLABLES]:
            return None
        shares = [terms[part] / (terms[most] + least) for part, most, least in _SHARES]
        change = _unusual()[tempo, shift], abs(np.log(_TEMPOS[tempo])), abs(shift - _MOST_SHIFT) / _MOST_SHIFT
        signs = 1, totals[tempo, shift], terms[_SYLLABLES], len(syllables), *shares, *change
        quality = _quality(frames, answer.loudness, salience)
        return Overlay(terms, np.array([*signs, *quality], np.float32), float(shares[-1]), float(change[-1]))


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
    tempo, pitch = np.log(_TEMPOS)[:, None], np.arange(-_MOST_SHIFT, _MOST_SHIFT + 1) * np.log(2) / STEPS_AN_OCTAVE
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


@kernel
def _try_all(
    frames: Floats, salience: Floats, heard: Floats, near: Indices, weights: Floats, scores: Floats, places: Floats
) -> None:
    """Fills in, for each tempo and shift of pitch, the best score above 0 and where it was."""
    terms, by_shift = np.empty(TERMS, np.float32), np.empty(_SHIFTS, np.float32)
    for candidate in near:
        for place in range(candidate - 2, candidate + 2):
            for tempo in range(len(_TEMPOS)):
                terms[:], by_shift[:] = 0, 0
                _lay(frames, salience, heard, float(place), _TEMPOS[tempo], 0, weights, terms, by_shift)
                common = np.float32(0)
                for term in range(TERMS):
                    common += terms[term] * weights[term]
                for shift in range(_SHIFTS):
                    if common + by_shift[shift] > scores[tempo, shift]:
                        scores[tempo, shift], places[tempo, shift] = common + by_shift[shift], place


_DISTANCES = np.arange(-STEPS_AN_OCTAVE, STEPS_AN_OCTAVE + 1, dtype=np.float32)
_SAME, _NEAR = (1 / (1 + (_DISTANCES / np.float32(steps)) ** 2) for steps in (1.5, 4))


@kernel
def _lay(
    frames: Floats,
    salience: Floats,
    heard: Floats,
    middle: float,
    tempo: float,
    shift: int,
    weights: Floats,
    terms: Floats,
    by_shift: Floats,
) -> None:
    """Adds to `terms`. Those that depend on the shift go to `by_shift` instead, weighted, unless it is empty."""
    zero, bands = np.float32(0), COLUMNS - SLOPES
    gaps, clear = (0.0, 0.0, 0.0), (zero, zero, zero)
    terms[_SYLLABLES] += 1
    for at in range(len(frames)):
        exact = middle + (at - len(frames) / 2) * tempo
        before = int(exact)
        part = np.float32(exact - before)
        nearest = before + (part > 0.5)
        mine = theirs = rises = falls = opposed = any_rises = any_falls = zero
        for band in range(SLOPES, COLUMNS):
            new, old = frames[at, band], heard[before, band] + part * (heard[before + 1, band] - heard[before, band])
            new_rise, old_rise = max(new, zero), max(old, zero)
            new_fall, old_fall = new - new_rise, old - old_rise
            mine, theirs = mine + new, theirs + old
            rises, falls = rises + new_rise * old_rise, falls + new_fall * old_fall
            opposed += new_rise * old_fall + new_fall * old_rise
            any_rises += new_rise * new_rise + old_rise * old_rise
            any_falls += new_fall * new_fall + old_fall * old_fall
        terms[_RISES] += rises
        terms[_FALLS] += falls
        terms[_OPPOSED] += opposed
        terms[_ANY_RISES] += any_rises
        terms[_ANY_FALLS] += any_falls
        terms[_TOGETHER] += mine * theirs / bands
        terms[_ANY_TOGETHER] += (mine * mine + theirs * theirs) / bands

        step = heard[before + 1, PITCH] - heard[before, PITCH]
        pitch = heard[before, PITCH] + part * step if abs(step) < STEPS_AN_OCTAVE / 10 else heard[nearest, PITCH]
        gap = float(frames[at, PITCH] - pitch)
        gap -= STEPS_AN_OCTAVE * np.rint(gap / STEPS_AN_OCTAVE)  # A pitch is often found an octave out.
        was_clear = heard[nearest, CLARITY]
        both_clear = frames[at, CLARITY] * was_clear
        glide, glide_clear = gap - gaps[0], min(both_clear, clear[0])
        gaps, clear = (gaps[1], gaps[2], gap), (clear[1], clear[2], both_clear)
        moving = was_clear * min(abs(heard[nearest + 1, PITCH] - heard[nearest - 1, PITCH]) / np.float32(4), 1)
        best_fit = salience[at, int(frames[at, PITCH])]
        terms[_BOTH_CLEAR] += both_clear
        terms[_CLEAR] += frames[at, CLARITY]
        terms[_WAS_CLEAR] += was_clear
        terms[_SAME_GLIDE] += glide_clear / (1 + (glide / 1.5) ** 2)
        terms[_ANY_GLIDE] += glide_clear
        terms[_BEST_FIT] += was_clear * best_fit
        terms[_BEST_FIT_MOVING] += moving * best_fit

        on_scale, on_gap = int(pitch + 0.5), STEPS_AN_OCTAVE - int(np.rint(gap))
        if not len(by_shift):
            terms[_FIT] += was_clear * salience[at, on_scale + shift]
            terms[_FIT_MOVING] += moving * salience[at, on_scale + shift]
            terms[_SAME_PITCH] += both_clear * _SAME[on_gap + shift]
            terms[_NEAR_PITCH] += both_clear * _NEAR[on_gap + shift]
        elif was_clear:
            fits = salience[at, on_scale - _MOST_SHIFT :]
            same, near = _SAME[on_gap - _MOST_SHIFT :], _NEAR[on_gap - _MOST_SHIFT :]
            of_fit = np.float32(weights[_FIT] * was_clear + weights[_FIT_MOVING] * moving)
            of_same, of_near = weights[_SAME_PITCH] * both_clear, weights[_NEAR_PITCH] * both_clear
            for each in range(_SHIFTS):
                by_shift[each] += of_fit * fits[each] + of_same * same[each] + of_near * near[each]
