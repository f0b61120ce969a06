"""The course of a recording's pitch and loudness, which survives a change of speed, pitch or tempo."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ivr.audio import RATE, Floats, Samples
from ivr.audio.features import filter_bank, power_spectra, slopes

# Stored contours depend on all of these: a change needs a new format number in `fingerprint.py`.
PITCH, CLARITY, SLOPES, COLUMNS = 0, 1, 2, 14
STEPS_AN_OCTAVE = 174
MARGIN = 40
"""Steps at each end of the scale that no pitch takes, so that any pitch can be shifted."""
_LOWEST_HZ, _STEPS = 55, 560
_WINDOW, _POINTS, _BINS = 400, 512, 160
_ENVELOPE_BINS = 25
_ECHO, _ECHO_FRAMES = 0.5, 6
_LEVELS = 10
_TINY = 1e-20


@dataclass(frozen=True, eq=False)
class Contour:
    """What is stored: a row every 10 ms. It has no loudness or spectral envelope, only how they change."""

    rows: NDArray[np.int16]
    """The pitch in steps, how clear it is, and how steeply the level of each of twelve bands rises or falls."""

    @property
    def frames(self) -> Floats:
        frames = self.rows.astype(np.float32, order="C")
        frames[:, CLARITY:] /= _LEVELS
        return frames

    def to_bytes(self) -> bytes:
        """Low bytes first and high bytes last, which compresses to half."""
        return (self.rows.T + _LEVELS).astype("<i2").ravel().view(np.uint8).reshape(-1, 2).T.tobytes()

    @staticmethod
    def from_bytes(data: bytes) -> Contour:
        low, high = np.frombuffer(data, np.uint8).astype(np.int16).reshape(2, COLUMNS, -1)
        return Contour((low + 256 * high - _LEVELS).T)


NO_CONTOUR = Contour(np.zeros((0, COLUMNS), np.int16))


@dataclass(frozen=True, eq=False)
class FreshContour(Contour):
    """Of audio that is at hand."""

    loudness: Floats
    """Above the noise."""
    salience: Floats
    """(frames, steps): how well each pitch fits. Through a room the true one often fits well without being best."""


def contour(samples: Samples) -> FreshContour:
    power = power_spectra(samples, _WINDOW, points=_POINTS)
    bands = power @ filter_bank(COLUMNS - SLOPES, 200, 3500, 700, _POINTS)
    ranked = np.sort(bands, axis=0)
    floor = 3 * ranked[len(bands) // 5] + 0.01 * ranked[-1 - len(bands) // 20] + (1e-4 * bands.max() + _TINY)
    levels = np.log1p(bands / floor)
    loudness = levels[:, :8].mean(axis=1)
    loudness -= loudness.min()

    heard = np.flatnonzero(loudness >= 0.15 * loudness.max())
    kept = slice(max(heard[0] - 6, 0), heard[-1] + 7)
    salience = _flattened(power[:, :_BINS])[kept] @ _combs()
    pitch = salience[:, MARGIN:-MARGIN].argmax(axis=1) + MARGIN
    clarity = ((salience[np.arange(len(pitch)), pitch] - 0.06) / 0.2).clip(0, 1)
    rows = np.column_stack([pitch, _LEVELS * clarity, _LEVELS * np.tanh(slopes(levels, 0.4, 0.4)[kept])])
    return FreshContour(np.rint(rows).astype(np.int16), loudness[kept], salience)


def _flattened(power: Floats) -> Floats:
    """The spectrum without its envelope. Weaker where noise rules a bin, or where it may hold only a room's echo."""
    envelope = power @ _smoothing()
    floor = envelope + 6 * np.partition(power[::2], len(power) // 10, axis=0)[len(power) // 10]
    floor[_ECHO_FRAMES:] += _ECHO * envelope[:-_ECHO_FRAMES]
    floor += 1e-4 * envelope.max() + _TINY
    flat: Floats = np.sqrt(np.divide(power, floor, out=floor), out=floor)
    return flat


@cache
def _smoothing() -> Floats:
    near = np.abs(np.subtract.outer(np.arange(_BINS), np.arange(_BINS))) <= _ENVELOPE_BINS // 2
    return np.asarray(near / near.sum(axis=0), np.float32)


@cache
def _combs() -> Floats:
    """(bins, steps): each answers to one pitch's harmonics, and not to what is smooth in a spectrum."""
    hertz = np.arange(_BINS) * RATE / _POINTS
    weights = np.interp(hertz, [120, 250, 1200, 2500], [0, 1, 1, 0.3])
    pitches = _LOWEST_HZ * 2 ** (np.arange(_STEPS) / STEPS_AN_OCTAVE)
    combs = (weights / weights.sum())[:, None] * np.cos(2 * np.pi * hertz[:, None] / pitches)
    return np.asarray(combs - _smoothing() @ combs, np.float32)
