"""The scoring systems by name, and the extractors that the default one fuses."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ivr import shipped
from ivr.audio import Floats
from ivr.scoring.arrays import unit
from ivr.scoring.bundle import BACKGROUND_FILE, NETWORK_FILE, UBM_FOLDER, Bundle, bundle
from ivr.scoring.hmm.world import WORLDS, World
from ivr.scoring.papers.system import METHODS, PaperSystem
from ivr.scoring.speaker.extractor import Extractor
from ivr.scoring.speaker.fusion import Fused
from ivr.scoring.speaker.network import Network, NetworkExtractor, centres_of
from ivr.scoring.speaker.supervectors import SupervectorExtractor
from ivr.scoring.system import System
from ivr.scoring.utterance import Utterance

DEFAULT = "fused"


@cache
def shipped_network() -> Network:
    return Network(shipped.MODELS / NETWORK_FILE)


@cache
def shipped_ubm() -> World:
    return World.load(shipped.MODELS / UBM_FOLDER)


@cache
def shipped_background() -> Floats:
    return unit(np.load(shipped.MODELS / BACKGROUND_FILE).astype(np.float32))


@cache
def _shipped_centres() -> dict[str, Floats]:
    worlds = [World.load(folder) for folder in sorted(WORLDS.iterdir()) if folder.is_dir()]
    return {word: centre for world in worlds for word, centre in centres_of(world).items()}


def _ubm(world: World) -> World:
    return shipped_ubm() if world.words else world


EXTRACTORS: list[Callable[[World], Extractor]] = [
    lambda world: NetworkExtractor(world, shipped_network(), _shipped_centres()),
    lambda world: SupervectorExtractor(world, _ubm(world)),
]


def fused(world: World, more: Sequence[Extractor] = (), numbers: Bundle | None = None) -> Fused:
    return Fused([*(make(world) for make in EXTRACTORS), *more], numbers or bundle(), shipped_background())


@cache
def _any_speech() -> Fused:
    return fused(shipped_ubm())


def _voice(utterance: Utterance) -> Floats:
    return _any_speech().features(replace(utterance, alignment=None)).voice


SYSTEMS: dict[str, Callable[[World], System[Any, Any]]] = {
    DEFAULT: fused,
    **dict.fromkeys(METHODS, lambda world: PaperSystem(world, _voice)),
}
