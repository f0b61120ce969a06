"""What the embedding network learns from: each speaker at several speeds, through many channels, in short crops."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import soxr
from numpy.typing import NDArray

from ivr.audio import RATE, Floats, Indices, Samples
from ivr.audio.features import FINE_BANDS, FINE_SCALE, HOP, band_edges, cosine_basis, fine_bands, power_spectra
from ivr.audio.noises import pick
from ivr.audio.simulation import SimulatedChannel, Surroundings

SPEEDS = (0.84, 0.92, 1.0, 1.08, 1.17)
"""Each makes a speaker into another one, with a larger or smaller throat."""
_CLEAN_SHARE = 0.12
_ENVELOPE_TERMS = 14
"""Cosines across the bands that describe the formants. The rest is the harmonics."""
_SWAPPED_SHARE = 0.5
"""Of the crops: these get another session's long-term spectrum, so that it cannot stand for the speaker."""
_COLOUR_TERMS = 24
_PITCH_STEPS = np.linspace(-0.08, 0.08, 17)
_SHORTEST = RATE * 3 // 2
"""Samples in a stretch: enough for the longest crop at the fastest tempo."""

Session = tuple[int, Sequence[Samples]]
"""A speaker's number, and the clips of one sitting."""


@dataclass(frozen=True)
class Bank:
    """Stretches of about two seconds, each of one voice on one channel, end to end."""

    bands: NDArray[np.float16]
    """(frames, FINE_BANDS)"""
    lengths: Indices
    voices: Indices
    colours: Floats
    """(stretches, FINE_BANDS): the long-term spectrum of each one's session, before the simulated channel."""

    @classmethod
    def joined(cls, parts: Iterable[Bank]) -> Bank:
        columns = zip(*((part.bands, part.lengths, part.voices, part.colours) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    @cached_property
    def _starts(self) -> Indices:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def _odds(self) -> NDArray[np.float64]:
        """Cumulative. Talkative speakers are drawn more often, but less than in proportion."""
        odds = self.lengths / np.bincount(self.voices, self.lengths)[self.voices] ** 0.25
        return np.cumsum(odds / odds.sum())

    def crops(self, rng: np.random.Generator, count: int, frames: int) -> tuple[Floats, Indices]:
        """(count, frames, FINE_BANDS), each with its tempo, pitch and colour changed a little; and whose they are."""
        chosen = np.searchsorted(self._odds[:-1], rng.random(count))
        offsets = (np.arange(frames) * rng.uniform(0.85, 1.15, (count, 1))).astype(np.intp)
        starts = self._starts[chosen] + (rng.random(count) * (self.lengths[chosen] - offsets[:, -1])).astype(np.intp)
        crops = self.bands[starts[:, None] + offsets].astype(np.float32)
        # Most speakers were recorded on one day only. Pitch is what moves most from one day to the next.
        shifted = count // 2
        crops[:shifted] = crops[:shifted] @ _pitch_shifts()[rng.integers(len(_PITCH_STEPS), size=shifted)]
        colours = rng.normal(0, 2.8, (count, 8)) / np.sqrt(np.maximum(np.arange(8), 1))
        others = np.searchsorted(self._odds[:-1], rng.random(count))
        swaps = (self.colours[others] - self.colours[chosen]) * (rng.random((count, 1)) < _SWAPPED_SHARE)
        crops += (colours @ cosine_basis(FINE_BANDS, 8).T + swaps)[:, None].astype(np.float32)
        return crops, self.voices[chosen]


def trimmed(samples: Samples) -> Samples:
    """Without most of the silence at each end."""
    if len(samples) < RATE // 10:
        return samples
    power = np.convolve((samples[: len(samples) // HOP * HOP].reshape(-1, HOP) ** 2).mean(axis=1), np.ones(3), "same")
    loud = np.flatnonzero(power >= power.max() * 2e-3)
    return samples[max(loud[0] - 3, 0) * HOP : (loud[-1] + 6) * HOP]


def babble(rng: np.random.Generator, speakers: Sequence[Sequence[Samples]]) -> Samples:
    """Fifteen seconds of three to eight people talking at once."""
    murmur = np.zeros(15 * RATE, np.float32)
    for _ in range(rng.integers(3, 9)):
        clips = [pick(rng, pick(rng, speakers)) for _ in range(30)]
        murmur += np.resize(np.concatenate([clip / (clip.std() + 1e-6) for clip in clips]), len(murmur))
    return murmur


def one_pass(rng: np.random.Generator, sessions: Sequence[Session], surroundings: Surroundings) -> Bank:
    """All of every session's clips at every speed, shuffled, on new channels."""
    stretches, voices, colours = [], [], []
    for speaker, clips in sessions:
        for step, speed in enumerate(SPEEDS):
            # Halfway to equal loudness, as one call's words would be.
            speech = np.concatenate([clips[i] * (clips[i].std() + 1e-5) ** -0.5 for i in rng.permutation(len(clips))])
            speech = soxr.resample(speech, RATE * speed * rng.uniform(0.99, 1.01), RATE, "MQ")
            speech = np.resize(speech, max(len(speech), _SHORTEST))
            colour = _long_term_spectrum(speech)
            for stretch in np.array_split(speech, max(1, round(len(speech) / (2 * RATE)))):
                clean = rng.random() <= _CLEAN_SHARE
                heard = stretch if clean else SimulatedChannel.random(rng, surroundings).carry(stretch, rng)
                stretches.append(fine_bands(power_spectra(heard)).astype(np.float16))
                voices.append(speaker * len(SPEEDS) + step)
                colours.append(colour)
    lengths = np.array([len(stretch) for stretch in stretches])
    return Bank(np.concatenate(stretches), lengths, np.array(voices), np.array(colours))


def _long_term_spectrum(speech: Samples) -> Floats:
    """(FINE_BANDS,): the smoothed mean of the louder half of the frames, without its level."""
    bands = fine_bands(power_spectra(speech[: 30 * RATE]))
    loudness = bands.mean(axis=1)
    basis = cosine_basis(FINE_BANDS, _COLOUR_TERMS)[:, 1:]
    colour: Floats = bands[loudness >= np.median(loudness)].mean(axis=0) @ basis @ basis.T
    return colour


@cache
def _pitch_shifts() -> Floats:
    """(steps, FINE_BANDS, FINE_BANDS): each moves a frame's harmonics and leaves its formants."""
    basis = cosine_basis(FINE_BANDS, _ENVELOPE_TERMS)
    envelope = basis @ basis.T
    centres = band_edges(FINE_BANDS, *FINE_SCALE)[1:-1]
    moves = [[np.interp(centres / (1 + step), centres, band) for band in np.eye(FINE_BANDS)] for step in _PITCH_STEPS]
    shifts: Floats = (envelope + (np.eye(FINE_BANDS) - envelope) @ np.array(moves)).astype(np.float32)
    return shifts
