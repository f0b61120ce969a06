"""Predicting from an enrolment alone who will often be refused: a "goat"."""

from collections.abc import Sequence

import numpy as np

from ivr.scoring.arrays import unit
from ivr.scoring.engine import Answer, Engine

LIKELY_GOAT = 0.6


def goat_risk(engine: Engine, answers: Sequence[Answer]) -> float:
    """How far each take's voice lies from the rest, on average."""
    if len(answers) < 2:
        return 0.0
    voices = np.array([answer.voice for answer in answers])
    return 1 - float((voices * unit(voices.sum(axis=0) - voices)).sum(axis=1).mean())
