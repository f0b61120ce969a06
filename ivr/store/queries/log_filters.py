"""Conditions on the access log, and the choice of the one whose index a search goes by.

SQLite does not know which values are rare, and by the wrong index it reads the whole log to find nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, and_, func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from ivr.outcomes import Kind
from ivr.phones import spellings_of
from ivr.store.queries.users import matching
from ivr.store.tables import UNUSUAL_CALL, Attempt, User

_COMMON_ROWS = 20_000
_PHONES_SPELT = 50


class Purpose(StrEnum):
    """Each call has one. Only the first can open anything."""

    LIVE = "live"
    PILOT = "pilot"
    TRIAL = "trial"
    ENROLMENT = "enrolment"
    ADMINISTRATION = "administration"


@dataclass(frozen=True)
class Filter:
    indexed: ColumnElement[bool]
    unindexed: ColumnElement[bool]
    """The same, written so that no index serves it."""
    in_order: bool = True
    """Whether its index yields the newest rows first. If not, all its rows have to be read and sorted."""


def equal(column: InstrumentedAttribute[Any], value: int | str) -> Filter:
    return Filter(column == value, column + (0 if isinstance(value, int) else "") == value)


def concerning(session: Session, text: str, country: str | None) -> Filter:
    """The calls of matching users, those from their phones in which nobody was claimed, or from that caller ID."""
    users = select(User.id).where(matching(text))
    phones = session.scalars(select(User.phone).where(matching(text), User.phone.is_not(None)).limit(_PHONES_SPELT))
    theirs = sorted({form for phone in phones for form in spellings_of(phone or "", country)})
    typed, unclaimed = sorted(spellings_of(text, country)), (Attempt.user_id + 0).is_(None)

    def condition(user_id: Any, caller_id: Any) -> ColumnElement[bool]:
        found: ColumnElement[bool] = user_id.in_(users) | caller_id.in_(typed)
        return found | (unclaimed & caller_id.in_(theirs)) if theirs else found

    indexed = condition(Attempt.user_id, Attempt.caller_id)
    return Filter(indexed, condition(Attempt.user_id + 0, Attempt.caller_id + ""), in_order=False)


def having(purpose: Purpose) -> ColumnElement[bool]:
    trial = Attempt.via == "browser"
    if purpose is Purpose.TRIAL:
        return trial
    if purpose in (Purpose.LIVE, Purpose.PILOT):
        return ~trial & (Attempt.kind == Kind.VERIFICATION) & (Attempt.pilot == (purpose is Purpose.PILOT))
    return ~trial & (Attempt.kind == purpose)


def unusual(purpose: Purpose) -> Filter:
    """For any purpose but the first."""
    return Filter(and_(UNUSUAL_CALL, having(purpose)), having(purpose))


def by_rarest(session: Session, filters: Sequence[Filter]) -> list[ColumnElement[bool]]:
    """Where all are common, the first leads."""

    def rows(each: Filter) -> int:
        some = select(Attempt.id).where(each.indexed).limit(_COMMON_ROWS).subquery()
        return session.scalars(select(func.count()).select_from(some)).one()

    fewest, place = min((rows(each), place) for place, each in enumerate(filters))
    leader = filters[place] if filters[place].in_order or fewest < _COMMON_ROWS else None
    return [each.indexed if each is leader else each.unindexed for each in filters]
