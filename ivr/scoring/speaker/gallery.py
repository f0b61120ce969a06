"""A fused voiceprint: the vectors of every reference, as recorded and over simulated channels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ivr.audio import Floats
from ivr.scoring.arrays import Arrays, unit
from ivr.scoring.speaker.back_end import SpeakerVectors
from ivr.scoring.speaker.extractor import Extractor, rows_of
from ivr.scoring.system import ReferenceAudio

_ORIGINAL_WEIGHT = 2.0
"""Beside 1 for each simulated copy."""
_STEPS_A_DEVIATION = 24
"""SpeakerVectors are kept in bytes, which at this scale reach five standard deviations."""


class _Row(NamedTuple):
    space: str
    label: str
    reference: str
    weight: float
    vector: NDArray[np.int8]


@dataclass(frozen=True, eq=False)
class Gallery:
    arrays: Arrays
    """A table of rows, sorted by space, with their vectors end to end: spaces differ in width."""

    @classmethod
    def of(cls, takes: Sequence[ReferenceAudio], extractors: Sequence[Extractor], known: Gallery | None) -> Gallery:
        done = defaultdict(list)
        for row in known._rows() if known else ():
            done[row.reference].append(row)
        rows = [row for take in takes for row in done.get(take.digest) or _extracted(take, extractors)]
        spaces, labels, references, weights, vectors = zip(*sorted(rows, key=lambda row: row.space), strict=True)
        names, firsts = np.unique(spaces, return_index=True)
        label_names, label_codes = np.unique(labels, return_inverse=True)
        reference_names, reference_codes = np.unique(references, return_inverse=True)
        offsets = np.cumsum([0, *map(len, vectors)])
        borders = np.append(firsts, len(rows))
        return cls(
            {
                "spaces": names,
                "borders": np.stack([borders, offsets[borders]]),
                "labels": label_names,
                "references": reference_names,
                "codes": np.stack([label_codes, reference_codes]).astype(np.int32),
                "weights": np.array(weights, np.float32),
                "vectors": np.concatenate(vectors),
            }
        )

    @cached_property
    def spaces(self) -> list[str]:
        return list(self.arrays["spaces"].tolist())

    @property
    def labels(self) -> frozenset[str]:
        return frozenset(self.arrays["labels"].tolist())

    @property
    def references(self) -> frozenset[str]:
        return frozenset(self.arrays["references"].tolist())

    def _block(self, space: str) -> tuple[slice, NDArray[np.int8]]:
        place = self.spaces.index(space)
        (first, last), (start, end) = self.arrays["borders"][:, place : place + 2].tolist()
        return slice(first, last), self.arrays["vectors"][start:end].reshape(last - first, -1)

    def vectors(self, space: str) -> SpeakerVectors | None:
        if space not in self.spaces:
            return None
        rows, steps = self._block(space)
        vectors = steps.astype(np.float32)
        vectors *= np.float32(1 / (_STEPS_A_DEVIATION * steps.shape[1] ** 0.5))
        return SpeakerVectors(
            vectors, self.arrays["labels"][self.arrays["codes"][0, rows]], self.arrays["weights"][rows]
        )

    def mean(self, space: str) -> Floats:
        rows, steps = self._block(space)
        return unit(self.arrays["weights"][rows] @ steps.astype(np.float32))

    def _rows(self) -> Iterator[_Row]:
        labels, references = self.arrays["labels"].tolist(), self.arrays["references"].tolist()
        for space in self.spaces:
            rows, steps = self._block(space)
            codes, weights = self.arrays["codes"][:, rows].T.tolist(), self.arrays["weights"][rows].tolist()
            for (label, reference), weight, vector in zip(codes, weights, steps, strict=True):
                yield _Row(space, labels[label], references[reference], weight, vector)


def _extracted(take: ReferenceAudio, extractors: Sequence[Extractor]) -> Iterator[_Row]:
    for extractor in extractors:
        copies = take.copies() if extractor.augmented else ()
        for utterance, weight in [(take.utterance(), _ORIGINAL_WEIGHT), *((copy, 1.0) for copy in copies)]:
            found = extractor.extract(utterance)
            steps = np.rint(found.vectors * (_STEPS_A_DEVIATION * found.vectors.shape[1] ** 0.5)).clip(-127, 127)
            for (space, label), vector in zip(rows_of(extractor.name, found, utterance.labels), steps, strict=True):
                yield _Row(space, label, take.digest, weight, vector.astype(np.int8))
