"""Running a script as a `Conversation`.

A script is a generator that yields each question and is sent its reply, so a policy reads from top to bottom. It ends
by raising `Refusal`, or by returning an outcome that it has already committed to the log. Whatever else happens, the
outcome is a failure.
"""

import logging
import threading
from collections.abc import Callable, Collection, Generator
from dataclasses import replace
from typing import Any, cast

import numpy as np

from ivr import clock
from ivr.access.events import ResultEvent
from ivr.access.flows.log_record import LogRecord
from ivr.access.limits import Source
from ivr.access.resources import Resources
from ivr.access.steps import Ask, Notice, Problem, Reply, Step, Topic
from ivr.audio import RATE, Samples
from ivr.errors import InputError
from ivr.outcomes import Kind, Origin, Outcome, Reason, Result
from ivr.scoring.engine import Claimant, Engine
from ivr.settings import AccessPoint
from ivr.store.database import DatabaseError
from ivr.store.tables import User
from ivr.vocabulary import Vocabulary, vocabulary_for

logger = logging.getLogger(__name__)

TRIES_AT_KEYS = 3
LONGEST_ANSWER_SECONDS = 20

type Script[Returned] = Generator[Ask, Reply, Returned]


class Refusal(Exception):
    def __init__(self, result: Result, reason: Reason) -> None:
        self.result, self.reason = result, reason


def speech_of(reply: Reply) -> Samples:
    """Keys where speech was wanted are silence. So is anything too long to be an answer."""
    if isinstance(reply, str) or reply.ndim != 1 or len(reply) > LONGEST_ANSWER_SECONDS * RATE:
        return np.zeros(0, np.float32)
    return reply


