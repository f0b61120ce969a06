"""Call-backs: we ring a user to verify them. The answered call may reach any node, and brings an id with it."""

import re
import secrets
from dataclasses import dataclass
from datetime import timedelta

from ivr import clock
from ivr.outcomes import Result
from ivr.store.database import Session, add_rows
from ivr.store.folder import Store
from ivr.store.queries.audit import note
from ivr.store.queries.calls import attempt_row, call_back_row
from ivr.store.queries.log import Entry, entry
from ivr.store.queries.users import user_by_id, user_row
from ivr.store.tables import User
from ivr.store.web_tables import CallBack

_PREFIX = "ring-"
_ANSWER_WITHIN = timedelta(minutes=1)
_NOBODY_THERE = "The call was answered, but nobody pressed 1 to begin. It may have reached voicemail."


@dataclass(frozen=True)
class Progress:
    """Neither is set while the telephone rings."""

    call: Entry | None = None
    problem: str | None = None


def is_id(text: str) -> bool:
    return re.fullmatch(_PREFIX + "[0-9a-f]{32}", text) is not None


def answer(session: Session, passed: str, attempt_id: int | None) -> User | None:
    """Whom the call-back with this id is for. It serves one call."""
    row = call_back_row(session, passed, for_update=True)
    if row is None or row.attempt_id is not None or _problem(row):
        return None
    row.attempt_id, row.problem = attempt_id, _NOBODY_THERE
    return user_by_id(session, row.user_id)


def reached(session: Session, call_back: str) -> None:
    """A person has answered."""
    if row := call_back_row(session, call_back, for_update=True):
        row.problem = None


class CallBacks:
    def __init__(self, store: Store) -> None:
        self._database = store.database

    def begin(self, number: str, *, actor: str) -> str:
        """The id to pass through the dialplan."""
        with self._database.writing() as session:
            user = user_row(session, number)
            row = CallBack(id=_PREFIX + secrets.token_hex(16), user_id=user.id, created_at=clock.now())
            add_rows(session, row)
            note(session, actor, "ring to verify", user.id)
        return row.id

    def fail(self, call_back: str, problem: str) -> None:
        with self._database.writing() as session:
            if (row := call_back_row(session, call_back, for_update=True)) and row.attempt_id is None:
                row.problem = problem

    def progress(self, call_back: str) -> Progress | None:
        with self._database.reading() as session:
            row = call_back_row(session, call_back) if is_id(call_back) else None
            if row and row.attempt_id is not None:
                call = entry(attempt_row(session, row.attempt_id))
                if not (row.problem and call.result in (Result.UNIDENTIFIED, Result.HANGUP)):
                    return Progress(call=call)
            return Progress(problem=_problem(row)) if row else None


def _problem(row: CallBack) -> str | None:
    overdue = abs(clock.now() - row.created_at) > _ANSWER_WITHIN
    return row.problem or ("The call did not reach Voicelatch. Check the PBX's dialplan." if overdue else None)
