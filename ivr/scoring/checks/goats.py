"""Predicting from an enrolment alone who will often be refused: a "goat" (Doddington et al. 1998)."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ivr.scoring.answer import Answer
from ivr.scoring.bundle import bundle

_CLEAN_SNR = 40.0


def goat_risk(answers: Sequence[Answer]) -> float:
    """How far apart the voices of takes that share a word lie, plus a little for a noisy line. 0 if no takes do."""
    distances = [
        1 - float(one.voice @ other.voice)
        for one, other in combinations(answers, 2)
        if one.words == other.words or not set(one.words).isdisjoint(other.words)
    ]
    if not distances:
        return 0.0
    noise = np.mean([max(_CLEAN_SNR - answer.quality.snr, 0) for answer in answers])
    return float(np.mean(distances) + bundle().goats.risk_a_decibel * noise)
