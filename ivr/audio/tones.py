"""Finds beeps, key tones and call-progress tones: one or two sine waves that hold their frequency.

A high voice can put a vowel into two harmonics too. But it swells into them, they are low, and their pitch wanders.
"""

import numpy as np

from ivr.audio import Floats
from ivr.audio.frames import HERTZ, Mask, Spectra, stretches

_AUDIBLE = 1e-7  # as a frame's power: -70 dBFS
_PURE, _VERY_PURE = 0.9, 0.965  # the share of a frame's power in its two highest peaks
_SECOND_PEAK = 0.1  # of the first: key tones differ by up to 8 dB
_LOWEST_HZ, _ABOVE_VOWELS_HZ = 350, 950
_BESIDE = 0.03  # of the tone's power: what is left two frames from it
_STEADY_POWER = 1.4  # the loudest frame over the faintest
_EXACT, _CLOSE = 0.003, 0.02  # the error in foretelling a frame from the two before it
_STILL_RINGING = 0.6  # the share of a frame's power at the tone's frequencies

_BINS = np.arange(len(HERTZ))
_APART = np.abs(_BINS - _BINS[:, None])
_PEAK = (_APART <= 1).astype(np.float32)  # A sine wave fills three bins.
_ELSEWHERE = (_APART > 2).astype(np.float32)


def tone_frames(spectra: Spectra) -> Mask:
    """The frames that hold a tone, with those in which it begins and dies away."""
    tones = np.zeros(len(spectra), np.bool_)
    power = spectra.real**2 + spectra.imag**2
    total, peaks, frames = power.sum(axis=1) + _AUDIBLE, power @ _PEAK, np.arange(len(power))
    first = peaks.argmax(axis=1)
    others = peaks * _ELSEWHERE[first]
    second = others.argmax(axis=1)
    purity = (peaks[frames, first] + others[frames, second]) / total
    if np.count_nonzero(purity > _PURE) < 2:
        return tones
    second = np.where(others[frames, second] > _SECOND_PEAK * peaks[frames, first], second, first)
    low, high = np.minimum(first, second), np.maximum(first, second)
    pure = (purity > _PURE) & (HERTZ[high] >= _LOWEST_HZ)
    held = pure[1:] & pure[:-1] & (np.abs(np.diff(low)) <= 1) & (np.abs(np.diff(high)) <= 1)

    for start, last in zip(*stretches(held), strict=True):
        run, middle = slice(start, last + 1), (start + last) // 2
        is_high = HERTZ[high[middle]] >= _ABOVE_VOWELS_HZ
        if tones[run].all() or (last - start < 2 and not is_high):
            continue
        bins = np.minimum(_APART[low[middle]], _APART[high[middle]]) <= 2
        own = power @ bins.astype(np.float32)
        error = _prediction_error(spectra[run, bins], own[run])
        # A codec, a room or noise leaves a tone less than exact, and then it needs more to tell it from a vowel.
        faint = _BESIDE * own[run].max()
        if is_high:
            likely = (start < 2 or own[start - 2] < faint) and np.sort(purity[run])[-2] > _VERY_PURE
        else:
            alone = start >= 2 and total[start - 2] < faint and total[last + 2 : last + 5].min(initial=np.inf) < faint
            steady = own[start + 1 : last].max() < _STEADY_POWER * own[start + 1 : last].min()
            likely = alone and steady and error < _CLOSE and low[middle] == high[middle] and last - start >= 4
        if likely or error < _EXACT:
            ringing = (own > _STILL_RINGING * total) & (own < _STEADY_POWER * own[run].max())
            ringing[run] = True
            starts, ends = stretches(ringing)
            which = np.searchsorted(ends, start, "right")
            tones[max(starts[which] - 1, 0) : ends[which] + 1] = True
    return tones


def _prediction_error(spectra: Spectra, power: Floats) -> float:
    """Of the best three frames running, over their power. A sine wave's phase turns by as much in every frame."""
    if len(spectra) < 3:
        return np.inf
    size = np.abs(spectra) + np.float32(1e-10)
    turn = spectra[1:-1] * spectra[:-2].conj() / (size[1:-1] * size[:-2])
    error = np.abs(spectra[2:] - spectra[1:-1] * turn) ** 2 + (size[1:-1] - size[:-2]) ** 2
    return float((error.sum(axis=1) / power[1:-1]).min())
