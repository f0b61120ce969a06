"""Tells the caller from far talk, such as a television or the next desk, by frame levels.

Far talk is much fainter than the caller, and goes on before and after their answer.
"""

import numpy as np

from ivr.audio import Floats, Samples
from ivr.audio.frames import FRAME, NOTHING_DB, Mask
from ivr.audio.quality import widened

FAR_DB = 11.0
"""Sound that peaks this far under the caller may be somebody else's."""
CLEAR_DB = 6.0
"""A sound that peaks this far over known far talk is the caller's."""
UNDER_PEAK_DB = 30.0
"""Anything fainter beside the caller does no harm: breath, reverberation or somebody else."""

_QUIETEST_SPEECH_DB = -60.0
_OVER_NOISE_DB = 9.0
_RECENT_FRAMES = 75  # noise that has lasted this long is background, even if it began after the prompt
_PEAK_FRAMES = 3
_BESIDE_A_WORD = 10  # frames; faint sound this close to the caller's may be a consonant, or reverberation
_LEAST_TALK = 24  # frames
_WORD_EDGE = 2  # frames
_DUCKED = 0.25  # Any deeper, and words that lose a faint consonant are heard as other words.


def loud_frames(levels: Floats) -> Mask:
    """Those that stand out from steady noise."""
    sent = levels[levels > NOTHING_DB + 1]
    tenth = len(sent) // 10
    noise = max(np.partition(sent, tenth)[tenth], levels[-_RECENT_FRAMES:].min()) if len(sent) else NOTHING_DB
    return levels > max(_QUIETEST_SPEECH_DB, float(noise) + _OVER_NOISE_DB)


def peak_level(levels: Floats) -> float:
    """A click does not count."""
    return float(np.sort(levels)[-min(_PEAK_FRAMES, len(levels))])


def faint_sounds(levels: Floats, loud: Mask, peak: float, under: float = FAR_DB) -> Mask:
    """The loud frames that are no part of a sound which comes within `under` dB of the caller's `peak`."""
    return loud & (levels > peak - UNDER_PEAK_DB) & ~widened(loud & (levels > peak - under), _BESIDE_A_WORD)


def words_above(levels: Floats, talk: float, peak: float) -> Mask:
    """The frames of sounds that stand out from far talk, by the peak levels of that and of the caller."""
    clear = min(talk + CLEAR_DB, peak - CLEAR_DB)
    beside = widened(levels > clear, _BESIDE_A_WORD // 2)
    return widened(beside & (levels > clear - CLEAR_DB / 2), _WORD_EDGE)


def words_in_recording(levels: Floats) -> Mask | None:
    """The caller's frames, or None if there is no far talk. With no prompt to go by, it must surround them."""
    peak = peak_level(levels)
    talk = faint_sounds(levels, loud_frames(levels), peak)
    if np.count_nonzero(talk) < _LEAST_TALK:
        return None
    first, last = np.flatnonzero(levels > peak - FAR_DB)[[0, -1]]
    around = min(np.count_nonzero(talk[:first]), np.count_nonzero(talk[last:])) >= _PEAK_FRAMES
    return words_above(levels, peak_level(levels[talk]), peak) if around else None


def ducked(samples: Samples, words: Mask) -> Samples:
    """Turned down outside the frames of `words`."""
    gains = np.interp(np.arange(len(samples)), (np.arange(len(words)) + 0.5) * FRAME, np.where(words, 1, _DUCKED))
    return samples * gains.astype(np.float32)
