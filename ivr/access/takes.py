"""Recording takes that are fit to be references, asking again for those that are not."""

from collections.abc import Sequence

from ivr.access.call import Call, Refusal, Script, speech_of
from ivr.access.log import LoggedAnswer
from ivr.access.steps import Problem, Reason, Result, Topic
from ivr.scoring.engine import Answer, Engine
from ivr.scoring.takes import review_takes
from ivr.scoring.verdicts import Flaw
from ivr.vocabulary import Phrase

_RETAKES_OF_ONE, _RETAKES_FOR_DISAGREEING = 3, 2
_REASONS = {Flaw.NO_SPEECH: Reason.NO_SPEECH, Flaw.WRONG_WORDS: Reason.WRONG_WORDS}


class TooManyRetakes(Refusal):
    pass


def record_takes(
    call: Call,
    engine: Engine,
    topic: Topic,
    phrases: Sequence[Phrase | None],
    *,
    retakes: int | None = None,
    earlier: Sequence[Answer] = (),
    problem: Problem | None = None,
) -> Script[list[Answer]]:
    """One good take of each phrase; None is a word of the caller's choice. `earlier` takes help to judge these."""
    retakes_left = max(_RETAKES_OF_ONE, len(phrases)) if retakes is None else retakes
    good: dict[int, Answer] = {}
    flaws: dict[int, list[Flaw]] = {index: [] for index in range(len(phrases))}
    while missing := [index for index in flaws if index not in good]:
        index = missing[0]
        phrase, problem = phrases[index], Problem(flaws[index][-1]) if flaws[index] else problem
        reply = yield call.ask(topic, phrase=phrase, problem=problem, speech=True)
        answer, problem = engine.hear(speech_of(reply), phrase.words if phrase else ()), None
        good[index] = answer
        # A take that disagrees with its fellows shows only once they are there, so all are reviewed each time.
        reviewed = [answer.flaw] if answer.flaw else review_takes(engine, [*earlier, *good.values()])[len(earlier) :]
        for flawed, flaw in list(zip([index] if answer.flaw else good, reviewed, strict=True)):
            # A take that still disagrees after retakes is how this caller speaks, which is no ground for refusing them.
            spent = retakes_left <= 0 or flaws[flawed].count(Flaw.DISAGREES) >= _RETAKES_FOR_DISAGREEING
            if flaw is None or (flaw is Flaw.DISAGREES and spent):
                continue
            call.draft.answers.append(LoggedAnswer(" ".join(good.pop(flawed).words), "retaken", flaw=flaw))
            flaws[flawed].append(flaw)
            retakes_left -= 1
            if retakes_left < 0 or len(flaws[flawed]) > _RETAKES_OF_ONE:
                raise TooManyRetakes(Result.REJECTED, _REASONS.get(flaw, Reason.BAD_AUDIO))
    answers = [good[index] for index in flaws]
    call.draft.answers += [LoggedAnswer(" ".join(answer.words), "kept") for answer in answers]
    return answers
