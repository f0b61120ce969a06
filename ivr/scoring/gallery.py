"""A fused voiceprint: the vectors of every reference, as recorded and over simulated lines."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ivr.audio import Floats
from ivr.scoring.arrays import Arrays, unit
from ivr.scoring.crowd import Vectors
from ivr.scoring.pieces import NETWORK, PUBLISHED, Describer
from ivr.scoring.system import Take

_ORIGINAL_WEIGHT = 2.0
"""Beside 1 for each simulated copy."""
_STEPS_A_DEVIATION = 24
"""Vectors are kept in bytes, which at this scale reach five standard deviations."""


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
    def of(cls, takes: Sequence[Take], describer: Describer, known: "Gallery | None") -> "Gallery":
        done = defaultdict(list)
        for row in known._rows() if known else ():
            done[row.reference].append(row)
        rows = [row for take in takes for row in done.get(take.digest) or _describe(take, describer)]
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

    def vectors(self, space: str) -> Vectors | None:
        if space not in self.spaces:
            return None
        rows, steps = self._block(space)
        vectors = steps.astype(np.float32)
        vectors *= np.float32(1 / (_STEPS_A_DEVIATION * steps.shape[1] ** 0.5))
        return Vectors(vectors, self.arrays["labels"][self.arrays["codes"][0, rows]], self.arrays["weights"][rows])

    def voice(self) -> Floats:
        rows, steps = self._block(NETWORK)
        return unit(self.arrays["weights"][rows] @ steps.astype(np.float32))

    def _rows(self) -> Iterator[_Row]:
        labels, references = self.arrays["labels"].tolist(), self.arrays["references"].tolist()
        for space in self.spaces:
            rows, steps = self._block(space)
            codes, weights = self.arrays["codes"][:, rows].T.tolist(), self.arrays["weights"][rows].tolist()
            for (label, reference), weight, vector in zip(codes, weights, steps, strict=True):
                yield _Row(space, labels[label], references[reference], weight, vector)


def _describe(take: Take, describer: Describer) -> Iterator[_Row]:
    for hearing, weight in [(take.hearing(), _ORIGINAL_WEIGHT), *((copy, 1.0) for copy in take.copies())]:
        # A published model is too slow to hear the copies too.
        pieces = describer.describe(hearing, built_in_only=hearing is not take.hearing())
        vectors = [
            *zip(pieces.spaces, pieces.labels, pieces.adapted, strict=True),
            *((NETWORK, label, vector) for label, vector in zip(pieces.labels, pieces.embeddings, strict=True)),
        ]
        if pieces.published is not None:
            vectors.append((PUBLISHED, " ".join(pieces.labels), pieces.published))
        for space, label, vector in vectors:
            steps = np.rint(vector * (_STEPS_A_DEVIATION * len(vector) ** 0.5)).clip(-127, 127).astype(np.int8)
            yield _Row(space, label, take.digest, weight, steps)
