"""The background population: one mean vector for each of a few hundred speakers. It holds no audio and no names."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ivr.audio import RATE, Floats
from ivr.audio.simulation import SimulatedChannel
from ivr.errors import InputError
from ivr.scoring.arrays import digest, unit
from ivr.scoring.engine import Engine
from ivr.training.manifest import Clip
from ivr.training.progress import Progress, silent, tracked

_OF_EACH_KIND, _CLIPS = 200, 4
_LONGEST = 2 * RATE


def background(engine: Engine, clips: Sequence[Clip], progress: Progress = silent) -> Floats:
    """Half of them say the world's words and half speak freely; half of the clips go over simulated channels."""
    prompted: dict[str, list[Clip]] = defaultdict(list)
    free: dict[str, list[Clip]] = defaultdict(list)
    for clip in clips:
        if engine.covers(clip.words):
            prompted[clip.speaker].append(clip)
        elif not clip.words:
            free[clip.speaker].append(replace(clip, samples=clip.samples[:_LONGEST]))
    speakers = sorted(prompted.values(), key=lambda own: -sum(len(clip.words) for clip in own))[:_OF_EACH_KIND]
    speakers += [free[speaker] for speaker in sorted(free, key=digest)[:_OF_EACH_KIND]]
    if len(speakers) < _OF_EACH_KIND:
        raise InputError(f"a background population needs {_OF_EACH_KIND} speakers, and there are {len(speakers)}")
    rng, voices = np.random.default_rng(0), []
    for own in tracked(speakers, "Background speakers", progress):
        heard = (
            engine.hear(
                SimulatedChannel.random(rng).carry(clip.samples, rng) if place % 2 else clip.samples, clip.words
            )
            for place, clip in enumerate(own[:_CLIPS])
        )
        voices.append(np.sum([answer.voice for answer in heard], axis=0))
    return unit(np.array(voices))
