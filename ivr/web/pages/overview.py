"""The overview: what is going on, how the site has been doing, and whom to look at."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Query, Response

from ivr.access.staff.sync import Sync
from ivr.access.statistics import MOST_DAYS, total
from ivr.node.doctor.findings import last_examination
from ivr.outcomes import Result
from ivr.store.queries.log_filters import Purpose
from ivr.store.queries.users import Concern
from ivr.text import counted
from ivr.web import charts, labels
from ivr.web.backend import Backend
from ivr.web.pages.visit import Visit
from ivr.web.rendering import day
from ivr.web.setup.connect import health

router = APIRouter()

_SERIES = {
    ("accepted", "good"): (Result.ACCEPTED,),
    ("rejected", "bad"): (Result.REJECTED,),
    ("turned away", "warn"): (Result.UNIDENTIFIED, Result.LOCKED, Result.DENIED),
    ("not finished", "plain"): (Result.HANGUP, Result.BUSY, Result.ERROR),
}
_WATCHED = (Concern.FAILING_WORDS, Concern.GOAT, Concern.LOCKED)
_MOST_NAMED = 5
_MOST_ANSWERS, _MOST_SECONDS = 8, 21


@dataclass(frozen=True)
class Part:
    name: str
    tone: str
    text: str
    link: str | None = None
    """Where to put it right."""


@router.get("/")
def overview(visit: Visit, days: Annotated[int, Query(ge=1, le=MOST_DAYS)] = 7, pilot: bool | None = None) -> Response:
    """Live calls and a pilot's are counted apart. A site that has had only the latter is shown those."""
    statistics, people, zone = visit.backend.statistics, visit.service.people, visit.service.settings.timezone
    count_by = partial(statistics.by_day, days) if days > 1 else partial(statistics.by_hour, 24)
    both = {each: count_by(pilot=each) for each in (False, True)}
    has_calls = {key: any(tally.reasons for tally in tallies.values()) for key, tallies in both.items()}
    pilot = has_calls[True] and (not has_calls[False] if pilot is None else pilot)
    periods, purpose = both[pilot], Purpose.PILOT if pilot else Purpose.LIVE
    names = [day(start, zone) if days > 1 else f"{start.astimezone(zone):%H:%M}" for start in periods]
    series = {key: [tally.count(*results) for tally in periods.values()] for key, results in _SERIES.items()}
    whole = total(periods.values())
    if days > 1:
        spans = [dict.fromkeys(("since", "until"), str(start.astimezone(zone).date())) for start in periods]
    else:
        spans = [{"start": f"{start.timestamp():.0f}", "end": f"{start.timestamp() + 3600:.0f}"} for start in periods]
    links = [f"/log?{urlencode({'purpose': purpose, **span})}" for span in spans]
    in_log = links[0].rpartition("&")[0]  # with no end
    asks_pin = any(point.pin_when_in_doubt for point in visit.service.settings.access_points.values())
    watched = (*_WATCHED, Concern.NO_PIN) if asks_pin else _WATCHED
    return visit.page(
        "overview.html",
        days=days,
        pilot=pilot,
        has_both=all(has_calls.values()),
        in_log=in_log,
        steps=people.first_steps(),
        examination=last_examination(visit.service.database),
        failing=people.search("", Concern.KEEPS_FAILING, limit=_MOST_NAMED + 1),
        most_named=_MOST_NAMED,
        concerns={concern: count for concern in watched if (count := people.count("", concern))},
        notice=visit.service.notice(),
        open_alerts=visit.service.alerts.open_by_kind().total(),
        under_attack=visit.service.alerts.under_attack(),
        outdated_voices=sum(each.outdated for each in visit.service.watchlist.entries()),
        tally=whole,
        calls=whole.reasons.total(),
        failures=[(*key, count) for key, count in whole.reasons.most_common() if key[0] != Result.ACCEPTED],
        median_seconds=_median(whole.seconds),
        series=list(series),
        over_time=charts.bars(names, series, links),
        answers=_histogram(whole.answers, _MOST_ANSWERS, f"{in_log}&result=accepted&answers="),
        seconds=_histogram(whole.seconds, _MOST_SECONDS, f"{in_log}&result=accepted&seconds=", fewest=0),
        **_present(visit.backend),
    )


@router.get("/now")
def now(visit: Visit) -> Response:
    return visit.page("now.html", **_present(visit.backend))


def _present(backend: Backend) -> dict[str, Any]:
    log = backend.service.log
    return {"live": log.in_progress(), "parts": _parts(backend), "last_call": log.last_call_from_pbx()}


def _parts(backend: Backend) -> list[Part]:
    node = backend.node
    if node.announcer is None or node.ami is None:
        parts = [
            Part("PBX", "plain", f"Expected on {backend.service.settings.pbx.agi}. Only AMI could tell if it is up."),
            Part("AMI", "plain", "Not set up, so nobody can be rung."),
        ]
    elif problem := node.announcer.problem:
        parts = [Part("PBX", "warn", "Cannot be checked without AMI."), Part("AMI", "bad", problem)]
    else:
        parts = [Part("PBX", "good", "Answers."), Part("AMI", "good", f"Connected to {node.ami.address}.")]
    parts += [Part("Check", tone, text, "/pbx/check" if tone != "good" else None) for tone, text in health(node)]
    # Had it not answered, there would be no page to put this on.
    parts.append(Part("Database", "good", f"{'SQLite' if backend.service.database.file else 'PostgreSQL'} answers."))
    if sync := Sync(backend.service.store).state():
        unsettled = f" {counted(sync.unsettled, 'entry', 'entries')} could not be matched." if sync.unsettled else ""
        tone = labels.SYNC_ENDS["held" if unsettled else sync.end][1]
        parts.append(Part("Directory", tone, sync.text + unsettled, "/people/directory" if tone != "good" else None))
    if backend.mailer.problem:
        parts.append(Part("Mail", "bad", backend.mailer.problem, "/invitations?only=undelivered"))
    for well, text in dict.fromkeys(map(backend.service.published.status, backend.service.vocabularies_in_use)):
        parts.append(Part("Published model", "good" if well else "warn", text))
    for webhook in backend.webhooks:
        backlog = webhook.outbox.backlog()
        state = f"{backlog.problem}; {backlog.waiting:,} to retry" if backlog.problem else "is up to date"
        parts.append(Part("Webhook", "bad" if backlog.problem else "good", f"{webhook.host} {state}."))
    return parts


def _histogram(counts: Counter[int], most: int, link: str, fewest: int = 1) -> charts.Chart:
    capped: Counter[int] = Counter()
    for value, count in counts.items():
        capped[min(max(value, 1), most)] += count
    names = [*map(str, range(1, most)), f"{most}+"]
    links = [link + quote(span) for span in ("1" if fewest else "0-1", *names[1:])]
    return charts.bars(names, {("calls", "accent"): [capped[value] for value in range(1, most + 1)]}, links)


def _median(counts: Counter[int]) -> int | None:
    left = counts.total() / 2
    for value in sorted(counts):
        if (left := left - counts[value]) <= 0:
            return value
    return None
