"""Opening hours, written as "Mon-Fri 07:00-19:00"."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MINUTES_A_DAY = 24 * 60

_DAY = "|".join(DAYS)
_DAY_RANGE = rf"(?:{_DAY})(?:-(?:{_DAY}))?"
_FORM = re.compile(rf"({_DAY_RANGE}(?:,{_DAY_RANGE})*)?(?:(\d\d?):([0-5]\d)-(\d\d?):([0-5]\d))?", re.ASCII)


@dataclass(frozen=True)
class Hours:
    """A span that begins on each of some weekdays. One that ends before it begins runs past midnight."""

    days: frozenset[int]
    start: int
    minutes: int
    text: str = field(default="", compare=False)
    """As it was written."""

    @classmethod
    def parse(cls, text: str) -> Self:
        form = _FORM.fullmatch("".join(text.lower().replace("\N{EN DASH}", "-").split()))
        if not form or not form[0]:
            raise ValueError(f'"{text}" is not of the form "Mon-Fri 07:00-19:00", "Sat,Sun" or "22:00-06:00"')
        start, end = 0, MINUTES_A_DAY
        if form[2]:
            start, end = int(form[2]) * 60 + int(form[3]), int(form[4]) * 60 + int(form[5])
        if start >= MINUTES_A_DAY or end > MINUTES_A_DAY or start == end:
            raise ValueError(f'"{text}" needs two different times between 00:00 and 24:00')
        return cls(_weekdays(form[1] or "mon-sun"), start, (end - start) % MINUTES_A_DAY or MINUTES_A_DAY, text.strip())

    def __contains__(self, moment: datetime) -> bool:
        days_since, minutes_since = divmod(moment.hour * 60 + moment.minute - self.start, MINUTES_A_DAY)
        return (moment.weekday() + days_since) % len(DAYS) in self.days and minutes_since < self.minutes


def _weekdays(text: str) -> frozenset[int]:
    days: set[int] = set()
    for part in text.split(","):
        first, last = DAYS.index(part[:3]), DAYS.index(part[-3:])
        days.update((first + step) % len(DAYS) for step in range((last - first) % len(DAYS) + 1))
    return frozenset(days)
