"""Finds beeps, key tones and call-progress tones: one or two sine waves that hold their frequency.

A high voice can put a vowel into two harmonics too. But it swells into them, they are low, and their pitch wanders.
"""

import numpy as np

from ivr.audio import Floats, Indices
from ivr.audio.compiled import kernel
from ivr.audio.features import power_of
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
_APART_PEAKS = 2  # bins; a sine wave fills three


def tone_frames(spectra: Spectra) -> Mask:
    """The frames that hold a tone, with those in which it begins and dies away."""
    tones = np.zeros(len(spectra), np.bool_)
    power = power_of(spectra)
    total, purity, low, high, held = _peaks(power)
    if not held.any():
        return tones
    for start, last in zip(*stretches(held), strict=True):
        run, middle = slice(start, last + 1), (start + last) // 2
        is_high = HERTZ[high[middle]] >= _ABOVE_VOWELS_HZ
        if tones[run].all() or (last - start < 2 and not is_high):
            continue
        bins = np.minimum(_APART[low[middle]], _APART[high[middle]]) <= _APART_PEAKS
        own = power @ bins.astype(np.float32)
        error = _prediction_error(spectra[run], bins, own[run])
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


@kernel
def _peaks(power: Floats) -> tuple[Floats, Floats, Indices, Indices, Mask]:
    """For each frame: its power, the share of that in its two highest peaks, and the bins of the lower and the higher.

    Last comes whether it and the next frame are both pure, with the same peaks.
    """
    count, bins = power.shape
    total, purity, peaks = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(bins, np.float32)
    low, high, held = np.empty(count, np.intp), np.empty(count, np.intp), np.zeros(count, np.bool_)
    was_pure = False
    for frame in range(count):
        own = power[frame]
        peaks[0], peaks[-1] = own[0] + own[1], own[-2] + own[-1]
        for at in range(1, bins - 1):
            peaks[at] = own[at - 1] + own[at] + own[at + 1]
        first = int(peaks.argmax())
        highest = peaks[first]
        peaks[max(first - _APART_PEAKS, 0) : first + _APART_PEAKS + 1] = 0
        second = int(peaks.argmax())
        total[frame] = own.sum() + _AUDIBLE
        purity[frame] = (highest + peaks[second]) / total[frame]
        second = second if peaks[second] > _SECOND_PEAK * highest else first
        low[frame], high[frame] = min(first, second), max(first, second)
        pure = purity[frame] > _PURE and HERTZ[high[frame]] >= _LOWEST_HZ
        if pure and was_pure:
            held[frame - 1] = abs(low[frame] - low[frame - 1]) <= 1 and abs(high[frame] - high[frame - 1]) <= 1
        was_pure = pure
    return total, purity, low, high, held


@kernel
def _prediction_error(spectra: Spectra, bins: Mask, power: Floats) -> float:
    """Of the best three frames running, over their power. A sine wave's phase turns by as much in every frame."""
    least = np.inf
    for frame in range(1, len(spectra) - 1):
        error = 0.0
        for at in range(len(bins)):
            if bins[at]:
                before, now = spectra[frame - 1, at], spectra[frame, at]
                turn = now * before.conjugate() * (1 / ((abs(now) + 1e-10) * (abs(before) + 1e-10)))
                error += abs(spectra[frame + 1, at] - now * turn) ** 2 + (abs(now) - abs(before)) ** 2
        least = min(least, error / power[frame])
    return least
