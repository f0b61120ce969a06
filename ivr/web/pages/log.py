"""The access log: searching it, exporting it, and one call in full."""

import codecs
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from ivr.errors import InputError
from ivr.outcomes import Reason, Result
from ivr.store.queries.log import Log, Summary, Wanted, is_in_progress
from ivr.store.queries.log_filters import Purpose
from ivr.tables import format_table
from ivr.text import printable
from ivr.web.api.log import CallId, logged_call
from ivr.web.api.models import LARGEST_ID
from ivr.web.pages.visit import Blank, Visit
from ivr.web.remedies import nearness, remedies

router = APIRouter()

_A_PAGE = 50
_MOST_COUNTED = 1000
_ROWS_A_QUERY = 2000
_COLUMNS = (
    *("id", "time", "kind", "via", "access_point", "caller_id", "user_number", "name", "external_id"),
    *("result", "reason", "pilot", "answers", "seconds", "score", "doubt"),
)

_FIRST_YEAR, _LAST_YEAR = 1971, 8999

Moment = Annotated[int | None, Field(ge=0, le=2**35)]
Span = Annotated[str, Field(pattern=r"^([0-9]{1,4}(-[0-9]{1,4}|\+)?)?$")]
"""Such as 2, 0-1 or 8+."""
Place = Annotated[int | None, Field(ge=1, le=LARGEST_ID)]


class LogQuery(BaseModel):
    q: str = ""
    result: Annotated[Result | None, Blank] = None
    reason: Annotated[Reason | None, Blank] = None
    purpose: Annotated[Purpose | None, Blank] = None
    access_point: str = ""
    since: str = ""
    until: str = ""
    before: Place = None
    after: Place = None
    # These four come from the overview's charts. The times are Unix times, finer than the form's days.
    start: Moment = None
    end: Moment = None
    answers: Span = ""
    seconds: Span = ""

    def conditions(self, zone: tzinfo | None) -> Wanted:
        since, until = _midnight(self.since, "From", zone), _midnight(self.until, "To", zone)
        if since and until and since > until:
            raise InputError("The date under From is later than the one under To.")
        return {
            "text": self.q,
            "result": self.result,
            "reason": self.reason,
            "purpose": self.purpose,
            "access_point": printable(self.access_point) or None,
            "since": _moment(self.start) or since,
            "until": _moment(self.end) or (until and until + timedelta(days=1)),
            "answers": _span(self.answers),
            "seconds": _span(self.seconds),
        }


def _midnight(text: str, label: str, zone: tzinfo | None) -> datetime | None:
    if not text:
        return None
    try:
        day = date.fromisoformat(text)
    except ValueError:
        raise InputError(f'"{printable(text)}" under {label} is not a date such as 2030-01-31.') from None
    if not _FIRST_YEAR <= day.year <= _LAST_YEAR:
        raise InputError(f"The year under {label} is {day.year:04}. Write it in full, such as 2030.")
    return datetime.combine(day, time(), zone)


def _moment(seconds: int | None) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if seconds else None


def _span(text: str) -> tuple[int, int] | None:
    fewest, _, most = text.replace("+", f"-{LARGEST_ID}").partition("-")
    return (int(fewest), int(most or fewest)) if text else None


@router.get("/log")
def calls(visit: Visit, wanted: Annotated[LogQuery, Query()]) -> Response:
    log = visit.service.log
    usual: dict[str, Any] = {"wanted": wanted, "points": list(visit.service.settings.access_points)}
    try:
        conditions = wanted.conditions(visit.service.settings.timezone)
    except InputError as error:
        return visit.page("log.html", error, calls=[], filtered=True, conditions={}, **usual)
    found = log.search(**conditions, before=wanted.before, after=wanted.after, limit=_A_PAGE + 1)
    more, shown = len(found) > _A_PAGE, found[-_A_PAGE:] if wanted.after else found[:_A_PAGE]
    older, newer = (True, more) if wanted.after else (more, bool(wanted.before))
    here = visit.request.url.remove_query_params(["before", "after"])
    return visit.page(
        "log.html",
        calls=shown,
        count=log.count(_MOST_COUNTED + 1, **conditions) if older or newer else len(shown),
        most_counted=_MOST_COUNTED,
        conditions=conditions,
        filtered=any(conditions.values()) or wanted.before or wanted.after,
        older=shown and older and "?" + here.include_query_params(before=shown[-1].id).query,
        newer=shown and newer and "?" + here.include_query_params(after=shown[0].id).query,
        export=f"/log.csv?{here.query}",
        **usual,
    )


@router.get("/log.csv")
def export(visit: Visit, wanted: Annotated[LogQuery, Query()]) -> Response:
    zone = visit.service.settings.timezone
    conditions = wanted.conditions(zone)
    visit.service.audit.note(visit.actor, "export log")
    headers = {"Content-Disposition": 'attachment; filename="voicelatch-log.csv"'}
    table = _table(visit.service.log, conditions, zone)
    return StreamingResponse(table, headers=headers, media_type="text/csv")


@router.get("/log/{call}")
def one_call(visit: Visit, call: CallId) -> Response:
    entry = logged_call(visit.backend, call)
    point = visit.service.settings.access_points.get(entry.access_point)
    person = visit.service.people.get(entry.user.number) if entry.user else None
    can_list = visit.operator.administers and visit.service.watchlist.can_list(entry.id)
    return visit.page(
        "call.html",
        call=entry,
        point=point,
        person=person,
        near=nearness(entry, point),
        remedies=remedies(entry, person, point),
        can_list=can_list,
    )


def _table(log: Log, conditions: Wanted, zone: tzinfo | None) -> Iterator[bytes]:
    header = format_table(_COLUMNS, [])
    yield codecs.BOM_UTF8 + header.encode()  # Without the mark, Excel garbles names.
    before = None
    while batch := log.summaries(**conditions, before=before, limit=_ROWS_A_QUERY):
        yield format_table(_COLUMNS, (_cells(call, zone) for call in batch)).removeprefix(header).encode()
        before = batch[-1].id


def _cells(call: Summary, zone: tzinfo | None) -> tuple[object, ...]:
    started = call.started_at.astimezone(zone).isoformat(" ", "seconds")
    user = call.number, call.name, call.external_id
    result = ("in progress", "") if is_in_progress(call) else (call.result, call.reason)
    ending = *result, int(call.pilot), call.answer_count, call.seconds, call.score, call.doubt
    return call.id, started, call.kind, call.via, call.access_point, call.caller_id, *user, *ending
