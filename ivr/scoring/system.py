"""The one interface behind which every way of scoring a voice stands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from ivr.audio import Floats
from ivr.scoring.arrays import Arrays
from ivr.scoring.hearing import Hearing


class Features(Protocol):
    """What a system makes of one answer, whoever is claimed."""

    @property
    def voice(self) -> Floats:
        """A unit vector that says who is speaking, whatever the words."""


F = TypeVar("F", bound=Features)
F_contra = TypeVar("F_contra", bound=Features, contravariant=True)
S = TypeVar("S")


@dataclass(frozen=True)
class Take:
    """One reference. Nothing is worked out until it is asked for."""

    digest: str
    learnt: bool
    hearing: Callable[[], Hearing]
    copies: Callable[[], Sequence[Hearing]]
    """Over simulated lines: the same ones every time."""


class Claim(Protocol[F_contra]):
    """One speaker's voiceprint, made ready for comparisons on one site."""

    def compare(self, features: F_contra) -> Floats:
        """Evidence, in rows that only this claim reads: one for each word, or one for the whole answer."""

    def likelihood_ratio(self, evidence: Floats) -> float:
        """Its log, for any rows from one call, taken together: they are not independent."""


class System(Protocol[F, S]):
    @property
    def stamp(self) -> str:
        """Changes with anything outside the world that voiceprints depend on."""

    def features(self, hearing: Hearing) -> F:
        """Must cope with any audio, however short or empty."""

    def enrol(self, takes: Sequence[Take], known: Arrays | None) -> Arrays:
        """`known` is an earlier result for the same speaker, whose work on the same takes may be used again."""

    def site(self, voiceprints: Sequence[Arrays]) -> S:
        """What can be learnt from the site's speakers together. There may be none."""

    def claim(self, voiceprint: Arrays, site: S) -> Claim[F]:
        """The speaker may or may not be among the site's."""
