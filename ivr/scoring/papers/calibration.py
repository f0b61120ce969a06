"""From raw scores to the log-likelihood ratio of a word, an answer or a whole call.

A raw score's range changes with the speaker and the room, so it is first put on the claimed speaker's own scale:
0 where strangers usually score, and 1 where the speaker's references score against each other. On that scale the
mean of a call's words is taken for Gaussian, around 0 for a stranger. For the owner it is around one of two means:
that on the line of the enrolment, and that on another.
"""

import math
from dataclasses import astuple, dataclass

import numpy as np

from ivr.audio import Floats
from ivr.scoring.arrays import Arrays

_SAME_LINE = 0.7
"""The share of an owner's calls that are expected on a line like the enrolment's."""
_UNMEASURED_GAP = 1.5
"""Of the usual one, for an enrolment that says no word twice."""
_FARTHEST = 2.0
"""No single word can carry a call, or sink it."""


@dataclass(frozen=True)
class GaussianCalibration:
    level: float
    """Strangers' mean raw score."""
    gap: float
    """How much higher references usually score against each other."""
    same_line: float
    """The owner's mean, on the speaker's scale."""
    other_line: float
    between: float
    """The variance that all words of a stranger's call share, and that no number of words averages away."""
    within: float
    """The variance that is each word's own."""

    def scaled(self, scores: Floats, own: float | None) -> Floats:
        """`own` is the raw score of the speaker's references against each other."""
        # Never less than the usual gap: references that disagree must not make a speaker easy to pass for.
        gap = _UNMEASURED_GAP * self.gap if own is None else max(own - self.level, self.gap)
        return np.clip((scores - self.level) / gap, -_FARTHEST, _FARTHEST)

    def llr(self, scaled: Floats) -> float:
        """For words of one call. Those that are NaN say nothing."""
        if not (judged := scaled[~np.isnan(scaled)].tolist()):
            return 0.0
        mean, variance = sum(judged) / len(judged), self.between + self.within / len(judged)
        same, other = (owner * (mean - owner / 2) / variance for owner in (self.same_line, self.other_line))
        return float(np.logaddexp(same + math.log(_SAME_LINE), other + math.log(1 - _SAME_LINE)))

    def arrays(self) -> Arrays:
        return {"calibration": np.array(astuple(self))}

    @classmethod
    def of(cls, arrays: Arrays) -> GaussianCalibration:
        return cls(*arrays["calibration"].tolist())
