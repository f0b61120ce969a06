"""Recording takes that are fit to be references, asking again for those that are not."""

from collections.abc import Sequence
from functools import partial

from ivr.access.flows.call import Call, Refusal, Script, speech_of
from ivr.access.steps import PROBLEM_OF, Notice, Problem, Topic
from ivr.outcomes import Reason, Result
from ivr.scoring.answer import Answer
from ivr.scoring.bundle import bundle
from ivr.scoring.engine import Engine
from ivr.scoring.verdicts import Flaw
from ivr.store.queries.log import LoggedAnswer
from ivr.store.queries.references import Recorded, read_takes
from ivr.store.tables import Voice
from ivr.vocabulary import Phrase

_RETAKES_OF_ONE, _RETAKES_FOR_DIFFERING = 3, 2
_FEWEST_FOR_PROGRESS = 6
_DIFFERENCES = (Flaw.DISAGREES, Flaw.STRAY_SOUND, Flaw.CUT_OFF)
"""Found only by comparing takes, which can blame the wrong one."""
_REASONS = {Flaw.NO_SPEECH: Reason.NO_SPEECH, Flaw.WRONG_WORDS: Reason.WRONG_WORDS}


class TooManyRetakes(Refusal):
    pass


def takes_on_record(call: Call, engine: Engine, voice: Voice, *, without: str | None = None) -> list[Answer]:
    """The enrolment's own, to compare a few new ones with."""
    with call.service.database.reading() as session:
        takes = read_takes(session, call.service.vault, voice)
    own = (take.reference for take in takes if take.source in (Recorded.ENROLMENT, Recorded.REPAIR))
    return [engine.hear(each.samples, each.words) for each in own if without not in each.words]


def record_takes(
    call: Call,
    engine: Engine,
    topic: Topic,
    phrases: Sequence[Phrase | None],
    *,
    retakes: int | None = None,
    earlier: Sequence[Answer] = (),
    other_handset: bool = False,
    problem: Problem | None = None,
) -> Script[list[Answer]]:
    """One good take of each phrase; None is a word of the caller's choice.

    `earlier` takes help to judge these; from an `other_handset`, they can only tell the wrong words.
    """
    retakes_left = max(_RETAKES_OF_ONE, len(phrases)) if retakes is None else retakes
    good: dict[int, Answer] = {}
    flaws: dict[int, list[Flaw]] = {index: [] for index in range(len(phrases))}
    while missing := [index for index in flaws if index not in good]:
        index = missing[0]
        phrase, problem = phrases[index], PROBLEM_OF[flaws[index][-1]] if flaws[index] else problem
        if topic is Topic.TAKE and len(phrases) >= _FEWEST_FOR_PROGRESS and not flaws[index]:
            marks = {(len(phrases) + 1) // 2: [Notice.HALFWAY], len(phrases) - 1: [Notice.LAST_ONE]}
            call.tell(*marks.get(index, ()))
        reply = yield call.ask(topic, phrase=phrase, problem=problem, speech=True, progress=(index + 1, len(phrases)))
        answer, problem = call.heard(speech_of(reply), partial(engine.hear, words=phrase.words if phrase else ())), None
        good[index] = answer
        if not (answer.flaw or earlier or len(good) == len(phrases)):
            continue  # Comparing takes delays the next prompt, so it waits until they are all there.
        reviewed = [answer.flaw] if answer.flaw else engine.review_takes([*earlier, *good.values()])[len(earlier) :]
        for flawed, flaw in list(zip([index] if answer.flaw else good, reviewed, strict=True)):
            # Where retakes differ in the same way, it is the caller's manner or the other takes that are odd.
            spent = retakes_left <= 0 or sum(each in _DIFFERENCES for each in flaws[flawed]) >= _RETAKES_FOR_DIFFERING
            if flaw is None or (flaw in _DIFFERENCES and not answer.flaw and (spent or other_handset)):
                continue
            if flaw is Flaw.WRONG_WORDS and other_handset and _world_hears_the_words(good[flawed]):
                continue
            call.record.note_answer(LoggedAnswer(" ".join(good.pop(flawed).words), "retaken", flaw=flaw))
            flaws[flawed].append(flaw)
            retakes_left -= 1
            if retakes_left < 0 or len(flaws[flawed]) > _RETAKES_OF_ONE:
                raise TooManyRetakes(Result.REJECTED, _REASONS.get(flaw, Reason.BAD_AUDIO))
    answers = [good[index] for index in flaws]
    for answer in answers:
        call.record.note_answer(LoggedAnswer(" ".join(answer.words), "kept"))
    return answers


def _world_hears_the_words(answer: Answer) -> bool:
    """Another handset can make right words unlike the earlier takes of them."""
    return (fits := answer.word_fits) is not None and bool(fits.min() > bundle().words.hmm_wrong_below)
