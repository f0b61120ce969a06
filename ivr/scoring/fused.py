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

_VERSION = "2"
"""Raise it when the code that makes voiceprints changes, so that stored ones are rebuilt."""
_WORD_STRENGTHS = Strengths(within=250, between=250, general=0, doubt=100)
_STRENGTHS = {
    NETWORK: Strengths(within=350, between=35, general=1, doubt=6000),
    UNIVERSAL: Strengths(within=250, between=150, general=0.5, doubt=200),
    PUBLISHED: Strengths(within=100, between=15, general=1, doubt=1000),
}
_SAME_PERSON = 0.9
"""A speaker this like the claimed one is taken for a second enrolment of theirs, and not for somebody else."""
_UNREHEARSED_WORD = 0.3
"""The weight of a word that the enrolment lacks, which only the network can judge."""
_ADAPTED_OVER_NETWORK, _USUAL_TYPICAL = 0.5, 0.8
"""What stands in for the rest of such a word's evidence."""
_QUIET_SNR, _NOISE_RANGE = 30.0, 24.0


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
            space: Crowd([gallery.vectors(space) for gallery in galleries], _strengths(space)) for space in spaces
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

    def _compared(self, space: str, label: str, vectors: Floats) -> tuple[Floats, Floats, Comparer]:
        if (space, label) not in self._comparers:
            claimed = self._vectors(space)
            assert claimed
            crowd = self._site.crowds.get(space) or Crowd([None] * len(self._others), _strengths(space))
            self._comparers[space, label] = crowd, crowd.comparer(claimed, label, self._others)
        crowd, comparer = self._comparers[space, label]
        return *comparer.compare(crowd.steadied(vectors)), comparer

    def _kind(self, space: str, label: str) -> Kind:
        if space != UNIVERSAL:
            return Kind.WORD
        return Kind.FREE if not label else Kind.PHRASE if label in self._labels else Kind.REORDERED

    def compare(self, features: Pieces) -> Floats:
        return self.compare_all([features])

    def compare_all(self, answers: Sequence[Pieces]) -> Floats:
        """The evidence of many answers, one after another."""
        pieces = [(answer, piece) for answer in answers for piece in range(len(answer.labels))]
        evidence = np.zeros((len(pieces), Column.VOICE + 2 * answers[0].embeddings.shape[1]), np.float32)
        evidence[:, Column.WEIGHT], evidence[:, Column.ALONE] = 1, (1 + np.count_nonzero(self._others)) ** -0.5
        groups = defaultdict(list)
        for row, (answer, piece) in enumerate(pieces):
            space, label = answer.spaces[piece], answer.labels[piece]
            groups[space, label if label in self._labels else "", len(answer.labels) == 1].append(row)
            evidence[row, Column.KINDS + self._kind(space, label)] = 1
            evidence[row, Column.WEIGHT_AGAIN] = answer.words_each
            evidence[row, Column.NOISE] = min(max((_QUIET_SNR - answer.snr) / _NOISE_RANGE, 0), 1)
        for (space, label, whole), rows in groups.items():
            self._fill(evidence, rows, [pieces[row] for row in rows], space, label, whole)
        return evidence * evidence[:, Column.WEIGHT_AGAIN, None]

    def _fill(
        self,
        evidence: Floats,
        rows: list[int],
        pieces: Sequence[tuple[Pieces, int]],
        space: str,
        label: str,
        whole: bool,
    ) -> None:
        """The cosines of pieces that are all compared with the same models."""
        embeddings = np.array([answer.embeddings[piece] for answer, piece in pieces])
        network, evidence[rows, Column.VOICE :], _ = self._compared(NETWORK, label, embeddings)
        if space in self._spaces:
            supervectors = np.array([answer.adapted[piece] for answer, piece in pieces])
            cosines, _, comparer = self._compared(space, label, supervectors)
            adapted, typical = cosines / comparer.surplus, comparer.typical
        else:
            adapted, typical = network * _ADAPTED_OVER_NETWORK, _USUAL_TYPICAL
            evidence[rows, Column.WEIGHT_AGAIN] *= _UNREHEARSED_WORD
        evidence[rows, Column.NETWORK], evidence[rows, Column.ADAPTED] = network, adapted
        evidence[rows, Column.TYPICAL] = typical
        if PUBLISHED in self._spaces:
            published = np.array([answer.published for answer, _ in pieces])
            evidence[rows, Column.PUBLISHED] = self._compared(PUBLISHED, label if whole else "", published)[0]

    def likelihood_ratio(self, evidence: Floats) -> float:
        return self._calibration.likelihood_ratio(evidence)
