"""What the benchmarks of the guards share: the corpora by speaker, real rooms and noises, and a table printer."""

import os
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np

from ivr.audio.features import HOP
from ivr.audio.files import read_audio
from ivr.audio.simulation import SimulatedChannel, random_handset
from ivr.training.manifest import read_manifest

CALLERS_ENROLLING = 3
"""`callers.csv` has no split of its own: each word's first takes enrol."""


def folder():
    if "VOICELATCH_SPEECH" not in os.environ:
        sys.exit("Set VOICELATCH_SPEECH to the folder of speech corpora.")
    return Path(os.environ["VOICELATCH_SPEECH"])


@cache
def speakers(name, part):
    """{speaker: clips} of one set's "enrol", "test" or "test-mixed"."""
    if name == "callers":
        clips = read_manifest(folder() / "callers.csv")
        clips = [clip for clip in clips if (int(clip.session.split("-")[1]) < CALLERS_ENROLLING) == (part == "enrol")]
    else:
        clips = read_manifest(folder() / "bench" / name / f"{part}.csv")
    grouped = defaultdict(list)
    for clip in clips:
        grouped[clip.speaker].append(clip)
    return dict(grouped)


def halves(name):
    """{speaker: half}. The guards' thresholds were chosen on every other speaker, the "tuning" half."""
    return {speaker: ("tuning", "held out")[index % 2] for index, speaker in enumerate(speakers(name, "enrol"))}


@cache
def recordings(kind):
    return [read_audio(path) for path in sorted((folder() / kind).glob("*.flac"))]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def real_line(rng, codec=None):
    """A measured room, recorded noise at 8 to 35 dB, a handset's colour and a codec."""
    room = pick(rng, recordings("rooms"))
    room = room[max(np.abs(room).argmax() - rng.integers(5, 60), 0) :]
    noise, codec = pick(rng, recordings("noise")), codec or pick(rng, ("ALAW", "GSM610"))
    return SimulatedChannel(room, noise, rng.uniform(8, 35), random_handset(rng), 0, codec)


def word_ranges(engine, clip):
    """Each word's first sample and the one after its last: its aligned frames within 25 dB of its loudest."""
    answer = engine.hear(clip.samples, clip.words if len(clip.words) > 1 else ())
    power, ranges = answer.spectra.sum(axis=1), []
    for first, last in answer.spans:
        audible = first + np.flatnonzero(power[first:last] >= power[first:last].max() * 10 ** (-25 / 10))
        ranges.append((audible[0] * HOP, (audible[-1] + 1) * HOP))
    return ranges


def joined(rng, pieces):
    """With 25 to 250 ms of silence after each."""
    return np.concatenate([np.pad(piece, (0, rng.integers(200, 2000))) for piece in pieces])


def print_rates(title, outcomes):
    """A Markdown table of {(row, half): [bool, ...]}."""
    print(f"\n| {title} | Held out | Tuning half |\n|---|---|---|")
    for row in dict.fromkeys(row for row, _ in outcomes):
        trials = [outcomes.get((row, half)) for half in ("held out", "tuning")]
        print(f"| {row} |", *(f"{100 * np.mean(each):.1f}% of {len(each)} |" if each else "|" for each in trials))
