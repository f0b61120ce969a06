"""Conditions on the access log, and the choice of the one whose index a search goes by.

SQLite does not know which values are rare, and by the wrong index it reads the whole log to find nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from ivr.store.queries.users import matching
from ivr.store.tables import Attempt, User

_COMMON_ROWS = 20_000


@dataclass(frozen=True)
class Filter:
    indexed: ColumnElement[bool]
    unindexed: ColumnElement[bool]
    """The same, written so that no index serves it."""
    in_order: bool = True
    """Whether its index yields the newest rows first. If not, all its rows have to be read and sorted."""


def equal(column: InstrumentedAttribute[Any], value: int | str) -> Filter:
    return Filter(column == value, column + (0 if isinstance(value, int) else "") == value)


def concerning(text: str) -> Filter:
    users, caller = select(User.id).where(matching(text)), equal(Attempt.caller_id, text)
    indexed, unindexed = Attempt.user_id.in_(users), (Attempt.user_id + 0).in_(users)
    return Filter(indexed | caller.indexed, unindexed | caller.unindexed, in_order=False)


def by_rarest(session: Session, filters: Sequence[Filter]) -> list[ColumnElement[bool]]:
    """Where all are common, the first leads."""

    def rows(each: Filter) -> int:
        some = select(Attempt.id).where(each.indexed).limit(_COMMON_ROWS).subquery()
        return session.scalars(select(func.count()).select_from(some)).one()

    fewest, place = min((rows(each), place) for place, each in enumerate(filters))
    leader = filters[place] if filters[place].in_order or fewest < _COMMON_ROWS else None
    return [each.indexed if each is leader else each.unindexed for each in filters]
