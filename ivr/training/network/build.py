"""The embedding network from corpora to an ONNX file. Needs PyTorch."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from ivr.audio import Samples
from ivr.audio.simulation import Surroundings
from ivr.training.manifest import Clip
from ivr.training.network.data import Bank, Session, babble, one_pass, trimmed
from ivr.training.network.model import Embedder, export
from ivr.training.network.steps import training_steps, whitening
from ivr.training.progress import Progress, tracked

_STEPS_A_PASS = 6000
"""Simulating channels costs a third as much as the training that they then serve."""
_BABBLES = 10


def build_network(clips: Sequence[Clip], recorded: Surroundings, steps: int, out: Path, progress: Progress) -> None:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    sessions = sessions_of(clips)
    surroundings = with_babble(recorded, sessions, rng)
    passes = tracked(range(max(steps // _STEPS_A_PASS, 1)), "Simulated channels", progress)
    bank = Bank.joined([one_pass(np.random.default_rng(seed), sessions, surroundings) for seed in passes])
    network = Embedder()
    for step, _ in enumerate(training_steps(network, bank, steps, rng), 1):
        progress("Training", step, steps)
    export(network, whitening(network, bank, rng), out)


def sessions_of(clips: Sequence[Clip]) -> list[Session]:
    """Free speech is kept apart by session. Single words are too short to tell a session's spectrum."""
    numbers: dict[str, int] = {}
    sessions: dict[tuple[int, str], list[Samples]] = defaultdict(list)
    for clip in clips:
        if clip.samples.any():
            speaker = numbers.setdefault(clip.speaker, len(numbers))
            sessions[speaker, "" if clip.words else clip.session].append(trimmed(clip.samples))
    return [(speaker, takes) for (speaker, _), takes in sessions.items()]


def with_babble(recorded: Surroundings, sessions: Sequence[Session], rng: np.random.Generator) -> Surroundings:
    murmurs = [babble(rng, [takes for _, takes in sessions]) for _ in range(_BABBLES)]
    # Each recorded noise stands three times, so that babble is about a third of what is drawn.
    return Surroundings([*list(recorded.noises) * 3, *murmurs], recorded.rooms)
