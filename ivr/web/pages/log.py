"""The access log: searching it, exporting it, and one call in full."""

import codecs
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from ivr.outcomes import Reason, Result
from ivr.scoring.verdicts import Verdict
from ivr.scoring.verification import threshold
from ivr.store.queries.log import Entry, Log, is_in_progress
from ivr.tables import format_table
from ivr.text import printable
from ivr.web.api.log import CallId, logged_call
from ivr.web.api.models import LARGEST_ID
from ivr.web.pages.visit import Blank, Visit

router = APIRouter()

_A_PAGE = 50
_ROWS_A_QUERY = 500
_COLUMNS = (
    *("id", "time", "kind", "via", "access_point", "caller_id", "user_number", "name", "external_id"),
    *("result", "reason", "pilot", "answers", "seconds", "score", "doubt"),
)

Day = Annotated[date, Field(ge=date(1970, 1, 2), lt=date(9000, 1, 1))]


class LogQuery(BaseModel):
    q: str = ""
    result: Annotated[Result | None, Blank] = None
    reason: Annotated[Reason | None, Blank] = None
    access_point: str = ""
    since: Annotated[Day | None, Blank] = None
    until: Annotated[Day | None, Blank] = None
    before: int | None = Field(None, ge=1, le=LARGEST_ID)

    def conditions(self, zone: tzinfo | None) -> dict[str, Any]:
        return {
            "text": self.q,
            "result": self.result,
            "reason": self.reason,
            "access_point": printable(self.access_point) or None,
            "since": self.since and datetime.combine(self.since, time(), zone),
            "until": self.until and datetime.combine(self.until + timedelta(days=1), time(), zone),
        }


@router.get("/log")
def calls(visit: Visit, wanted: Annotated[LogQuery, Query()]) -> Response:
    conditions = wanted.conditions(visit.service.settings.timezone)
    found = visit.service.log.search(**conditions, before=wanted.before, limit=_A_PAGE + 1)
    return visit.page(
        "log.html",
        calls=found[:_A_PAGE],
        wanted=wanted,
        filtered=any(conditions.values()),
        points=list(visit.service.settings.access_points),
        older=len(found) > _A_PAGE and visit.link(before=found[-2].id),
        export=f"/log.csv{visit.link()}",
    )


@router.get("/log.csv")
def export(visit: Visit, wanted: Annotated[LogQuery, Query()]) -> Response:
    zone = visit.service.settings.timezone
    visit.service.audit.note(visit.actor, "export log")
    headers = {"Content-Disposition": 'attachment; filename="voicelatch-log.csv"'}
    table = _table(visit.service.log, wanted.conditions(zone), zone)
    return StreamingResponse(table, headers=headers, media_type="text/csv")


@router.get("/log/{call}")
def one_call(visit: Visit, call: CallId) -> Response:
    entry = logged_call(visit.backend, call)
    point = visit.service.settings.access_points.get(entry.access_point)
    judged = [verdict for verdict in Verdict if verdict.about_voice]
    words = sum(len(answer.words.split()) for answer in entry.answers if answer.verdict in judged)
    needed = threshold(point.false_acceptance, words) if point and words else None
    can_list = visit.operator.administers and visit.service.watchlist.can_list(entry.id)
    return visit.page("call.html", call=entry, point=point, needed=needed, can_list=can_list)


def _table(log: Log, conditions: dict[str, Any], zone: tzinfo | None) -> Iterator[bytes]:
    header = format_table(_COLUMNS, [])
    yield codecs.BOM_UTF8 + header.encode()  # Without the mark, Excel garbles names.
    before = None
    while batch := log.search(**conditions, before=before, limit=_ROWS_A_QUERY):
        yield format_table(_COLUMNS, (_cells(call, zone) for call in batch)).removeprefix(header).encode()
        before = batch[-1].id


def _cells(call: Entry, zone: tzinfo | None) -> tuple[object, ...]:
    started = call.started_at.astimezone(zone).isoformat(" ", "seconds")
    user = (call.user.number, call.user.name, call.user.external_id) if call.user else ("", "", "")
    result = ("in progress", "") if is_in_progress(call) else (call.result, call.reason)
    ending = *result, int(call.pilot), len(call.answers), call.seconds, call.score, call.doubt
    return call.id, started, call.kind, call.via, call.access_point, call.caller_id, *user, *ending
