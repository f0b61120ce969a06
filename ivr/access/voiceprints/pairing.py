"""Finding recordings that were handed over with the wrong phrases."""

from collections.abc import Sequence

import numpy as np

from ivr.errors import InputError
from ivr.scoring.answer import Answer
from ivr.scoring.checks.take_signs import measure_signs
from ivr.scoring.engine import Engine
from ivr.scoring.verdicts import Flaw

# Between the right and the wrong pairings of `benchmarks/pairing.py`.
_WORST_FIT, _WORST_FIT_IF_SUSPECT = -3.0, 0.0
_MOST_USUAL_OTHER_WORD = 0.5


def require_right_words(engine: Engine, answers: Sequence[Answer]) -> None:
    """A call's review finds a take that is unlike its fellows. Here all may be wrong alike, so it is not enough."""
    signs = [each.other_word for each in measure_signs([each for each in answers if not each.flaw] or answers) if each]
    if signs and np.median(signs) > _MOST_USUAL_OTHER_WORD:
        raise InputError("Most recordings do not hold the words of their phrases. Check that the pairs are in step.")
    for place, (answer, flaw) in enumerate(zip(answers, engine.review_takes(answers), strict=True), 1):
        suspect, fits = flaw is Flaw.WRONG_WORDS, answer.word_fits
        if suspect if fits is None else fits.mean() < (_WORST_FIT_IF_SUSPECT if suspect else _WORST_FIT):
            raise InputError(
                f'Recording {place} does not sound like "{" ".join(answer.words)}". '
                "Check that it is paired with its own phrase, or record it again."
            )
