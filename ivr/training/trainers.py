"""How a world is trained for each scoring system."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from ivr.errors import InputError
from ivr.scoring.hmm.world import World
from ivr.scoring.papers.options import DtwOptions, HmmOptions, NodesOptions
from ivr.scoring.systems import DEFAULT
from ivr.training.hmm.worlds import train_world
from ivr.training.manifest import Clip
from ivr.training.papers.worlds import dtw_world, hmm_world, nodes_world
from ivr.training.progress import Progress

type Trainer = Callable[[Sequence[Clip], Sequence[str], Progress], World]
"""Takes the corpus and the wanted words: all of the corpus's if there are none."""


def _fused(options: Mapping[str, str]) -> Trainer:
    if options:
        raise InputError(f"the system {DEFAULT!r} has no options")
    return train_world


TRAINERS: dict[str, Callable[[Mapping[str, str]], Trainer]] = {
    DEFAULT: _fused,
    "dtw": lambda options: partial(dtw_world, options=DtwOptions.parse(options)),
    "hmm": lambda options: partial(hmm_world, options=HmmOptions.parse(options)),
    "nodes": lambda options: partial(nodes_world, options=NodesOptions.parse(options)),
}
"""Each checks its options, and gives the trainer for them."""
