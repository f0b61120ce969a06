"""Where the speech in a recording is, and how good it is, from its spectra alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ivr.audio import Floats, Samples
from ivr.audio.compiled import kernel
from ivr.audio.features import filter_bank

_SILENT_POWER = 1e-12
"""Added to every band, so that digital silence has a finite level."""
_QUIETEST_PEAK = 3e-4
"""Of full scale: about the first step of A-law."""
_STEADY_SNR = 3.5
"""Steady noise alone measures up to this many dB."""
_TONE_SHARE = 0.97
_TONE_BINS = 8
"""Two sine waves, as in a key or dial tone, fill no more bins than this."""


@dataclass(frozen=True)
class Quality:
    speech: NDArray[np.bool_]
    """For each frame. Never all false: without speech it marks the loudest frames."""
    snr: float
    """In dB: the loud frames over the noise floor."""
    clipped: float
    """The share of the speech's samples that sit at the recording's peak."""
    has_speech: bool


def measure(samples: Samples, spectra: Floats) -> Quality:
    bands = _smoothed(spectra @ filter_bank(12, 150, 3600)) + np.float32(_SILENT_POWER)
    # Each band has its own quiet moments, so a word that was cut out with no pause around it still shows a floor.
    quiet = len(bands) // 8
    floor = np.partition(bands, quiet, axis=0)[quiet]
    floor = np.maximum(floor, bands.max() * np.float32(1e-5))
    # Against the floor band by band, so that a rumble does not hide the consonants above it.
    rise = 10 * np.log10((bands / floor).mean(axis=1))
    loudness = 10 * np.log10(bands.sum(axis=1))
    top = len(bands) - 1 - min(len(bands) // 10, 10)
    peak_rise, peak_loudness = np.partition(rise, top)[top], np.partition(loudness, top)[top]
    speech = (rise >= min(max(0.3 * peak_rise, 3), peak_rise)) & (loudness >= peak_loudness - 30)
    speech[loudness.argmax()] = True

    magnitudes = np.abs(samples)
    peak = float(magnitudes.max(initial=0))
    at_peak = np.count_nonzero(magnitudes >= 0.99 * peak) / max(len(samples) * float(speech.mean()), 1)
    return Quality(
        speech=speech,
        snr=float(peak_loudness - 10 * np.log10(floor.sum())),
        clipped=float(at_peak),
        has_speech=bool(peak > _QUIETEST_PEAK and peak_rise > _STEADY_SNR and not _is_tonal(spectra[speech])),
    )


@kernel
def widened(speech: NDArray[np.bool_], frames: int) -> NDArray[np.bool_]:
    """The mask with `frames` more on each side of every stretch."""
    wider, reached = np.zeros(len(speech), np.bool_), 0
    for frame in range(len(speech)):
        if speech[frame]:
            wider[max(frame - frames, reached) : frame + frames + 1] = True
            reached = frame + frames + 1
    return wider


def _smoothed(bands: Floats) -> Floats:
    padded = np.concatenate([bands[:1], bands, bands[-1:]])
    return np.asarray((padded[:-2] + padded[1:-1] + padded[2:]) / 3, np.float32)


def _is_tonal(spectra: Floats) -> bool:
    ordered = np.sort(spectra[::3], axis=1)
    pure = ordered[:, -_TONE_BINS:].sum(axis=1) > _TONE_SHARE * ordered.sum(axis=1)
    # A high voice can put a vowel into two harmonics, but it leaves a floor; a tone's only other power is leakage.
    return bool(pure.mean() > 0.7 and np.median(ordered[:, -2 * _TONE_BINS] / ordered[:, -1].clip(1e-20)) < 3e-4)
