"""Counts over the access log. A period that is over cannot change, so each node counts it only once."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, timedelta
from functools import lru_cache
from itertools import pairwise

from ivr import clock
from ivr.outcomes import Result
from ivr.store.folder import Store
from ivr.store.queries.log import SETTLED_AFTER, Log

MOST_DAYS = 30

_HOUR = timedelta(hours=1)


@dataclass(frozen=True)
class Tally:
    """Of verifications that have ended, either live or in a pilot. Trial calls never count."""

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


class Statistics:
    def __init__(self, store: Store) -> None:
        self._log, self._zone = Log(store), store.settings.timezone
        self._settled = lru_cache(maxsize=4 * MOST_DAYS)(self._count)
        self._last_asked = clock.now()

    def by_hour(self, hours: int, *, pilot: bool = False) -> dict[datetime, Tally]:
        """By the start of each, the present one last."""
        this = clock.now().astimezone(self._zone).replace(minute=0, second=0, microsecond=0).astimezone(UTC)
        return self._between([this + offset * _HOUR for offset in range(1 - hours, 2)], pilot)

    def by_day(self, days: int, *, pilot: bool = False) -> dict[datetime, Tally]:
        today = clock.now().astimezone(self._zone).date()
        dates = (today + timedelta(days=offset) for offset in range(1 - days, 2))
        return self._between([datetime.combine(date, time(), self._zone).astimezone(UTC) for date in dates], pilot)

    def _between(self, edges: list[datetime], pilot: bool) -> dict[datetime, Tally]:
        now = clock.now()
        if now < self._last_asked:  # The clock was set back, so periods that seemed over are yet to come.
            self._settled.cache_clear()
        self._last_asked = now
        return {start: self._tally(start, end, pilot) for start, end in pairwise(edges)}

    def _tally(self, start: datetime, end: datetime, pilot: bool) -> Tally:
        now = clock.now()
        if end < now - SETTLED_AFTER:
            return self._settled(start, end)[pilot]
        if end - start <= _HOUR:
            return self._count(start, end)[pilot]
        hours = (start + offset * _HOUR for offset in range((min(end, now) - start) // _HOUR + 1))
        return total(self._tally(hour, min(hour + _HOUR, end), pilot) for hour in hours if hour < end)

    def _count(self, start: datetime, end: datetime) -> dict[bool, Tally]:
        tallies = {False: Tally(), True: Tally()}
        for pilot, result, reason, answers, seconds, count in self._log.counts(start, end):
            tally = tallies[pilot]
            tally.reasons[result, reason] += count
            if result == Result.ACCEPTED:
                tally.seconds[int(seconds)] += count
                if answers:
                    tally.answers[answers] += count
        return tallies
