"""Counts over the access log. A period that is over cannot change, so each node counts it only once."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, timedelta
from functools import lru_cache
from itertools import pairwise

from sqlalchemy import func, select
from sqlalchemy.orm import joinedload

from ivr import clock
from ivr.access import challenges
from ivr.access.log import Entry, entry
from ivr.access.steps import Kind, Result
from ivr.store.folder import Store
from ivr.store.tables import Attempt

SETTLED_AFTER = timedelta(minutes=11)
"""Longer than any call. One that has not ended by then was on a node that died."""
MOST_DAYS = 30

_HOUR = timedelta(hours=1)
_LATEST_ROWS = 20_000


@dataclass(frozen=True)
class Tally:
    """Of verifications that have ended."""

    reasons: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By result and reason."""
    answers: Counter[int] = field(default_factory=Counter)
    """Acceptances by voice, by the number of answers that they took."""
    seconds: Counter[int] = field(default_factory=Counter)
    """Acceptances, by their length to the nearest second."""

    def count(self, *results: str) -> int:
        return sum(count for (result, _), count in self.reasons.items() if result in results)


def total(tallies: Iterable[Tally]) -> Tally:
    whole = Tally()
    for tally in tallies:
        whole.reasons.update(tally.reasons)
        whole.answers.update(tally.answers)
        whole.seconds.update(tally.seconds)
    return whole


def is_in_progress(call: Entry) -> bool:
    longest = challenges.LIFE if call.via == "api" else SETTLED_AFTER
    return call.seconds is None and abs(clock.now() - call.started_at) < longest


class Statistics:
    def __init__(self, store: Store) -> None:
        self._database, self._zone = store.database, store.settings.timezone
        self._settled = lru_cache(maxsize=4 * MOST_DAYS)(self._count)
        self._last_asked = clock.now()

    def by_hour(self, hours: int) -> dict[datetime, Tally]:
        """By the start of each, the present one last."""
        this = clock.now().astimezone(self._zone).replace(minute=0, second=0, microsecond=0).astimezone(UTC)
        return self._between([this + offset * _HOUR for offset in range(1 - hours, 2)])

    def by_day(self, days: int) -> dict[datetime, Tally]:
        today = clock.now().astimezone(self._zone).date()
        dates = (today + timedelta(days=offset) for offset in range(1 - days, 2))
        return self._between([datetime.combine(date, time(), self._zone).astimezone(UTC) for date in dates])

    def in_progress(self) -> list[Entry]:
        """On all nodes, newest first."""
        query = select(Attempt).where(Attempt.started_at > clock.now() - SETTLED_AFTER, Attempt.seconds.is_(None))
        with self._database.reading() as session:
            rows = session.scalars(query.options(joinedload(Attempt.user)).order_by(Attempt.started_at.desc()))
            return list(filter(is_in_progress, map(entry, rows)))

    def last_call_from_pbx(self) -> datetime | None:
        recent = Attempt.id > select(func.max(Attempt.id) - _LATEST_ROWS).scalar_subquery()
        query = select(Attempt.started_at).where(recent, Attempt.via == "call").order_by(Attempt.id.desc())
        with self._database.reading() as session:
            return session.scalar(query.limit(1))

    def _between(self, edges: list[datetime]) -> dict[datetime, Tally]:
        now = clock.now()
        if now < self._last_asked:  # The clock was set back, so periods that seemed over are yet to come.
            self._settled.cache_clear()
        self._last_asked = now
        return {start: self._tally(start, end) for start, end in pairwise(edges)}

    def _tally(self, start: datetime, end: datetime) -> Tally:
        now = clock.now()
        if end < now - SETTLED_AFTER:
            return self._settled(start, end)
        if end - start <= _HOUR:
            return self._count(start, end)
        hours = (start + offset * _HOUR for offset in range((min(end, now) - start) // _HOUR + 1))
        return total(self._tally(hour, min(hour + _HOUR, end)) for hour in hours if hour < end)

    def _count(self, start: datetime, end: datetime) -> Tally:
        ended = Attempt.seconds.is_not(None) | (Attempt.started_at < clock.now() - SETTLED_AFTER)
        facts = Attempt.result, Attempt.reason, Attempt.answer_count, func.round(Attempt.seconds)
        query = select(*facts, func.count()).where(Attempt.started_at >= start, Attempt.started_at < end, ended)
        tally = Tally()
        with self._database.reading() as session:
            rows = session.execute(query.where(Attempt.kind == Kind.VERIFICATION).group_by(*facts))
            for result, reason, answers, seconds, count in rows:
                tally.reasons[result, reason] += count
                if result == Result.ACCEPTED:
                    tally.seconds[int(seconds)] += count
                    if answers:
                        tally.answers[answers] += count
        return tally
