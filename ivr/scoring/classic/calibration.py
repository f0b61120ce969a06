"""From raw scores to the log-likelihood ratio of a word, an answer or a whole call.

A raw score's range changes with the speaker and the room, so it is first put on the claimed speaker's own scale:
0 where strangers usually score, and 1 where the speaker's references score against each other. On that scale the
mean of a call's words is taken for Gaussian, around 0 for a stranger and around `reach` for the owner.
"""

from dataclasses import astuple, dataclass

import numpy as np

from ivr.audio import Floats
from ivr.scoring.arrays import Arrays

_LEAST_GAP = 0.9
"""Of the usual one: references that disagree must not make a speaker easy to pass for."""
_UNMEASURED_GAP = 1.5
"""Of the usual one, for an enrolment that says no word twice."""
_FARTHEST = 2.0
"""No single word can carry a call, or sink it."""


@dataclass(frozen=True)
class Calibration:
    level: float
    """Strangers' mean raw score."""
    gap: float
    """How much higher references usually score against each other."""
    reach: float
    between: float
    """The variance that all words of a stranger's call share, and that no number of words averages away."""
    within: float
    """The variance that is each word's own."""

    def scaled(self, scores: Floats, own: float | None) -> Floats:
        """`own` is the raw score of the speaker's references against each other."""
        gap = _UNMEASURED_GAP * self.gap if own is None else max(own - self.level, _LEAST_GAP * self.gap)
        return np.clip((scores - self.level) / gap, -_FARTHEST, _FARTHEST)

    def likelihood_ratio(self, scaled: Floats) -> float:
        """For words of one call. Those that are NaN say nothing."""
        if not (judged := scaled[~np.isnan(scaled)].tolist()):
            return 0.0
        mean: float = sum(judged) / len(judged)
        return self.reach * (mean - self.reach / 2) / (self.between + self.within / len(judged))

    def arrays(self) -> Arrays:
        return {"calibration": np.array(astuple(self))}

    @classmethod
    def of(cls, arrays: Arrays) -> "Calibration":
        return cls(*arrays["calibration"].tolist())
