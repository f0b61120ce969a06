"""Alerts, and the voices that are watched for."""

from typing import Annotated

from fastapi import APIRouter, Path, Response

from ivr.web.api.log import CallId
from ivr.web.api.models import LARGEST_ID
from ivr.web.pages.visit import Typed, Visit, go_to

router = APIRouter(prefix="/alerts")

_MOST_SHOWN = 100

Id = Annotated[int, Path(ge=1, le=LARGEST_ID)]


@router.get("")
def alerts(visit: Visit) -> Response:
    service = visit.service
    return visit.page(
        "alerts.html",
        alerts=service.alerts.latest(_MOST_SHOWN),
        under_attack=service.alerts.under_attack(),
        watched=service.watchlist.entries(),
    )


@router.post("/{alert}/dismiss")
def dismiss(visit: Visit, alert: Id) -> Response:
    visit.service.alerts.dismiss(alert, alert, actor=visit.actor)
    return go_to("/alerts")


@router.post("/{alert}/dismiss-up-to")
def dismiss_all(visit: Visit, alert: Id) -> Response:
    """Not those that have come since the page was shown."""
    visit.service.alerts.dismiss(1, alert, actor=visit.actor)
    return go_to("/alerts")


@router.post("/calls/{call}/watch")
def watch(visit: Visit, call: CallId, note: Typed = "") -> Response:
    visit.service.watchlist.add(call, note, actor=visit.actor)
    return go_to("/alerts?done=saved")


@router.post("/voices/{entry}/remove")
def stop_watching(visit: Visit, entry: Id) -> Response:
    visit.service.watchlist.remove(entry, actor=visit.actor)
    return go_to("/alerts?done=saved")
