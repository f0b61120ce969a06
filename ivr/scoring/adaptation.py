"""Which references a speaker keeps as accepted answers join them."""

from collections import Counter
from collections.abc import Sequence

from ivr.scoring.voiceprint import Reference

_LEARNT_TAKES_A_WORD = 4
_MOST_LEARNT = 40


def retained(references: Sequence[Reference]) -> list[int]:
    """Given oldest first. The enrolment's own all stay, so that the voiceprint can never drift wholly to another voice.

    A learnt one stays while one of its words has few newer takes.
    """
    newer: Counter[str] = Counter()
    learnt: list[int] = []
    for index in reversed(range(len(references))):
        words = references[index].words or ("",)
        wanted = len(learnt) < _MOST_LEARNT and min(newer[word] for word in words) < _LEARNT_TAKES_A_WORD
        if references[index].learnt and wanted:
            learnt.append(index)
            newer.update(words)
    return [index for index, reference in enumerate(references) if not reference.learnt or index in learnt]
