"""The security levels, and what each would mean on this site."""

from typing import Any

from fastapi import APIRouter, Response

from ivr.access import tradeoff
from ivr.access.statistics import MOST_DAYS, total
from ivr.outcomes import Reason, Result
from ivr.web.pages.visit import Visit, go_to

router = APIRouter(prefix="/security")


@router.get("")
def security(visit: Visit) -> Response:
    days = visit.backend.statistics.by_day(MOST_DAYS)
    lately = total(days.values())
    accepted, refused = lately.answers.total(), lately.reasons[Result.REJECTED, Reason.WRONG_VOICE]
    counts: dict[str, Any] = {"judged": accepted + refused, "refused": refused, "since": next(iter(days))}
    return visit.page("security.html", days=MOST_DAYS, **counts, **_measured(visit))


@router.post("")
def measure_again(visit: Visit) -> Response:
    for vocabulary in visit.service.vocabularies_in_use:
        visit.backend.measuring.start(vocabulary.name)
    return go_to("/security")


@router.get("/measured")
def measured(visit: Visit) -> Response:
    return visit.page("measured.html", **_measured(visit))


def _measured(visit: Visit) -> dict[str, Any]:
    names = [vocabulary.name for vocabulary in visit.service.vocabularies_in_use]
    return {
        "measured": {name: visit.backend.measuring.latest(name) for name in names},
        "running": [*filter(visit.backend.measuring.is_running, names)],
        "points": visit.service.settings.access_points,
        "fewest_users": tradeoff.FEWEST_USERS,
        "fewest_calls": tradeoff.FEWEST_CALLS,
    }
