"""Generated background noises, for simulated lines."""

from collections.abc import Sequence

import numpy as np
import scipy.fft

from ivr.audio import RATE, Floats, Samples


def pick[T](rng: np.random.Generator, choices: Sequence[T]) -> T:
    return choices[int(rng.integers(len(choices)))]


def random_curve(rng: np.random.Generator, points: int, knots: int, spread: float) -> Floats:
    """A line through `knots` normally distributed values, sampled at `points` places."""
    places = np.linspace(0, knots - 1, points)
    return np.interp(places, np.arange(knots), rng.normal(0, spread, knots)).astype(np.float32)


def from_decibels(decibels: Floats | float) -> Floats:
    """As a factor on amplitude."""
    factor: Floats = np.exp(np.float32(np.log(10) / 20) * decibels)
    return factor


def coloured(rng: np.random.Generator, length: int) -> Samples:
    """Steady noise from bright hiss to rumble: fans, traffic, the line itself."""
    size = scipy.fft.next_fast_len(max(length, 2), real=True)
    bins = size // 2 + 1
    slope = np.log2(np.linspace(80, RATE / 2, bins, dtype=np.float32))
    slope *= -rng.uniform(-1, 7)
    shape = from_decibels(slope - slope.max() + random_curve(rng, bins, int(rng.integers(3, 24)), rng.uniform(0, 6)))
    noise: Samples = scipy.fft.irfft(rng.standard_normal(2 * bins, np.float32).view(np.complex64) * shape, size)
    return noise[:length]


def surging(rng: np.random.Generator, length: int) -> Samples:
    """Noise that swells and fades: water, wind, passing cars."""
    knots = 2 + int(length / RATE * rng.uniform(1, 14))
    return coloured(rng, length) * from_decibels(random_curve(rng, length, knots, rng.uniform(2, 8)))


def clatter(rng: np.random.Generator, length: int) -> Samples:
    """Knocks that ring and die away, over a quiet floor: dishes, keys, doors."""
    noise = _unit(coloured(rng, length)) * np.float32(rng.uniform(0.02, 0.2))
    for start in rng.integers(0, length, 1 + rng.poisson(4 * length / RATE)):
        seconds = np.arange(min(length - start, RATE // 4), dtype=np.float32) / RATE
        pitches = rng.uniform(200, 3800, (3, 1)).astype(np.float32)
        ring = np.sin(2 * np.pi * pitches * seconds).sum(axis=0) + rng.uniform(0, 2) * rng.standard_normal(len(seconds))
        noise[start : start + len(seconds)] += (
            rng.lognormal(0, 0.8) * ring * np.exp(-seconds / rng.uniform(0.004, 0.06))
        )
    return noise


def humming(rng: np.random.Generator, length: int) -> Samples:
    """Harmonics of one slowly wandering pitch: mains hum, motors, distant music."""
    pitch = np.exp(
        rng.uniform(np.log(50), np.log(700)) + random_curve(rng, length, 6, float(rng.choice([0, 0.02, 0.15])))
    )
    cycle = np.zeros(257, np.complex64)
    harmonics = int(np.clip(3900 / pitch.max(), 1, 40))
    cycle[1 : harmonics + 1] = rng.lognormal(0, 1, harmonics) / np.arange(1, harmonics + 1)
    tone = scipy.fft.irfft(cycle)[(np.cumsum(pitch) * (512 / RATE)).astype(np.intp) % 512]
    return _unit(tone) + _unit(coloured(rng, length)) * np.float32(rng.uniform(0.2, 1.5))


def random_noise(rng: np.random.Generator, length: int) -> Samples:
    """One of the above, with a power of 1."""
    kinds = (coloured, coloured, coloured, surging, surging, clatter, humming)
    return _unit(pick(rng, kinds)(rng, length))


def excerpt(rng: np.random.Generator, recording: Samples, length: int) -> Samples:
    """A random stretch of a recorded noise, looped if need be, with a power of 1."""
    return _unit(recording.take(np.arange(length) + rng.integers(len(recording)), mode="wrap"))


def _unit(noise: Samples) -> Samples:
    # The floor only keeps a silent stretch from being divided by zero.
    scaled: Samples = noise / np.float32(max(np.sqrt(np.mean(noise**2)), 1e-12))
    return scaled
