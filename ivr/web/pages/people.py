"""The list of people, what can be done to several at once, and adding one."""

from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Response

from ivr.access.people.details import split_groups
from ivr.access.people.users import MOST_USERS
from ivr.errors import InputError
from ivr.store.queries.users import Concern, Order
from ivr.text import counted, fold_name
from ivr.web.pages.visit import Blank, Several, Ticked, Typed, Visit, go_to

router = APIRouter(prefix="/people")

_A_PAGE = 50
_DONE = {"suspend": "Suspended", "resume": "Resumed", "unlock": "Unlocked"}


@router.get("")
def people(
    visit: Visit,
    q: str = "",
    only: Annotated[Concern | None, Blank] = None,
    sort: Order = Order.NAME,
    down: bool = False,
    offset: Annotated[int, Query(ge=0, le=MOST_USERS)] = 0,
) -> Response:
    count = visit.service.people.count(q, only)
    return visit.page(
        "people.html",
        people=visit.service.people.search(q, only, limit=_A_PAGE, offset=offset, order=sort, descending=down),
        count=count,
        q=q,
        only=only,
        sort=sort,
        down=down,
        sorted_by={order: visit.link(sort=order, down=order is sort and not down, offset=0) for order in Order},
        offset=offset,
        earlier=offset and visit.link(offset=max(offset - _A_PAGE, 0)),
        later=offset + _A_PAGE < count and visit.link(offset=offset + _A_PAGE),
        here=visit.link(),
    )


@router.post("")
def act_on_several(
    visit: Visit,
    who: Several,
    do: Annotated[Literal["invite", "suspend", "resume", "unlock"], Form()],
    back: Typed = "",
) -> Response:
    people, here = visit.service.people, f"/people?{back.removeprefix('?')}"
    if not who:
        return visit.done(here, "Nobody was selected.")
    if do == "invite":
        return go_to(f"/invitations?{urlencode({'who': who}, doseq=True)}")
    for number in [people.get(number).number for number in who]:
        if do == "unlock":
            people.unlock(number, actor=visit.actor)
        else:
            people.update(number, actor=visit.actor, suspended=do == "suspend")
    return visit.done(here, f"{_DONE[do]} {counted(len(who), 'user')}.")


@router.get("/groups")
def groups(visit: Visit) -> Response:
    points = visit.service.settings.access_points
    sizes = {group: 0 for point in points.values() for group in point.groups or ()} | visit.service.people.groups()
    opens = {group: [name for name, point in points.items() if group in (point.groups or ())] for group in sizes}
    return visit.page("groups.html", sizes=dict(sorted(sizes.items())), opens=opens)


@router.get("/new")
def new(visit: Visit) -> Response:
    return _form(visit)


@router.post("/new")
def add(
    visit: Visit,
    name: Typed = "",
    external_id: Typed = "",
    phone: Typed = "",
    email: Typed = "",
    language: Typed = "",
    groups: Typed = "",
    namesake: Ticked = False,
) -> Response:
    people = visit.service.people
    typed: dict[str, Any] = {"external_id": external_id, "phone": phone, "email": email, "language": language}
    shown = typed | {"name": name, "groups": groups}
    if fold_name(name) and not namesake and not external_id.strip() and (same := people.search(f"name:{name}")):
        return _form(visit, typed=shown, namesakes=same)
    try:
        person = people.add(name, groups=split_groups(groups), actor=visit.actor, **typed)
    except InputError as error:
        return _form(visit, error=error, typed=shown)
    return visit.done(f"/people/{person.number}", "Added. To enrol, they need an invitation, a code or a call.")


def _form(visit: Visit, **values: Any) -> Response:
    visit.require_administrator()
    return visit.page("new_person.html", **{"typed": {}, "namesakes": [], **values})
