"""The default system: each extractor's embeddings go through the same back end, and their cosines are fused."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ivr.audio import Floats
from ivr.audio.quality import widened
from ivr.scoring.arrays import Arrays, digest, unit
from ivr.scoring.bundle import BackEnd, Bundle
from ivr.scoring.speaker.back_end import Cohort, CosineScorer
from ivr.scoring.speaker.calibration import Calibration, Column, TrialKind
from ivr.scoring.speaker.extractor import Embeddings, Extractor, rows_of
from ivr.scoring.speaker.gallery import Gallery
from ivr.scoring.system import ReferenceAudio
from ivr.scoring.utterance import Utterance

_QUIET_SNR, _NOISE_RANGE = 30.0, 24.0
_FRAMES_A_WORD = 45
_NEAREST = 20


@dataclass(frozen=True, eq=False)
class FusedFeatures:
    utterance: Utterance
    embeddings: Sequence[Embeddings]
    """By extractor."""
    commonness: Floats
    """Of each segment."""

    @property
    def voice(self) -> Floats:
        return unit(self.embeddings[0].vectors.sum(axis=0))

    @property
    def words_a_segment(self) -> float:
        if self.utterance.alignment:
            return 1
        spoken = np.count_nonzero(widened(self.utterance.quality.speech, 1))
        return len(self.utterance.words) or max(spoken / _FRAMES_A_WORD, 0.5)


@dataclass(frozen=True, eq=False)
class FusedSite:
    references: Sequence[frozenset[str]]
    voices: Floats
    """(speakers, width) unit vectors."""
    cohorts: Mapping[str, Cohort]
    """By space."""


class Fused:
    """The first extractor is text-independent, with a vector for each segment: it speaks where no other can."""

    def __init__(self, extractors: Sequence[Extractor], numbers: Bundle, background: Floats) -> None:
        """`background` has a unit vector of the first extractor for each of a few hundred speakers."""
        self.extractors, self.numbers, self._background = extractors, numbers, background
        self.names = [extractor.name for extractor in extractors]
        self.calibration = Calibration.of(self.names, numbers.calibration)
        self.stamp = digest(*self.names, *(extractor.stamp for extractor in extractors))

    def back_end(self, space: str) -> BackEnd:
        known = self.numbers.back_ends
        return known.get(space) or known.get(space.partition("/")[0]) or BackEnd()

    def commonness(self, vectors: Floats) -> Floats:
        """Each one's mean cosine with its nearest background speakers (Matějka et al. 2017).

        Any two voices that are near to many others score high together. A large site knows that from its own cohort.
        """
        nearest = np.partition(vectors @ self._background.T, -_NEAREST)[..., -_NEAREST:]
        return np.asarray(nearest.mean(axis=-1))

    def features(self, utterance: Utterance) -> FusedFeatures:
        embeddings = [extractor.extract(utterance) for extractor in self.extractors]
        return FusedFeatures(utterance, embeddings, self.commonness(embeddings[0].vectors))

    def enrol(self, takes: Sequence[ReferenceAudio], known: Arrays | None) -> Arrays:
        return Gallery.of(takes, self.extractors, Gallery(known) if known else None).arrays

    def site(self, voiceprints: Sequence[Arrays]) -> FusedSite:
        galleries = [Gallery(arrays) for arrays in voiceprints]
        spaces = {space for gallery in galleries for space in gallery.spaces}
        cohorts = {space: Cohort([each.vectors(space) for each in galleries], self.back_end(space)) for space in spaces}
        voices = np.array([gallery.mean(self.names[0]) for gallery in galleries], np.float32)
        return FusedSite([gallery.references for gallery in galleries], voices, cohorts)

    def model(self, voiceprint: Arrays, site: FusedSite) -> FusedModel:
        return FusedModel(self, Gallery(voiceprint), site)


class FusedModel:
    def __init__(self, system: Fused, gallery: Gallery, site: FusedSite) -> None:
        self._system, self._site, self._numbers = system, site, system.numbers.fusion
        own, voice = gallery.references, gallery.mean(system.names[0])
        # Leaving the claimed speaker out makes scores mean the same whether or not the site's sample has them.
        strangers = np.array([own.isdisjoint(references) for references in site.references], np.bool_)
        self._others = strangers & (site.voices.reshape(-1, len(voice)) @ voice < self._numbers.same_person)
        self._labels, self._spaces, self._vectors = gallery.labels, gallery.spaces, cache(gallery.vectors)
        self._commonness = system.commonness(voice)
        self._scorers: dict[tuple[str, str], tuple[Cohort, CosineScorer]] = {}
        self._expected: dict[FusedFeatures, Floats] = {}

    def _scorer(self, space: str, label: str) -> tuple[Cohort, CosineScorer]:
        if (space, label) not in self._scorers:
            claimed = self._vectors(space)
            assert claimed
            cohort = self._site.cohorts.get(space) or Cohort([None] * len(self._others), self._system.back_end(space))
            self._scorers[space, label] = cohort, cohort.scorer(claimed, label, self._others)
        return self._scorers[space, label]

    def _kind(self, utterance: Utterance, label: str) -> TrialKind:
        if utterance.alignment:
            return TrialKind.WORD
        return TrialKind.FREE if not label else TrialKind.PHRASE if label in self._labels else TrialKind.REORDERED

    def compare(self, features: FusedFeatures) -> Floats:
        return self._expected[features] if features in self._expected else self.compare_all([features])

    def expect(self, answers: Sequence[FusedFeatures]) -> None:
        """Compares them all now, which is several times quicker than one by one."""
        ends = np.cumsum([len(answer.utterance.labels) for answer in answers])
        self._expected = dict(zip(answers, np.split(self.compare_all(answers), ends[:-1]), strict=True))

    def compare_all(self, answers: Sequence[FusedFeatures]) -> Floats:
        """The evidence of many answers, one after another."""
        segments = [(answer, label) for answer in answers for label in answer.utterance.labels]
        width = Column.COSINES + len(self._system.names) + 2 * answers[0].embeddings[0].vectors.shape[1]
        evidence = np.zeros((len(segments), width), np.float32)
        evidence[:, Column.WEIGHT], evidence[:, Column.ALONE] = 1, (1 + np.count_nonzero(self._others)) ** -0.5
        evidence[:, Column.TYPICAL] = self._numbers.unenrolled_typical
        evidence[:, Column.COMMON] = self._commonness + np.concatenate([answer.commonness for answer in answers])
        for row, (answer, label) in zip(evidence, segments, strict=True):
            row[Column.KINDS + self._kind(answer.utterance, label)] = 1
            row[Column.WEIGHT_AGAIN] = answer.words_a_segment
            row[Column.NOISE] = min(max((_QUIET_SNR - answer.utterance.quality.snr) / _NOISE_RANGE, 0), 1)
        for index in range(len(self._system.names)):
            self._add_cosines(evidence, answers, index)
        return evidence * evidence[:, Column.WEIGHT_AGAIN, None]

    def _add_cosines(self, evidence: Floats, answers: Sequence[FusedFeatures], extractor: int) -> None:
        """Segments that go to the same model are scored in one product."""
        name, column = self._system.names[extractor], Column.COSINES + extractor
        groups: dict[tuple[str, str], list[tuple[int, Floats]]] = defaultdict(list)
        row = 0
        for answer in answers:
            found, labels = answer.embeddings[extractor], answer.utterance.labels
            keyed = list(zip(rows_of(name, found, labels), found.vectors, strict=True))
            for (space, label), vector in keyed * (len(labels) // len(keyed)):
                groups[space, label if label in self._labels else ""].append((row, vector))
                row += 1
        for (space, label), members in groups.items():
            rows = [row for row, _ in members]
            if space not in self._spaces:
                evidence[rows, column] = self._numbers.unenrolled_gain * evidence[rows, Column.COSINES]
                evidence[rows, Column.WEIGHT_AGAIN] *= self._numbers.unenrolled_weight
                continue
            cohort, scorer = self._scorer(space, label)
            cosines, forms = scorer.compare(cohort.normalised(np.array([vector for _, vector in members])))
            if space != name:  # Text-dependent: its models have few takes, so their number and agreement matter.
                cosines, evidence[rows, Column.TYPICAL] = cosines / scorer.surplus, scorer.typical
            evidence[rows, column] = cosines
            if extractor == 0:
                evidence[rows, -forms.shape[1] :] = forms

    def likeness(self, first: Floats, second: Floats) -> float:
        """The back end's cosine between the speech behind two sets of evidence, and not of either with the model."""
        forms = (np.split(each.sum(axis=0)[Column.COSINES + len(self._system.names) :], 2) for each in (first, second))
        (one, one_weighted), (other, other_weighted) = forms
        return float(one @ other_weighted / np.sqrt((one @ one_weighted) * (other @ other_weighted) + 1e-9))

    def llr(self, evidence: Floats) -> float:
        return self._system.calibration.llr(evidence)
