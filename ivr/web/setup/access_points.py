"""The access points: their list, and the form for one."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response

from ivr.access.points import SECRET_KEYS, AccessPoints, version
from ivr.errors import InputError
from ivr.node.roll_call import reload_all
from ivr.pbx import routes
from ivr.settings import AccessPoint, Settings
from ivr.text import counted, printable
from ivr.web.backend import Backend
from ivr.web.pages.visit import Visit
from ivr.web.setup import forms

router = APIRouter(prefix="/access-points")

_LIST = router.prefix
_PASTE = " The PBX needs the new dialplan, which is under PBX."


async def _typed(request: Request) -> dict[str, str]:
    return {key: printable(value, 1000) for key, value in (await request.form()).items() if isinstance(value, str)}


Typed = Annotated[dict[str, str], Depends(_typed)]


@router.get("")
def listing(visit: Visit) -> Response:
    return _listing(visit)


def _listing(visit: Visit, error: InputError | None = None) -> Response:
    settings, in_file = visit.service.settings, visit.service.store.in_force.of_file
    rows = [(name, point, forms.summary(point)) for name, point in settings.access_points.items()]
    return visit.page("setup/access_points.html", error, rows=rows, in_file=in_file, routes=_routes(settings))


@router.post("/reload")
def reload(visit: Visit) -> Response:
    try:
        nodes = reload_all(visit.service, actor=visit.actor)
    except InputError as error:
        return _listing(visit, error)
    return visit.done(_LIST, f"Reloaded the settings on {counted(len(nodes), 'node')}.")


@router.get("/new")
def new(visit: Visit) -> Response:
    visit.require_administrator()
    settings = visit.service.settings
    with_new = settings.model_copy(update={"access_points": settings.access_points | {"": AccessPoint()}})
    return _form(visit, None, _shown(with_new, ""))


@router.post("/new")
def add(visit: Visit, typed: Typed) -> Response:
    return _save(visit, None, typed)


@router.get("/edit/{name}")
def edit(visit: Visit, name: str) -> Response:
    settings = visit.service.settings
    if name not in settings.access_points:
        raise HTTPException(404, f'There is no access point "{printable(name)}".')
    return _form(visit, name, _shown(settings, name) | {"version": version(settings.access_points[name])})


@router.post("/edit/{name}")
def change(visit: Visit, name: str, typed: Typed) -> Response:
    return _save(visit, name, typed)


@router.post("/remove/{name}")
def remove(visit: Visit, name: str) -> Response:
    try:
        AccessPoints(visit.service.store).remove(printable(name), actor=visit.actor)
    except InputError as error:
        return _listing(visit, error)
    return visit.done(_LIST, f"Removed {name}. Its calls now fail.{_PASTE}")


def _save(visit: Visit, name: str | None, typed: dict[str, str]) -> Response:
    points = AccessPoints(visit.service.store, partial(_require, visit.backend))
    before = _routes(visit.service.settings)
    try:
        saved = points.save(
            name or typed.get("name", ""),
            forms.table_from(typed),
            replacing=typed.get("version", "") if name else None,
            actor=visit.actor,
        )
    except InputError as error:
        if type(error) is InputError:  # any other is not about what was typed
            error = InputError(forms.in_plain_words(str(error)))
        return _form(visit, name, typed, error)
    paste = _PASTE if _routes(visit.service.settings) != before else ""
    return visit.done(_LIST, f"Saved {saved}. It applies from the next call.{paste}")


def _form(visit: Visit, name: str | None, typed: Mapping[str, str], error: InputError | None = None) -> Response:
    languages = {"": "The vocabulary's", **{each: each for each in sorted(visit.backend.node.prompts.languages)}}
    offered = {"vocabulary": {each: each for each in visit.service.vocabularies}, "language": languages}
    if not visit.operator.administers:
        typed = {key: "hidden" if key in SECRET_KEYS and text else text for key, text in typed.items()}
    in_file = name in visit.service.store.in_force.of_file
    return visit.page(
        "setup/access_point.html", error, name=name, typed=typed, groups=forms.inputs(offered), in_file=in_file
    )


def _shown(settings: Settings, name: str) -> dict[str, str]:
    """With the extensions that it has for lack of a choice, so that saving it keeps them.

    Not before a PBX is connected, since the numbers that are safe depend on its kind.
    """
    route = _routes(settings).get(name) if settings.ami else None
    numbers = {f"dialplan.{action}": number for action, number in route.numbers.items()} if route else {}
    return forms.typed_for(settings.access_points[name]) | numbers


def _routes(settings: Settings) -> dict[str, routes.Route]:
    with suppress(InputError):  # a mistake in the file, which the PBX's page and its check name
        return {route.point: route for route in routes.routes(settings)}
    return {}


def _require(backend: Backend, settings: Settings) -> None:
    """That calls could be served."""
    service = backend.service
    routes.routes(settings)
    vocabularies = [service.vocabulary(point.vocabulary) for point in settings.access_points.values()]
    backend.node.prompts.require(settings, service.vocabularies)
    for vocabulary in vocabularies:
        service.engines.of(vocabulary)
