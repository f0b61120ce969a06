"""The one interface behind which every way of scoring a voice stands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ivr.audio import Floats
from ivr.scoring.arrays import Arrays
from ivr.scoring.utterance import Utterance


class Features(Protocol):
    """What a system makes of one answer, whoever is claimed."""

    @property
    def voice(self) -> Floats:
        """A unit vector that says who is speaking, whatever the words."""


@dataclass(frozen=True)
class ReferenceAudio:
    """One reference. Nothing is worked out until it is asked for."""

    digest: str
    learnt: bool
    utterance: Callable[[], Utterance]
    copies: Callable[[], Sequence[Utterance]]
    """Over simulated channels: the same ones every time."""


class SpeakerModel[F: Features](Protocol):
    """One speaker's voiceprint, made ready for comparisons on one site."""

    def compare(self, features: F) -> Floats:
        """Evidence, in rows that only this model reads: one for each word, or one for the whole answer."""

    def llr(self, evidence: Floats) -> float:
        """The log-likelihood ratio of any rows from one call, taken together: they are not independent."""


class System[F: Features, S](Protocol):
    @property
    def stamp(self) -> str:
        """Changes with anything outside the world that voiceprints depend on."""

    def features(self, utterance: Utterance) -> F:
        """Must cope with any audio, however short or empty."""

    def enrol(self, takes: Sequence[ReferenceAudio], known: Arrays | None) -> Arrays:
        """`known` is an earlier result for the same speaker, whose work on the same takes may be used again."""

    def site(self, voiceprints: Sequence[Arrays]) -> S:
        """What can be learnt from the site's speakers together. There may be none."""

    def model(self, voiceprint: Arrays, site: S) -> SpeakerModel[F]:
        """The speaker may or may not be among the site's."""
