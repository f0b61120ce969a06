"""The default system: world-normalised HMM adaptation with the line compensated, fused with an embedding network."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ivr.audio import Floats
from ivr.scoring.arrays import Arrays, digest
from ivr.scoring.calibration import Calibration, Column, Kind
from ivr.scoring.crowd import Comparer, Crowd, Strengths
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


def _strengths(space: str) -> Strengths:
    return _STRENGTHS.get(space, _WORD_STRENGTHS)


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
            space: Crowd([gallery.vectors(space) for gallery in galleries], _strengths(space))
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
        self._spaces = gallery.spaces
        self._vectors = cache(gallery.vectors)
        self._comparers: dict[tuple[str, str], tuple[Crowd, Comparer]] = {}

    def _cosines(self, space: str, label: str, vectors: Floats) -> Floats:
        if (space, label) not in self._comparers:
            claimed = self._vectors(space)
            assert claimed
            crowd = self._site.crowds.get(space) or Crowd([None] * len(self._others), _strengths(space))
            self._comparers[space, label] = crowd, crowd.comparer(claimed, label, self._others)
        crowd, comparer = self._comparers[space, label]
        return comparer.cosines(crowd.steadied(vectors))

    def _kind(self, space: str, label: str) -> Kind:
        if space != UNIVERSAL:
            return Kind.WORD
        return Kind.FREE if not label else Kind.PHRASE if label in self._labels else Kind.REORDERED

    def compare(self, features: Pieces) -> Floats:
        return self.compare_all([features])

    def compare_all(self, answers: Sequence[Pieces]) -> Floats:
        """The evidence of many answers, one after another."""
        rows: list[tuple[float, ...]] = []
        wanted: dict[tuple[int, str, str], list[tuple[int, Floats]]] = defaultdict(list)
        others = int(np.count_nonzero(self._others))
        for answer in answers:
            for piece, (label, space) in enumerate(zip(answer.labels, answer.spaces, strict=True)):
                said = label if label in self._labels else ""
                wanted[Column.NETWORK, NETWORK, said].append((len(rows), answer.embeddings[piece]))
                wanted[Column.ADAPTED, space, said].append((len(rows), answer.adapted[piece]))
                if answer.published is not None:
                    whole = said if len(answer.labels) == 1 else ""
                    wanted[Column.PUBLISHED, PUBLISHED, whole].append((len(rows), answer.published))
                rows.append((self._kind(space, label), answer.words_each, 0, 0, 0, answer.snr, others))
        evidence = np.array(rows, np.float32)
        for (column, space, label), found in wanted.items():
            places, vectors = map(np.array, zip(*found, strict=True))
            if space in self._spaces:
                evidence[places, column] = self._cosines(space, label, vectors)
            else:  # Its network cosine, asked for first, stands in at the usual ratio of the two.
                evidence[places, column] = evidence[places, Column.NETWORK] / 3
                evidence[places, Column.WORDS] *= _UNREHEARSED_WORD
        return evidence

    def likelihood_ratio(self, evidence: Floats) -> float:
        return self._calibration.likelihood_ratio(evidence)
