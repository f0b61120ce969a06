"""One row of the access log, in the making."""

from dataclasses import asdict, dataclass, field
from datetime import datetime

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from ivr import clock
from ivr.access.details import printable
from ivr.access.log import LoggedAnswer
from ivr.access.references import remember
from ivr.access.steps import Kind, Origin, Reason, Result
from ivr.scoring.replay import Fingerprint
from ivr.store.tables import Attempt, User
from ivr.store.vault import Vault


@dataclass
class Draft:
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
    result: Result = Result.ERROR

    @property
    def call(self) -> str:
        """What a reference carries, to tell which call recorded it."""
        return str(self.id)

    @property
    def seconds(self) -> float:
        return max(round((clock.now() - self.started_at).total_seconds(), 2), 0.0)  # The clock may be set back.

    def begin(self, session: Session) -> int:
        """The new row's id, to be taken as this draft's once the transaction has been committed."""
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
        session.add(row)
        session.flush()
        return row.id

    def concern(self, session: Session, user_id: int | None, vocabulary: str) -> None:
        self.user_id = user_id
        session.execute(update(Attempt).filter_by(id=self.id).values(user_id=user_id, vocabulary=vocabulary))

    def finish(self, session: Session, vault: Vault, result: Result, reason: Reason) -> None:
        self.result = result
        owner = self.user_id and session.scalar(select(User.id).filter_by(id=self.user_id).with_for_update())
        erased = self.user_id is not None and owner is None
        if owner and self.fingerprints:
            remember(session, vault, owner, self.fingerprints, proven=not self.guessing)
        session.execute(
            update(Attempt)
            .filter_by(id=self.id or self.begin(session))
            .values(
                seconds=self.seconds,
                result=result,
                reason=(self.true_reason if result is Result.REJECTED else None) or reason,
                score=None if erased else self.score,
                answer_count=len(self.answers),
                answers=[] if erased else [asdict(answer) for answer in self.answers],
            )
        )
