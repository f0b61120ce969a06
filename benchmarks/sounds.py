"""Sounds that reach a telephone and are no caller's answer."""

import numpy as np

from ivr import shipped
from ivr.audio import RATE, noises
from ivr.audio.files import read_audio

TIME = np.arange(2 * RATE) / RATE
KEYS = [(low, high) for low in (697, 770, 852, 941) for high in (1209, 1336, 1477)]


def sines(*frequencies, time=TIME):
    return sum(np.sin(2 * np.pi * frequency * time) for frequency in frequencies) / len(frequencies)


def pulsed(samples, seconds):
    return samples * (TIME % seconds > 0.4 * seconds)


def music(rng):
    """Notes or chords with a voice's range of pitch, a random timbre, vibrato and decay."""
    time, timbre = TIME[: int(RATE * rng.uniform(0.2, 0.6))], rng.lognormal(0, 1, 12) / np.arange(1, 13)
    phase = 2 * np.pi * time + rng.uniform(0, 0.004) * np.sin(35 * time)
    shape = np.minimum(time * 50, 1) * np.exp(-time * rng.uniform(1, 10))
    chord, base = (0, 4, 7)[: rng.integers(1, 4)], rng.uniform(90, 200)
    notes = [
        sum(
            gain * np.sin(base * 2 ** ((root + step) / 12) * n * phase)
            for step in chord
            for n, gain in enumerate(timbre, 1)
        )
        for root in rng.integers(0, 8, 4)
    ]
    return np.concatenate([note * shape for note in notes])


def sounds(rng, each):
    """{kind: recordings}, with `each` of every random sort."""
    generated = (noises.coloured, noises.surging, noises.clatter)
    kinds = {
        "zeros": [np.zeros(length) for length in (0, 100, 2 * RATE)] + [np.ones(RATE)],
        "hum": [sines(50), sines(*range(60, 1200, 60)), *(noises.humming(rng, len(TIME)) for _ in range(each))],
        "tones": [
            *(sines(350, 440), sines(1000), pulsed(sines(425), 0.6), pulsed(sines(480, 620), 0.5)),
            *(np.sin(2 * np.pi * 900 * TIME**2), pulsed(np.sign(sines(130)), 0.6)),
            *(pulsed(sines(*KEYS[rng.integers(len(KEYS))]), rng.uniform(0.2, 0.7)) for _ in range(each)),
        ],
        "noise": [
            *(noise(rng, len(TIME)) for noise in generated for _ in range(each)),
            *(pulsed(noises.coloured(rng, len(TIME)), rng.uniform(0.4, 0.8)) for _ in range(each)),
        ],
        "music": [music(rng) for _ in range(3 * each)],
    }
    scaled = {kind: [0.5 * one / np.abs(one).max(initial=1e-9) for one in found] for kind, found in kinds.items()}
    scaled["silence"] = [rng.standard_normal(2 * RATE) * level for level in (1e-4, 1e-3)]
    return {kind: [one.astype(np.float32) for one in found] for kind, found in scaled.items()}


def spoken_prompt(words):
    """The product's own voice, asking for these words."""
    return np.concatenate([np.pad(read_audio(shipped.PROMPTS / "en/words" / f"{word}.wav"), 600) for word in words])


def sentences():
    return [read_audio(path) for path in sorted((shipped.PROMPTS / "en").glob("*.wav"))]
