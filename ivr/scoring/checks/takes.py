"""Which takes of an enrolment to ask for again, and why."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from ivr.audio import Floats
from ivr.scoring.answer import Answer
from ivr.scoring.bundle import bundle
from ivr.scoring.checks.take_signs import Signs, measure_signs
from ivr.scoring.idword import odd_one_out
from ivr.scoring.verdicts import Flaw

TAKES_TO_OUTVOTE = 3
"""Of two takes that differ, nobody can tell which is the bad one."""
REASONS = (Flaw.WRONG_WORDS, Flaw.CUT_OFF, Flaw.STRAY_SOUND, Flaw.DISAGREES)

TERMS = (*Signs._fields, "log_words", "one")


class Suspicion(NamedTuple):
    log_odds: float
    reason: Flaw


def review_takes(answers: Sequence[Answer]) -> list[Flaw | None]:
    """For an enrolment so far, or for the takes of an ID word, which have no words.

    A take is only compared once each of its words has three, so a new take can expose an earlier one. A bad take
    also makes those that share its words look bad, so only the worst of them is named: review again once it is redone.
    """
    flaws = [answer.flaw for answer in answers]
    suspects = {
        index: suspicion
        for index, suspicion in enumerate(suspicions(answers))
        if suspicion and suspicion.log_odds > bundle().takes.spoiled_above
    }
    for index, suspicion in suspects.items():
        rivals = (
            other for at, other in suspects.items() if not set(answers[at].words).isdisjoint(answers[index].words)
        )
        if suspicion == max(rivals):
            flaws[index] = suspicion.reason

    wordless = [index for index, answer in enumerate(answers) if not answer.words and not answer.flaw]
    if len(wordless) >= TAKES_TO_OUTVOTE and (odd := odd_one_out([answers[at] for at in wordless])) is not None:
        flaws[wordless[odd]] = Flaw.DISAGREES
    return flaws


def suspicions(answers: Sequence[Answer]) -> list[Suspicion | None]:
    """None for a take that has no words, a flaw of its own, or too few others to be compared with."""
    weights = np.array([bundle().takes.weights[term] for term in TERMS])
    found: list[Suspicion | None] = [None] * len(answers)
    for index, row in deviations(answers).items():
        if row is None:
            found[index] = Suspicion(np.inf, Flaw.CUT_OFF)
        else:
            log_odds = row @ weights[:-1] + weights[-1]
            found[index] = Suspicion(float(logsumexp(log_odds)), REASONS[log_odds.argmax()])
    return found


def deviations(answers: Sequence[Answer]) -> dict[int, Floats | None]:
    """For each take that can be compared: how far each sign is above this caller's usual, then its log word count.

    None for one that is too short even to lay along the other takes of its words.
    """
    usable = {index: answer for index, answer in enumerate(answers) if answer.words and not answer.flaw}
    takes_of = Counter(word for answer in usable.values() for word in set(answer.words))
    comparable = [
        index for index, each in usable.items() if min(map(takes_of.__getitem__, each.words)) >= TAKES_TO_OUTVOTE
    ]
    if not comparable:
        return {}
    signs = dict(zip(usable, measure_signs(list(usable.values())), strict=True))
    if not (measured := [each for each in signs.values() if each]):
        return dict.fromkeys(comparable)
    usual = np.median(measured, axis=0)
    return {
        index: np.append(np.maximum(own - usual, 0), np.log(len(usable[index].words)))
        if (own := signs[index])
        else None
        for index in comparable
    }
