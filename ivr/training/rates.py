"""Error rates from scored trials, with confidence intervals. Rates are fractions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Doubles = NDArray[np.float64]

TARGET_PRIOR = 0.01
"""For the detection cost, with both errors at the same price."""
_RESAMPLINGS = 300


@dataclass(frozen=True)
class Curve:
    """Both error rates when scores above each threshold are accepted."""

    thresholds: Doubles
    false_rejections: Doubles
    false_acceptances: Doubles

    def equal_error_rate(self) -> float:
        even = np.abs(self.false_rejections - self.false_acceptances).argmin()
        return float(self.false_rejections[even] + self.false_acceptances[even]) / 2

    def least_cost(self) -> float:
        """minDCF, scaled so that refusing everybody costs 1."""
        return float((self.false_rejections + self.false_acceptances * (1 - TARGET_PRIOR) / TARGET_PRIOR).min())

    def rejections_at(self, false_acceptance: float) -> float:
        return float(self.false_rejections[(self.false_acceptances <= false_acceptance).argmax()])


@dataclass(frozen=True)
class Trials:
    scores: Doubles
    speakers: NDArray[np.str_]
    claimed: NDArray[np.str_]
    rows: NDArray[np.intp]

    def __getitem__(self, chosen: NDArray[np.bool_]) -> Trials:
        return Trials(self.scores[chosen], self.speakers[chosen], self.claimed[chosen], self.rows[chosen])

    @classmethod
    def joined(cls, parts: Sequence[Trials]) -> Trials:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @cached_property
    def genuine(self) -> NDArray[np.bool_]:
        same: NDArray[np.bool_] = self.speakers == self.claimed
        return same

    @property
    def has_both(self) -> bool:
        return bool(self.genuine.any() and not self.genuine.all())

    @cached_property
    def _ranks(self) -> tuple[Doubles, NDArray[Any]]:
        thresholds, ranks = np.unique(self.scores, return_inverse=True)
        return thresholds, ranks

    def curve(self, weights: Doubles | None = None) -> Curve:
        """Needs `has_both`."""
        thresholds, ranks = self._ranks
        weights = np.ones(len(ranks)) if weights is None else weights
        rejected, refused = (np.bincount(ranks, weights * side).cumsum() for side in (self.genuine, ~self.genuine))
        return Curve(thresholds, rejected / rejected[-1], 1 - refused / refused[-1])

    def resampled(self, measure: Callable[[Curve], float]) -> Doubles:
        """With whole speakers drawn anew, since one speaker's trials are not independent. Always the same draws."""
        names, codes = np.unique(np.stack([self.speakers, self.claimed]), return_inverse=True)
        speaker, claimed = codes.reshape(2, -1)
        rng, measured = np.random.default_rng(0), []
        for _ in range(_RESAMPLINGS):
            drawn = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))
            weights = (drawn[speaker] * np.where(self.genuine, 1, drawn[claimed])).astype(float)
            if weights[self.genuine].any() and weights[~self.genuine].any():
                measured.append(measure(self.curve(weights)))
        return np.array(measured)

    def interval(self, measure: Callable[[Curve], float]) -> tuple[float, float]:
        """95%."""
        low, high = np.percentile(self.resampled(measure), [2.5, 97.5])
        return float(low), float(high)
