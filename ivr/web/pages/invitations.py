"""Inviting people to enrol, and how far each has got."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Response
from fastapi.responses import HTMLResponse

from ivr.access.invitations.inviting import Invitations, Way
from ivr.access.invitations.letters import Invitee
from ivr.access.invitations.slips import slips_page
from ivr.access.people.users import MOST_USERS
from ivr.errors import InputError
from ivr.store.queries.invitations import Stage
from ivr.web.pages.visit import Blank, Several, Typed, Visit

router = APIRouter(prefix="/invitations")

_A_PAGE = 50


@router.get("")
def invitations(
    visit: Visit,
    who: Annotated[list[str], Query(default_factory=list)],
    q: str = "",
    only: Annotated[Stage | None, Blank] = None,
    offset: Annotated[int, Query(ge=0, le=MOST_USERS)] = 0,
) -> Response:
    """`who` are people who were selected on another page."""
    return _page(visit, q, only, offset, who=who)


@router.post("")
def invite(
    visit: Visit, way: Annotated[Way, Form()], who: Several, whom: Typed = "", q: Typed = "", dial: Typed = ""
) -> Response:
    try:
        if whom != "everybody" and not who:
            raise InputError("Select the users to invite, or choose everybody.")
        numbers = None if whom == "everybody" else set(who)
        among = "" if numbers else q
        batch = Invitations(visit.service).invite(way, numbers, among=among, dial=dial, actor=visit.actor)
    except InputError as error:
        return _page(visit, q, error=error, who=who, way=way, dial=dial)
    return visit.done("/invitations", str(batch))


@router.get("/{batch}.html")
def slips(visit: Visit, batch: str) -> Response:
    return HTMLResponse(slips_page(Invitations(visit.service).letters(), _invitees(visit, batch)))


@router.get("/{batch}.csv")
def table(visit: Visit, batch: str) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="voicelatch-invitations.csv"'}
    return Response(Invitations(visit.service).table(_invitees(visit, batch)), headers=headers, media_type="text/csv")


def _invitees(visit: Visit, batch: str) -> list[Invitee]:
    visit.require_administrator()
    if found := Invitations(visit.service).invitees(batch, actor=visit.actor):
        return found
    raise InputError("None of those invitations is open any more.")


def _page(visit: Visit, q: str, only: Stage | None = None, offset: int = 0, **values: Any) -> Response:
    inviting, settings = Invitations(visit.service), visit.service.settings
    found = inviting.progress(q, only, limit=_A_PAGE + 1, offset=offset)
    usual: dict[str, Any] = {
        "counts": inviting.counts(),
        "handouts": inviting.handouts(),
        "people": found[:_A_PAGE],
        "q": q,
        "only": only,
        "earlier": offset and visit.link(offset=max(offset - _A_PAGE, 0)),
        "later": len(found) > _A_PAGE and visit.link(offset=offset + _A_PAGE),
        "dial": inviting.dial(),
        "way": Way.MAIL if settings.mail else Way.SLIPS,
        "can_mail": bool(settings.mail),
        "rules": settings.invitations,
    }
    return visit.page("invitations.html", **usual | values)