class Call:
    def __init__(
        self,
        service: Resources,
        kind: Kind,
        access_point: str,
        origin: Origin,
        script: Callable[[Call], Script[Outcome]],
        point: AccessPoint | None = None,
    ) -> None:
        self.service = service
        name = access_point.strip().lower()
        self._unread: Exception | None = None
        try:
            service.follow()
        except Exception as error:  # the call fails as it starts: the rules that are at hand may be old ones
            self._unread = error
        point = point or service.settings.access_points.get(name)
        self._known, self.point = point is not None, point or AccessPoint()
        self.vocabulary = service.vocabularies[self.point.vocabulary]
        self.language = self.point.language or self.vocabulary.language
        self._engine: Engine | None = None
        self._claimant: Claimant | None = None
        self._ahead: tuple[Samples, object] | None = None
        self._brief, self._rung, self._for_user = False, False, ""
        self._notices: tuple[Notice, ...] = ()
        self.wording: str | None = None
        self.record = LogRecord(kind, name, origin, pilot=self.point.pilot and kind is Kind.VERIFICATION)
        self.source = Source(service.store, name, origin)
        self._script = script(self)
        self._after_failure: Callable[[], None] | None = None
        self._topics: set[Topic] = set()
        self._step: Step | None = None
        self._lock = threading.Lock()

    def start(self) -> Step:
        return self._advance(self._begin)

    def reply(self, reply: Reply) -> Step:
        return self._advance(lambda: self._script.send(reply))

    def refuse(self) -> Outcome:
        return self._end(Result.BUSY, Reason.TOO_MANY_CALLS)

    def close(self, unfinished: Result = Result.HANGUP, cause: Reason = Reason.FAULT) -> Outcome:
        return self._end(*((unfinished, Reason.HUNG_UP) if unfinished is Result.HANGUP else (Result.ERROR, cause)))

    def heard_all(self, samples: Samples) -> bool:
        step, engine = self._step, self._engine
        try:
            if not isinstance(step, Ask):
                return False
            found: object = None
            if step.topic is Topic.ID_WORD:
                found = self.service.id_words.identify(samples, clearly=True)
            elif step.phrase and engine:
                found = engine.hear_if_whole(samples, step.phrase.words, self._claimant)
            self._ahead = None if found is None else (samples, found)
            return found is not None
        except Exception:
            logger.exception("Listening for the end of an answer failed")
            return False

    def heard[Found](self, samples: Samples, work: Callable[[Samples], Found]) -> Found:
        """`work(samples)`, unless that was done already in the pause that ended them."""
        ahead, self._ahead = self._ahead, None
        return cast(Found, ahead[1]) if ahead and ahead[0] is samples else work(samples)

    def ask(self, topic: Topic, **how: Any) -> Ask:
        first = topic not in self._topics
        opening = {} if self._topics else {"rung": self._rung, "for_user": self._for_user}
        notices, self._notices = self._notices, ()
        self._topics.add(topic)
        how |= opening | {"first": first, "brief": self._brief, "words_in": self.vocabulary.language}
        return Ask(topic, self.language, notices=notices, **how)

    def tell(self, *notices: Notice) -> None:
        """Before the next question."""
        self._notices += notices

    def note_wording(self, text: str) -> None:
        self.wording = text

    def ask_keys(
        self,
        topic: Topic,
        most: int,
        valid: Callable[[str], object],
        *,
        problem: Problem | None = None,
        optional: bool = False,
        **how: Any,
    ) -> Script[str | None]:
        """None if no valid keys came in a few tries. An `optional` question is not put again after silence."""
        for _ in range(TRIES_AT_KEYS):
            reply = yield self.ask(topic, keys=most, problem=problem, **how)
            keys = reply if isinstance(reply, str) else ""
            if keys and valid(keys):
                return keys
            if optional and not keys:
                break
            problem = Problem.NOT_VALID if keys else Problem.NO_KEYS
        return None

    def listen_with(self, engine: Engine, claimant: Claimant | None = None) -> None:
        """For telling when an answer is complete."""
        self._engine, self._claimant = engine, claimant

    def after_failure(self, conclude: Callable[[], None]) -> None:
        """To be done if the call ends with its claim unproven, by a hang-up too."""
        self._after_failure = conclude

    def be_brief(self, brief: bool) -> None:
        self._brief = brief

    def announce(self, number: str = "") -> None:
        """We rang a telephone that anybody may answer. The first question says who is calling, and for which user."""
        self._rung, self._for_user = True, number

    def switch_to(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self.language = vocabulary, vocabulary.language

    def address(self, user: User | None, *, enrolled: Collection[str] | None) -> None:
        """Go on in the user's language, as far as the site has it. With `enrolled` None, the words stay as they are."""
        if not (user and user.language):
            return
        if enrolled is not None:
            usual = self.service.vocabularies[self.point.vocabulary]
            self.vocabulary = vocabulary_for(self.service.vocabularies, usual, user.language, enrolled)
        if user.language in self.service.languages:
            self.language = user.language

    def forget_language(self) -> None:
        """Back to the access point's, for the next person on the line."""
        self.vocabulary = self.service.vocabularies[self.point.vocabulary]
        self.language = self.point.language or self.vocabulary.language

    def leave_door_shut(self) -> None:
        self.point = self.point.model_copy(update={"door": None})

    def set_aside(self) -> None:
        """Let go of an attempt that another request will finish."""
        self._script.close()
        self._move_to(Outcome(Result.ERROR, Reason.INTERRUPTED))

    def begin_again(self, kind: Kind) -> None:
        """Log the rest of the call as an attempt of its own."""
        self.record, self._brief = LogRecord(kind, self.record.access_point, self.record.origin), False
        self._claimant = None
        self._log_start()

    def _begin(self) -> Ask:
        if self._unread:
            raise self._unread
        if not self._known:
            logger.error(
                "The dialplan names the access point %r, which is not in the settings", self.record.access_point
            )
            raise Refusal(Result.ERROR, Reason.UNKNOWN_ACCESS_POINT)
        if self.record.id is None:
            self._log_start()
        return next(self._script)

    def _log_start(self) -> None:
        with self.service.database.writing() as session:
            row = self.record.begin(session)
        self.record.logged_as(row)

    def _advance(self, step: Callable[[], Ask]) -> Step:
        with self._lock:
            if isinstance(self._step, Outcome):
                return self._step
            try:
                return self._move_to(step())
            except StopIteration as returned:
                outcome: Outcome = replace(
                    returned.value, language=self.language, brief=self._brief, doubt=self.record.doubt
                )
            except Refusal as refusal:
                outcome = self._fail(refusal.result, refusal.reason)
            except Exception as error:
                logger.error("A call failed: %s", error, exc_info=not isinstance(error, InputError))
                outcome = self._fail(
                    Result.ERROR, Reason.DATABASE if isinstance(error, DatabaseError) else Reason.FAULT
                )
            return self._conclude(outcome)

    def _end(self, result: Result, reason: Reason) -> Outcome:
        with self._lock:
            if isinstance(self._step, Outcome):
                return self._step
            self._script.close()
            return self._conclude(self._fail(result, reason))

    def _fail(self, result: Result, reason: Reason) -> Outcome:
        try:
            with self.service.database.writing() as session:
                row = self.record.finish(session, self.service.vault, result, reason)
                if guessed := self.record.guessing and result is not Result.ERROR:
                    self.source.count_failure(session)
            self.record.logged_as(row)
            if guessed and self._after_failure:
                self._after_failure()
        except Exception as error:
            logger.error("A call that ended as %s could not be logged: %s", result, error)
        return Outcome(result, reason, self.language, doubt=self.record.doubt)

    def _move_to(self, step: Step) -> Step:
        self.service.background.count_calls(isinstance(step, Ask) - isinstance(self._step, Ask))
        self._step = step
        if isinstance(step, Outcome):
            self._after_failure = None  # It holds the call's audio in a cycle.
        return step

    def _conclude(self, outcome: Outcome) -> Outcome:
        self._move_to(outcome)
        record = self.record
        self.service.events.announce(
            ResultEvent(
                attempt=record.id,
                at=clock.now(),
                kind=record.kind,
                access_point=record.access_point,
                origin=record.origin,
                outcome=outcome,
                pilot=record.pilot,
                logged_result=record.result if outcome.reason is Reason.PILOT else outcome.result,
                seconds=record.seconds,
                answers=len(record.answers),
            )
        )
        return outcome
