"""The default system: world-normalised HMM adaptation with the line compensated, fused with an embedding network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ivr.audio import Floats
from ivr.scoring.arrays import Arrays, digest
from ivr.scoring.calibration import Calibration, Kind
from ivr.scoring.crowd import Comparer, Crowd, Strengths, Vectors
from ivr.scoring.gallery import Gallery
from ivr.scoring.hearing import Hearing
from ivr.scoring.pieces import NETWORK, PUBLISHED, UNIVERSAL, Describer, Pieces
from ivr.scoring.system import Take

_VERSION = "1"
"""Raise it when the code that makes voiceprints changes, so that stored ones are rebuilt."""
_WORD_STRENGTHS = Strengths(within=400, between=200, general=0)
_STRENGTHS = {
    NETWORK: Strengths(within=192, between=50, general=1),
    UNIVERSAL: Strengths(within=400, between=200, general=0.5),
    PUBLISHED: Strengths(within=192, between=50, general=1),
}
_SAME_PERSON = 0.9
"""A speaker this like the claimed one is taken for a second enrolment of theirs, and not for somebody else."""
_UNREHEARSED_WORD = 0.3
"""The weight of a word that the enrolment lacks, which only the network can judge."""


@dataclass(frozen=True, eq=False)
class FusedSite:
    references: Sequence[frozenset[str]]
    voices: Floats
    """(speakers, width) unit vectors."""
    crowds: Mapping[str, Crowd]


class Fused:
    def __init__(self, describer: Describer, calibration: Calibration) -> None:
        self.describer, self.calibration = describer, calibration

    @property
    def stamp(self) -> str:
        return digest(_VERSION, self.describer.stamp)

    def features(self, hearing: Hearing) -> Pieces:
        return self.describer.describe(hearing)

    def enrol(self, takes: Sequence[Take], known: Arrays | None) -> Arrays:
        return Gallery.of(takes, self.describer, Gallery(known) if known else None).arrays

    def site(self, voiceprints: Sequence[Arrays]) -> FusedSite:
        galleries = [Gallery(arrays) for arrays in voiceprints]
        spaces = {space for gallery in galleries for space in gallery.spaces}
        crowds = {
            space: Crowd([gallery.vectors(space) for gallery in galleries], _STRENGTHS.get(space, _WORD_STRENGTHS))
            for space in spaces
        }
        voices = np.array([gallery.voice() for gallery in galleries], np.float32)
        return FusedSite([gallery.references for gallery in galleries], voices, crowds)

    def claim(self, voiceprint: Arrays, site: FusedSite) -> "FusedClaim":
        return FusedClaim(Gallery(voiceprint), site, self.calibration)


class FusedClaim:
    def __init__(self, gallery: Gallery, site: FusedSite, calibration: Calibration) -> None:
        self._gallery, self._site, self._calibration = gallery, site, calibration
        own, voice = gallery.references, gallery.voice()
        # Leaving the claimed speaker out makes scores mean the same whether or not the site's sample has them.
        strangers = np.array([own.isdisjoint(references) for references in site.references], np.bool_)
        self._others = strangers & (site.voices.reshape(-1, len(voice)) @ voice < _SAME_PERSON)
        self._labels = gallery.labels
        self._vectors: dict[str, Vectors | None] = {}
        self._comparers: dict[tuple[str, str], Comparer] = {}

    def _cosine(self, space: str, label: str, vector: Floats) -> float | None:
        if space not in self._vectors:
            self._vectors[space] = self._gallery.vectors(space)
        if (claimed := self._vectors[space]) is None:
            return None
        crowd = self._site.crowds.get(space)
        crowd = crowd or Crowd([None] * len(self._others), _STRENGTHS.get(space, _WORD_STRENGTHS))
        key = space, label if label in self._labels else ""
        if key not in self._comparers:
            self._comparers[key] = crowd.comparer(claimed, key[1], self._others)
        return self._comparers[key].cosine(crowd.steadied(vector))

    def compare(self, features: Pieces) -> Floats:
        published = 0.0
        if features.published is not None:
            published = self._cosine(PUBLISHED, " ".join(features.labels), features.published) or 0.0
        rows, others = [], np.count_nonzero(self._others)
        for label, space, adapted, embedding in zip(
            features.labels, features.spaces, features.adapted, features.embeddings, strict=True
        ):
            kind = Kind.WORD if space != UNIVERSAL else Kind.PHRASE if label and label in self._labels else Kind.FREE
            network = self._cosine(NETWORK, label, embedding) or 0.0
            by_world, words = self._cosine(space, label, adapted), features.words_each
            if by_world is None:
                by_world, words = network / 3, words * _UNREHEARSED_WORD
            rows.append((kind, words, by_world, network, published, features.snr, others))
        return np.array(rows, np.float32)

    def likelihood_ratio(self, evidence: Floats) -> float:
        return self._calibration.likelihood_ratio(evidence)
