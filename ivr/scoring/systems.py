"""The scoring systems by name."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from ivr import shipped
from ivr.audio import Floats
from ivr.scoring.calibration import Calibration
from ivr.scoring.classic.system import METHODS, Classic
from ivr.scoring.embedding import Network
from ivr.scoring.fused import Fused
from ivr.scoring.hearing import Hearing
from ivr.scoring.pieces import Describer
from ivr.scoring.published import PublishedModel
from ivr.scoring.system import System
from ivr.scoring.world import WORLDS, World

DEFAULT = "fused"
CALIBRATION = shipped.MODELS / "calibration.json"


@cache
def shipped_network() -> Network:
    return Network(shipped.MODELS / "embedding.onnx")


def describer(world: World, published: PublishedModel | None = None) -> Describer:
    universal = World.load(WORLDS / "universal") if world.words else world
    return Describer(world, universal, shipped_network(), published)


def fused(world: World, published: PublishedModel | None = None) -> Fused:
    if published is None:
        return Fused(describer(world), Calibration.load(CALIBRATION))
    return Fused(describer(world, published), Calibration.load(published.calibration_path, published.digest))


@cache
def _universal_describer() -> Describer:
    return describer(World.load(WORLDS / "universal"))


def _voice(hearing: Hearing) -> Floats:
    return _universal_describer().describe(replace(hearing, alignment=None)).voice


def classic(world: World) -> Classic:
    return Classic(world, _voice)


SYSTEMS: dict[str, Callable[[World], System[Any, Any]]] = {DEFAULT: fused, **dict.fromkeys(METHODS, classic)}
