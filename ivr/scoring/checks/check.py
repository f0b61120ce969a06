"""The protocol for a check on an answer. A new one is a function like those beside this file, listed in `engine.py`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ivr.scoring.answer import Answer
from ivr.scoring.checks.pronunciation import Pronunciation
from ivr.scoring.fingerprint import History
from ivr.scoring.verdicts import Flaw, Verdict


@dataclass(frozen=True)
class Context:
    """What is known of the claimed speaker and of the call."""

    pronunciation: Pronunciation
    history: History
    earlier: Sequence[Answer]
    score: float
    """Of this answer alone."""


@dataclass(frozen=True, eq=False)
class Objection:
    """Why an answer cannot count for the caller."""

    verdict: Verdict
    flaw: Flaw | None = None
    words: NDArray[np.bool_] | None = None
    """Where it concerns only some of the words: which. The others may still count against the caller."""


class Check(Protocol):
    def __call__(self, answer: Answer, context: Context, /) -> Objection | None:
        """For an answer with speech in it."""
