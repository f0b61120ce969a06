"""The list of users, and adding to it."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response, UploadFile

from ivr.access.importing import import_people, split_groups
from ivr.access.people.users import MOST_USERS
from ivr.errors import InputError
from ivr.store.queries.users import Concern
from ivr.text import printable
from ivr.web.pages.visit import Blank, Typed, Visit, go_to

router = APIRouter(prefix="/people")

_A_PAGE = 50


@router.get("")
def people(
    visit: Visit,
    q: str = "",
    only: Annotated[Concern | None, Blank] = None,
    offset: Annotated[int, Query(ge=0, le=MOST_USERS)] = 0,
) -> Response:
    count = visit.service.people.count(q, only)
    return visit.page(
        "people.html",
        people=visit.service.people.search(q, only, limit=_A_PAGE, offset=offset),
        count=count,
        q=q,
        only=only,
        offset=offset,
        earlier=offset and visit.link(offset=max(offset - _A_PAGE, 0)),
        later=offset + _A_PAGE < count and visit.link(offset=offset + _A_PAGE),
    )


@router.get("/new")
def new(visit: Visit) -> Response:
    return _forms(visit)


@router.post("/new")
def add(
    visit: Visit,
    name: Typed = "",
    external_id: Typed = "",
    phone: Typed = "",
    email: Typed = "",
    language: Typed = "",
    groups: Typed = "",
) -> Response:
    typed = {
        "name": name,
        "external_id": external_id,
        "phone": phone,
        "email": email,
        "language": language,
        "groups": groups,
    }
    try:
        person = visit.service.people.add(
            name,
            external_id=external_id,
            phone=phone,
            email=email,
            language=language,
            groups=split_groups(groups),
            actor=visit.actor,
        )
    except InputError as error:
        return _forms(visit, error=error, typed=typed)
    return go_to(f"/people/{person.number}?done=added")


@router.post("/import")
def import_file(visit: Visit, file: UploadFile) -> Response:
    name = printable(file.filename or "") or "The file"
    try:
        imported = import_people(visit.service, file.file.read(), name, actor=visit.actor)
    except InputError as error:
        return _forms(visit, error=error)
    return _forms(visit, done=str(imported))


def _forms(visit: Visit, **values: Any) -> Response:
    visit.require_administrator()
    return visit.page("new_people.html", **{"typed": {}, **values})
