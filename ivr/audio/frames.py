"""A call's audio in frames of 20 ms, and what each has in the telephone band."""

import numpy as np
from numpy.typing import NDArray

from ivr.audio import RATE, Floats, Indices, Samples

type Mask = NDArray[np.bool_]
type Spectra = NDArray[np.complex64]

FRAME = RATE // 50
"""Samples in 20 ms: one packet of a call."""
FRAME_SECONDS = FRAME / RATE
HERTZ = np.arange(250, 3401, RATE / FRAME)
"""Of each bin. The band leaves out hum and any offset."""
NOTHING_DB = -120.0
"""The level given to digital zeros, which have no logarithm."""


def _telephone_band() -> Floats:
    """Windowed Fourier basis, with each bin's real and imaginary parts side by side. Shape (FRAME, 2 * bins)."""
    window = np.hanning(FRAME + 2)[1:-1]
    basis = np.exp(-2j * np.pi * np.outer(np.arange(FRAME), HERTZ) / RATE) * window[:, None]
    return np.asarray(basis * np.sqrt(2 / (FRAME * window @ window)), np.complex64).view(np.float32)


_BAND = _telephone_band()


def frame_spectra(samples: Samples) -> Spectra:
    """(whole frames, bins)."""
    frames = np.asarray(samples[: len(samples) // FRAME * FRAME], np.float32).reshape(-1, FRAME)
    return (frames @ _BAND).view(np.complex64)


def levels_of(spectra: Spectra) -> Floats:
    parts = spectra.view(np.float32)
    power = np.maximum(np.einsum("ij,ij->i", parts, parts), 10 ** (NOTHING_DB / 10))
    return np.asarray(10 * np.log10(power), np.float32)


def frame_levels(samples: Samples) -> Floats:
    """Power in the telephone band, in dB below full scale, for each whole frame."""
    return levels_of(frame_spectra(samples))


def stretches(mask: Mask) -> tuple[Indices, Indices]:
    """Where each run of true frames starts, and the frame after its last."""
    padded = np.zeros(len(mask) + 2, np.bool_)
    padded[1:-1] = mask
    edges = np.flatnonzero(padded[1:] != padded[:-1])
    return edges[0::2], edges[1::2]
