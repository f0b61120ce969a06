"""Telling time that has really passed from a jump of the clock, so that a wrong clock deletes nothing.

The site's uptime is counted by its machines' monotonic clocks, which nobody sets. The time of day is that uptime plus
an offset, and a jump of the clock is a change of the offset. So is a spell with the machine off, which looks the same.
"""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

from ivr import clock
from ivr.store.database import Database, locked_row
from ivr.store.tables import Fact

_FACT = "uptime"
_DRIFT_SECONDS = 60
"""A smaller change of the offset is no jump."""
_MOST_BOOTS = 64


def trusted_time(database: Database, notice: timedelta, last_seen: datetime | None = None) -> datetime:
    """The time of day, less any jump forward that has not yet stood for the whole of `notice`.

    A site that has no uptime yet counts from `last_seen`.
    """
    with database.writing() as session:
        fact, now, ticks = locked_row(session, Fact, name=_FACT), clock.now(), clock.monotonic()
        first = {"uptime": 0, "boots": {}, "offset": (last_seen or now).timestamp(), "earlier": []}
        state: dict[str, Any] = json.loads(fact.value) if fact.value else first

        ticks_then, uptime_then = state["boots"].pop(clock.boot(), (ticks, state["uptime"]))
        uptime = max(state["uptime"], uptime_then + ticks - ticks_then)
        boots = dict([*state["boots"].items(), (clock.boot(), (ticks, uptime))][-_MOST_BOOTS:])

        # Each earlier offset is kept with the uptime at which it was left.
        offset, earlier = state["offset"], state["earlier"]
        if abs(now.timestamp() - uptime - offset) > _DRIFT_SECONDS:
            earlier, offset = [*earlier, (offset, uptime)], now.timestamp() - uptime
        earlier = [(old, left) for old, left in earlier if old < offset and uptime - left < notice.total_seconds()]

        fact.value = json.dumps({"uptime": uptime, "boots": boots, "offset": offset, "earlier": earlier})
    return datetime.fromtimestamp(uptime + min(old for old, _ in earlier), UTC) if earlier else now
