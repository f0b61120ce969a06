"""How a world is trained for each scoring system."""

from collections.abc import Callable, Sequence

from ivr.scoring.systems import DEFAULT
from ivr.scoring.world import World
from ivr.training.manifest import Clip
from ivr.training.progress import Progress
from ivr.training.worlds import train_world

TRAINERS: dict[str, Callable[[Sequence[Clip], Sequence[str], Progress], World]] = {DEFAULT: train_world}
"""Each takes the corpus and the wanted words: all of the corpus's if there are none."""
