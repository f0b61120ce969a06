"""Simulated telephone lines: a room, background noise, a handset's colour and a codec, all drawn at random."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.fft
import soundfile

from ivr.audio import RATE, Floats, Samples
from ivr.audio.features import HOP
from ivr.audio.noises import excerpt, from_decibels, pick, random_curve, random_noise

_CODECS = ("ALAW", "ALAW", "ULAW", "GSM610", "GSM610")
_RESPONSE_POINTS = 257


@dataclass(frozen=True)
class Surroundings:
    """Recorded noises and room responses that lines may draw on, beside the generated ones."""

    noises: Sequence[Samples] = ()
    rooms: Sequence[Samples] = ()


GENERATED = Surroundings()


@dataclass(frozen=True)
class SimulatedChannel:
    room: Samples | None
    """An impulse response whose direct sound comes first, so that a copy stays in step with its original."""
    noise: Samples | None
    """A recording to take noise from. Without one the noise is generated."""
    snr: float
    handset: Floats
    """Gain in dB, evenly from 0 Hz to half the sampling rate."""
    overdrive: float
    codec: str
    """A libsndfile subtype."""

    @classmethod
    def random(cls, rng: np.random.Generator, surroundings: Surroundings = GENERATED) -> SimulatedChannel:
        noises, rooms = surroundings.noises, surroundings.rooms
        room = None
        if rng.random() < 0.65:
            recorded = pick(rng, rooms) if rooms and rng.random() < 0.3 else None
            room = random_room(rng) if recorded is None else recorded[int(np.abs(recorded).argmax()) :]
        return cls(
            room=room,
            noise=pick(rng, noises) if noises and rng.random() < 0.4 else None,
            snr=rng.uniform(6, 28) if rng.random() < 0.7 else rng.uniform(28, 50),
            handset=random_handset(rng),
            overdrive=rng.uniform(1, 4) if rng.random() < 0.12 else 0,
            codec=pick(rng, _CODECS),
        )

    def carry(self, samples: Samples, rng: np.random.Generator) -> Samples:
        """What arrives at the far end: as long as `samples`, and in step with them."""
        length = len(samples)
        if length < HOP or not samples.any():
            return samples
        if self.room is not None:
            size = scipy.fft.next_fast_len(length + len(self.room), real=True)
            samples = scipy.fft.irfft(scipy.fft.rfft(samples, size) * scipy.fft.rfft(self.room, size), size)[:length]
        noise = random_noise(rng, length) if self.noise is None else excerpt(rng, self.noise, length)
        samples = _equalised(samples + noise * (_speech_level(samples) * from_decibels(-self.snr)), self.handset)
        samples = samples / np.abs(samples).max()
        if self.overdrive:
            samples = np.tanh(np.float32(self.overdrive) * samples)
        return through_codec(samples * np.float32(rng.uniform(0.1, 0.9)), self.codec)


def random_room(rng: np.random.Generator) -> Samples:
    """From a handset at the ear to a panel in a corridor: early reflections, then a tail that dulls as it fades."""
    reverberation = rng.uniform(0.15, 1.0)
    length = int(min(reverberation, 0.5) * RATE)
    seconds = np.linspace(0, length / RATE, length, endpoint=False, dtype=np.float32)
    diffuse = rng.standard_normal(length, np.float32)
    sparse = rng.random(length) < (seconds / rng.uniform(0.01, 0.08)) ** 2 + 0.02
    dull = np.convolve(diffuse, np.hanning(7) / 2, "same")
    tail = (
        sparse
        * from_decibels(seconds * np.float32(-60 / reverberation))
        * (dull + diffuse * np.exp(-seconds * rng.uniform(0, 8)))
    )
    tail[:4] = 0
    response: Samples = (tail / np.linalg.norm(tail) * from_decibels(-rng.uniform(-3, 20))).astype(np.float32)
    response[0] = 1
    return response


def random_handset(rng: np.random.Generator) -> Floats:
    hertz = np.linspace(1, RATE / 2, _RESPONSE_POINTS)
    low, high = rng.uniform(40, 380), rng.uniform(3200, 4200)
    band = -10 * np.log10((1 + (low / hertz) ** rng.choice([4, 8])) * (1 + (hertz / high) ** rng.uniform(16, 60)))
    tilt = rng.normal(0, 1.8) * np.log2((hertz + 200) / 1200)
    colour = random_curve(rng, _RESPONSE_POINTS, int(rng.integers(4, 16)), rng.uniform(0.5, 4.5))
    gain: Floats = (band + tilt + colour).astype(np.float32)
    return gain


def through_codec(samples: Samples, codec: str) -> Samples:
    coded = io.BytesIO()
    soundfile.write(coded, np.clip(samples, -1, 1), RATE, format="WAV", subtype=codec)
    coded.seek(0)
    decoded: Samples = soundfile.read(coded, frames=len(samples), dtype="float32")[0]
    return decoded


def _equalised(samples: Samples, decibels: Floats) -> Samples:
    size = scipy.fft.next_fast_len(len(samples) + _RESPONSE_POINTS, real=True)
    gain = np.interp(np.linspace(0, 1, size // 2 + 1), np.linspace(0, 1, len(decibels)), from_decibels(decibels))
    filtered: Samples = scipy.fft.irfft(scipy.fft.rfft(samples, size) * gain.astype(np.float32), size)
    return filtered[: len(samples)]


def _speech_level(samples: Samples) -> np.float32:
    power = (samples[: len(samples) // HOP * HOP].reshape(-1, HOP) ** 2).mean(axis=1)
    return np.float32(np.sqrt(power[power >= 0.1 * power.mean()].mean()))
