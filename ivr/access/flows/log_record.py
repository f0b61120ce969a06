"""One row of the access log, in the making."""

from dataclasses import asdict, dataclass, field
from datetime import datetime

from ivr import clock
from ivr.outcomes import Doubt, Kind, Origin, Reason, Result
from ivr.scoring.fingerprint import Fingerprint
from ivr.store.database import Session, add_rows
from ivr.store.queries.calls import update_attempt
from ivr.store.queries.log import LoggedAnswer
from ivr.store.queries.references import remember
from ivr.store.queries.users import user_by_id
from ivr.store.tables import Attempt
from ivr.store.vault import Vault
from ivr.text import printable


@dataclass
class LogRecord:
    kind: Kind
    access_point: str
    origin: Origin
    pilot: bool = False
    started_at: datetime = field(default_factory=lambda: clock.now())
    id: int | None = None
    user_id: int | None = None
    score: float | None = None
    answers: list[LoggedAnswer] = field(default_factory=list)
    fingerprints: list[Fingerprint] = field(default_factory=list)
    guessing: bool = False
    """A claim has been made and not proven. If the call ends so, it counts against its source."""
    true_reason: Reason | None = None
    """Why a claim could never have succeeded, which the caller is not told."""
    doubt: Doubt | None = None
    result: Result = Result.ERROR

    @property
    def call(self) -> str:
        """What a reference carries, to tell which call recorded it."""
        return str(self.id)

    @property
    def seconds(self) -> float:
        return max(round((clock.now() - self.started_at).total_seconds(), 2), 0.0)  # The clock may be set back.

    def begin(self, session: Session) -> int:
        """The new row's id, to be taken as this record's once the transaction has been committed."""
        row = Attempt(
            started_at=self.started_at,
            kind=self.kind,
            via=self.origin.via,
            access_point=printable(self.access_point),
            caller_id=printable(self.origin.caller_id),
            channel=printable(self.origin.channel),
            result=Result.ERROR,
            reason=Reason.INTERRUPTED,
            pilot=self.pilot,
        )
        add_rows(session, row)
        return row.id

    def logged_as(self, row: int) -> None:
        self.id = row

    def resume(self, row: Attempt) -> None:
        """A try that another request began."""
        self.id, self.user_id, self.started_at, self.guessing = row.id, row.user_id, row.started_at, True

    def mark_guessing(self, guessing: bool) -> None:
        self.guessing = guessing

    def conceal(self, reason: Reason | None) -> None:
        self.true_reason = reason

    def note_answer(self, answer: LoggedAnswer, heard: Fingerprint | None = None) -> None:
        self.answers.append(answer)
        self.fingerprints += [heard] if heard else []

    def note_doubt(self, doubt: Doubt) -> None:
        self.doubt = doubt

    def note_score(self, score: float) -> None:
        self.score = round(score, 2)

    def concern(self, session: Session, user_id: int | None, vocabulary: str) -> None:
        self.user_id = user_id
        update_attempt(session, self.id, user_id=user_id, vocabulary=vocabulary)

    def finish(self, session: Session, vault: Vault, result: Result, reason: Reason) -> int:
        """The row's id. A call that ends before it has begun gets its row here."""
        self.result, row = result, self.id or self.begin(session)
        owner = self.user_id and user_by_id(session, self.user_id, for_update=True)
        erased = self.user_id is not None and owner is None
        if owner and self.fingerprints:
            remember(session, vault, owner.id, self.fingerprints, proven=not self.guessing)
        update_attempt(
            session,
            row,
            seconds=self.seconds,
            result=result,
            reason=(self.true_reason if result is Result.REJECTED else None) or reason,
            doubt=self.doubt,
            score=None if erased else self.score,
            answer_count=len(self.answers),
            answers=[] if erased else [asdict(answer) for answer in self.answers],
        )
        return row
