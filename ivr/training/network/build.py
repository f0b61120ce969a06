"""The embedding network from corpora to an ONNX file. Needs PyTorch."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from ivr.audio import Samples
from ivr.audio.simulation import Surroundings
from ivr.training.manifest import Clip
from ivr.training.network.data import Bank, babble, one_pass, trimmed
from ivr.training.network.model import Embedder, export
from ivr.training.network.steps import training_steps, whitening
from ivr.training.progress import Progress, tracked

_STEPS_A_PASS = 3000
"""Simulating lines costs an eighth as much as the training that they then serve."""
_BABBLES = 10


def build_network(clips: Sequence[Clip], recorded: Surroundings, steps: int, out: Path, progress: Progress) -> None:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    by_speaker: dict[str, list[Samples]] = defaultdict(list)
    for clip in clips:
        if clip.samples.any():
            by_speaker[clip.speaker].append(trimmed(clip.samples))
    speakers = list(by_speaker.values())
    # Each recorded noise stands three times, so that babble is about a third of what is drawn.
    surroundings = Surroundings(
        [*list(recorded.noises) * 3, *(babble(rng, speakers) for _ in range(_BABBLES))], recorded.rooms
    )
    passes = range(max(steps // _STEPS_A_PASS, 1))
    bank = Bank.joined([one_pass(rng, speakers, surroundings) for _ in tracked(passes, "Simulated lines", progress)])
    network = Embedder()
    for step, _ in enumerate(training_steps(network, bank, steps, rng), 1):
        progress("Training", step, steps)
    export(network, whitening(network, bank, rng), out)
