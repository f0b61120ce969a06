"""Lays a syllable over an earlier one, at a tempo and a shift of pitch, and sums up how alike the two are."""

import numpy as np

from ivr.audio import Floats, Indices
from ivr.audio.compiled import kernel
from ivr.scoring.checks.contour import CLARITY, COLUMNS, PITCH, SLOPES, STEPS_AN_OCTAVE

# What is summed over the frames of a syllable and of the earlier one under it.
_RISES, _FALLS, _OPPOSED, _ANY_RISES, _ANY_FALLS, _TOGETHER, _ANY_TOGETHER = range(7)
_BOTH_CLEAR, _CLEAR, _WAS_CLEAR, _SAME_GLIDE, _ANY_GLIDE = range(7, 12)
_BEST_FIT, _BEST_FIT_MOVING, _FIT, _FIT_MOVING, _SAME_PITCH, _NEAR_PITCH, SYLLABLES = range(12, 19)
TERMS = 19
SHARES = (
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

TEMPOS = np.exp(np.linspace(-0.125, 0.125, 11))
MOST_SHIFT = 33
SHIFTS = 2 * MOST_SHIFT + 1
_DISTANCES = np.arange(-STEPS_AN_OCTAVE, STEPS_AN_OCTAVE + 1, dtype=np.float32)
_SAME, _NEAR = (1 / (1 + (_DISTANCES / np.float32(steps)) ** 2) for steps in (1.5, 4))
_PADDED_SHIFTS = 72
"""A whole number of the processor's vectors. The margin of the pitch scale has room for the extra ones."""
# What `_lay` notes of each frame, for the terms that depend on the shift of pitch.
_ON_SCALE, _ON_GAP, _HOW_CLEAR, _HOW_MOVING, _HOW_BOTH = range(5)


@kernel
def try_all(
    frames: Floats, salience: Floats, heard: Floats, near: Indices, weights: Floats, scores: Floats, places: Floats
) -> None:
    """Fills in, for each tempo and shift of pitch, the best score above 0 and where it was."""
    terms, by_shift = np.empty(TERMS, np.float32), np.empty(_PADDED_SHIFTS, np.float32)
    slopes, notes = _workspace(frames)
    closeness = np.empty(len(_DISTANCES), np.float32)
    for at in range(len(closeness)):
        closeness[at] = weights[_SAME_PITCH] * _SAME[at] + weights[_NEAR_PITCH] * _NEAR[at]
    for candidate in near:
        for place in range(candidate - 2, candidate + 2):
            for tempo in range(len(TEMPOS)):
                _lay(frames, salience, heard, float(place), TEMPOS[tempo], slopes, notes, terms)
                common = np.float32(0)
                for term in range(TERMS):
                    common += terms[term] * weights[term]
                by_shift[:] = common
                for at in range(len(frames)):
                    if notes[at, _HOW_CLEAR]:
                        fit = weights[_FIT] * notes[at, _HOW_CLEAR] + weights[_FIT_MOVING] * notes[at, _HOW_MOVING]
                        both = notes[at, _HOW_BOTH]
                        # Unsigned, since numba would otherwise test every index for counting from the end.
                        pitch, gap = np.uintp(notes[at, _ON_SCALE]), np.uintp(notes[at, _ON_GAP])
                        for shift in range(_PADDED_SHIFTS):
                            step = np.uintp(shift) - np.uintp(MOST_SHIFT)
                            by_shift[shift] += fit * salience[at, pitch + step] + both * closeness[gap + step]
                for shift in range(SHIFTS):
                    if by_shift[shift] > scores[tempo, shift]:
                        scores[tempo, shift], places[tempo, shift] = by_shift[shift], place


@kernel
def terms_at(frames: Floats, salience: Floats, heard: Floats, middle: float, tempo: float, shift: int) -> Floats:
    terms = np.empty(TERMS, np.float32)
    slopes, notes = _workspace(frames)
    _lay(frames, salience, heard, middle, tempo, slopes, notes, terms)
    for at in range(len(frames)):
        fit, gap = salience[at, int(notes[at, _ON_SCALE]) + shift], int(notes[at, _ON_GAP]) + shift
        terms[_FIT] += notes[at, _HOW_CLEAR] * fit
        terms[_FIT_MOVING] += notes[at, _HOW_MOVING] * fit
        terms[_SAME_PITCH] += notes[at, _HOW_BOTH] * _SAME[gap]
        terms[_NEAR_PITCH] += notes[at, _HOW_BOTH] * _NEAR[gap]
    return terms


@kernel
def _lay(
    frames: Floats,
    salience: Floats,
    heard: Floats,
    middle: float,
    tempo: float,
    slopes: Floats,
    notes: Floats,
    terms: Floats,
) -> None:
    """Sets the terms that do not depend on the shift of pitch, and the notes for the others."""
    zero, one, octave = np.float32(0), np.float32(1), np.float32(STEPS_AN_OCTAVE)
    gaps, clear = (zero, zero, zero), (zero, zero, zero)
    together = any_together = all_both = all_clear = all_was_clear = same_glide = any_glide = best = best_moving = zero
    for at in range(len(frames)):
        exact = middle + (at - len(frames) / 2) * tempo
        before = np.uintp(exact)
        after, part = before + np.uintp(1), np.float32(exact - before)
        nearest = after if part > 0.5 else before
        mine = theirs = zero
        for band in range(SLOPES, COLUMNS):
            old = heard[before, band] + part * (heard[after, band] - heard[before, band])
            slopes[1, at, band - SLOPES], mine, theirs = old, mine + frames[at, band], theirs + old
        together, any_together = together + mine * theirs, any_together + mine * mine + theirs * theirs

        step = heard[after, PITCH] - heard[before, PITCH]
        pitch = heard[before, PITCH] + part * step if abs(step) < STEPS_AN_OCTAVE / 10 else heard[nearest, PITCH]
        gap = frames[at, PITCH] - pitch
        gap -= octave * np.rint(gap / octave)  # A pitch is often found an octave out.
        was_clear = heard[nearest, CLARITY]
        both_clear = frames[at, CLARITY] * was_clear
        glide, glide_clear = (gap - gaps[0]) / np.float32(1.5), min(both_clear, clear[0])
        gaps, clear = (gaps[1], gaps[2], gap), (clear[1], clear[2], both_clear)
        change = heard[nearest + np.uintp(1), PITCH] - heard[nearest - np.uintp(1), PITCH]
        moving, best_fit = was_clear * min(abs(change) / np.float32(4), one), salience[at, np.uintp(frames[at, PITCH])]
        all_both, all_clear = all_both + both_clear, all_clear + frames[at, CLARITY]
        all_was_clear += was_clear
        same_glide, any_glide = same_glide + glide_clear / (one + glide * glide), any_glide + glide_clear
        best, best_moving = best + was_clear * best_fit, best_moving + moving * best_fit
        notes[at, _ON_SCALE], notes[at, _ON_GAP] = np.floor(pitch + np.float32(0.5)), octave - np.rint(gap)
        notes[at, _HOW_CLEAR], notes[at, _HOW_MOVING], notes[at, _HOW_BOTH] = was_clear, moving, both_clear
    terms[:] = 0
    terms[_TOGETHER], terms[_ANY_TOGETHER] = together / (COLUMNS - SLOPES), any_together / (COLUMNS - SLOPES)
    terms[_BOTH_CLEAR], terms[_CLEAR], terms[_WAS_CLEAR] = all_both, all_clear, all_was_clear
    terms[_SAME_GLIDE], terms[_ANY_GLIDE], terms[SYLLABLES] = same_glide, any_glide, 1
    terms[_BEST_FIT], terms[_BEST_FIT_MOVING] = best, best_moving
    _compare_slopes(slopes[0].ravel(), slopes[1].ravel(), terms)


@kernel
def _compare_slopes(new: Floats, old: Floats, terms: Floats) -> None:
    zero = rises = falls = opposed = any_rises = any_falls = np.float32(0)
    for at in range(len(new)):
        new_rise, old_rise = max(new[at], zero), max(old[at], zero)
        new_fall, old_fall = new[at] - new_rise, old[at] - old_rise
        rises, falls = rises + new_rise * old_rise, falls + new_fall * old_fall
        opposed += new_rise * old_fall + new_fall * old_rise
        any_rises += new_rise * new_rise + old_rise * old_rise
        any_falls += new_fall * new_fall + old_fall * old_fall
    terms[_RISES], terms[_FALLS], terms[_OPPOSED] = rises, falls, opposed
    terms[_ANY_RISES], terms[_ANY_FALLS] = any_rises, any_falls


@kernel
def _workspace(frames: Floats) -> tuple[Floats, Floats]:
    """For `_lay`: the syllable's slopes with room for those under them, and room for the notes."""
    slopes = np.empty((2, len(frames), COLUMNS - SLOPES), np.float32)
    for at in range(len(frames)):
        for band in range(SLOPES, COLUMNS):
            slopes[0, at, band - SLOPES] = frames[at, band]
    return slopes, np.empty((len(frames), _HOW_BOTH + 1), np.float32)
