"""The protocol for an opinion of a voice. A new one is a class like those beside this file, listed in `systems.py`."""

from dataclasses import dataclass
from typing import Protocol

from ivr.audio import Floats
from ivr.scoring.utterance import Utterance


@dataclass(frozen=True, eq=False)
class Embeddings:
    vectors: Floats
    """(segments, width) at unit length, one for each of `Utterance.labels`; or (1, width) for the whole answer."""
    spaces: tuple[str, ...] = ()
    """For a text-dependent extractor, whose vectors can be compared only with those of the same space."""


class Extractor(Protocol):
    @property
    def name(self) -> str:
        """Its back end's numbers and its fusion weights go by this. It has no weight until it has been calibrated."""

    @property
    def stamp(self) -> str:
        """Changes with its model, so that voiceprints are rebuilt."""

    @property
    def augmented(self) -> bool:
        """Whether it is quick enough to hear each reference over simulated channels too."""

    def extract(self, utterance: Utterance) -> Embeddings:
        """Must cope with any audio, however short or empty."""


def rows_of(name: str, embeddings: Embeddings, labels: tuple[str, ...]) -> list[tuple[str, str]]:
    """The space and the label of each vector."""
    labels = labels if len(embeddings.vectors) == len(labels) else (" ".join(labels),)
    spaces = [f"{name}/{space}" for space in embeddings.spaces] or [name] * len(labels)
    return list(zip(spaces, labels, strict=True))
