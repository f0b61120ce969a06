"""Short-time spectra, filter banks and cepstra, at 100 frames a second."""

from functools import cache

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from ivr.audio import RATE, Floats, Samples
from ivr.audio.compiled import kernel

HOP = 80
WINDOW = 256
FRAME_RATE = RATE // HOP
FINE_BANDS = 64
"""Narrow enough to resolve a man's harmonics, which survive a change of handset."""
FINE_SCALE = (60, 3900, 1400)
"""Low, high and knee, in Hz."""
COARSE_BANDS = 28

_PRE_EMPHASIS = 0.9
_DYNAMIC_RANGE = 1e-4
"""Bands are floored this far under the speech's mean, so that digital silence looks like a quiet line."""
_TINY_POWER = 1e-12
"""Keeps the level of all-zero audio, which everything is divided by, above zero."""


def power_spectra(samples: Samples, window: int = WINDOW, points: int = WINDOW) -> Floats:
    """(frames, bins), pre-emphasised. Frame `i` is centred on sample `(i + 0.5) * HOP`; there is at least one."""
    padded = np.zeros(max(len(samples) // HOP, 1) * HOP + window, np.float32)
    lead = (window - HOP) // 2
    padded[lead : lead + len(samples)] = samples
    padded[lead + 1 : lead + len(samples)] -= np.float32(_PRE_EMPHASIS) * samples[:-1]
    padded[lead] = 0  # An offset would otherwise start with a click.
    return power_of(scipy.fft.rfft(tapered_frames(padded[:-HOP], _taper(window), HOP, max(points, window))))


@kernel
def tapered_frames(samples: Samples, taper: Floats, hop: int, points: int) -> Floats:
    """(frames, points): every whole frame, and zeros after it."""
    frames = np.zeros(((len(samples) - len(taper)) // hop + 1, points), np.float32)
    for frame in range(len(frames)):
        own = samples[frame * hop :]
        for at in range(len(taper)):
            frames[frame, at] = own[at] * taper[at]
    return frames


@kernel
def power_of(spectra: NDArray[np.complex64]) -> Floats:
    power = np.empty(spectra.shape, np.float32)
    for frame in range(len(spectra)):
        for at in range(spectra.shape[1]):
            value = spectra[frame, at]
            power[frame, at] = value.real * value.real + value.imag * value.imag
    return power


@cache
def _taper(window: int) -> Floats:
    return np.hamming(window).astype(np.float32)


def band_edges(bands: int, low: float, high: float, knee: float) -> NDArray[np.float64]:
    """(bands + 2,) in Hz: evenly spaced below `knee`, logarithmically above it. A knee of 700 gives the mel scale."""
    return knee * np.expm1(np.linspace(np.log1p(low / knee), np.log1p(high / knee), bands + 2))


@cache
def filter_bank(bands: int, low: float, high: float, knee: float = 700, window: int = WINDOW) -> Floats:
    """(bins, bands) triangles of unit area."""
    edges = band_edges(bands, low, high, knee)
    bins = np.fft.rfftfreq(window, 1 / RATE)
    triangles = np.stack([np.interp(bins, edges[band : band + 3], [0, 1, 0]) for band in range(bands)], axis=1)
    bank: Floats = (triangles / triangles.sum(axis=0)).astype(np.float32)
    return bank


def log_relative(bands: Floats) -> Floats:
    """The log of (frames, bands) powers over the level of the speech in them, so that gain makes no difference."""
    relative: Floats = np.log(bands * np.float32(1 / _speech_level(bands)) + np.float32(_DYNAMIC_RANGE))
    return relative


@kernel
def _speech_level(bands: Floats) -> float:
    """The mean power of the frames that have at least half the mean power of all."""
    least, total, count = 0.5 * bands.sum() / len(bands), 0.0, 0
    for frame in range(len(bands)):
        power = bands[frame].sum()
        if power >= least:
            total, count = total + power, count + 1
    return float(total / (count * bands.shape[1]) + _TINY_POWER)


def fine_bands(spectra: Floats) -> Floats:
    """(frames, FINE_BANDS) log powers: what the embedding network hears."""
    return log_relative(spectra @ filter_bank(FINE_BANDS, *FINE_SCALE))


def coarse_bands(spectra: Floats) -> Floats:
    """(frames, COARSE_BANDS) log powers within the band that every telephone line carries."""
    return log_relative(spectra @ filter_bank(COARSE_BANDS, 140, 3750, knee=900))


def cepstra(log_bands: Floats, count: int) -> Floats:
    """(frames, count), the 0th coefficient first."""
    return log_bands @ cosine_basis(log_bands.shape[1], count)


@cache
def cosine_basis(bands: int, count: int) -> Floats:
    basis: Floats = scipy.fft.dct(np.eye(bands, dtype=np.float32), norm="ortho")[:, :count].copy()
    return basis


def deltas(frames: Floats) -> Floats:
    """Each column's slope, by regression over five frames."""
    return slopes(np.ascontiguousarray(frames, np.float32), 0.1, 0.2)


@kernel
def slopes(frames: Floats, near: float, far: float) -> Floats:
    """The differences across each frame's neighbours, and across the two beyond them, with these weights."""
    found, last = np.empty(frames.shape, np.float32), len(frames) - 1
    for frame in range(len(frames)):
        before, after = frames[max(frame - 1, 0)], frames[min(frame + 1, last)]
        earlier, later = frames[max(frame - 2, 0)], frames[min(frame + 2, last)]
        for at in range(frames.shape[1]):
            found[frame, at] = (after[at] - before[at]) * near + (later[at] - earlier[at]) * far
    return found


def with_deltas(frames: Floats, orders: int = 2) -> Floats:
    parts = [frames]
    for _ in range(orders):
        parts.append(deltas(parts[-1]))
    return np.concatenate(parts, axis=1)
