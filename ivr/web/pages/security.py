"""The security levels, and what each would mean on this site."""

from typing import Any

from fastapi import APIRouter, Response

from ivr.access import tradeoff
from ivr.access.statistics import MOST_DAYS, total
from ivr.outcomes import Reason, Result
from ivr.web.pages.visit import Visit

router = APIRouter(prefix="/security")


@router.get("")
def security(visit: Visit) -> Response:
    lately = total(visit.backend.statistics.by_day(MOST_DAYS).values())
    accepted, refused = lately.answers.total(), lately.reasons[Result.REJECTED, Reason.WRONG_VOICE]
    return visit.page("security.html", judged=accepted + refused, refused=refused, days=MOST_DAYS, **_measured(visit))


@router.get("/measured")
def measured(visit: Visit) -> Response:
    return visit.page("measured.html", **_measured(visit))


def _measured(visit: Visit) -> dict[str, Any]:
    names = [vocabulary.name for vocabulary in visit.service.vocabularies_in_use]
    return {
        "measured": {name: visit.backend.measuring.latest(name) for name in names},
        "points": visit.service.settings.access_points,
        "fewest_users": tradeoff.FEWEST_USERS,
        "fewest_calls": tradeoff.FEWEST_CALLS,
    }
