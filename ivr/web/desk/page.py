"""The agent's page. It follows one extension: who is on the line, verify now, call back."""

import asyncio
from typing import Any

from fastapi import APIRouter, BackgroundTasks, Response

from ivr.access.desk.states import DeskCall
from ivr.access.flows.callbacks import Progress
from ivr.errors import InputError
from ivr.pbx.ringing import ring_to_verify, way_to_ring
from ivr.roles import Role
from ivr.store.queries.log import is_in_progress
from ivr.web.api.models import Outcome
from ivr.web.desk import words
from ivr.web.desk.access import await_change, own_call, version_of, visible
from ivr.web.pages.visit import Typed, Visit, go_to

router = APIRouter(prefix="/desk")

_HERE = "/desk"
_WAIT_SECONDS = 5
"""desk.js takes a longer silence for a service that has gone."""
_WAIT_FOR_CALL_BACK_SECONDS = 0.4


@router.get("")
async def desk(visit: Visit, call: str = "", q: str = "") -> Response:
    if not q:
        return await _page(visit)
    try:
        await own_call(visit.backend, visit.operator, call)
        found = await asyncio.to_thread(visit.backend.node.desk.calls.search, q)
    except InputError as error:
        return await _page(visit, error)
    return await _page(visit, search={"call": call, "q": q, "found": found})


@router.get("/now")
async def now(visit: Visit, seen: str = "") -> Response:
    """Answers as soon as there is something new to show."""
    ringing = any(map(_is_ringing, (await _call_backs(visit)).values()))
    seconds = _WAIT_FOR_CALL_BACK_SECONDS if ringing else _WAIT_SECONDS
    await await_change(visit.backend, lambda: _shown(visit), seen, seconds)
    return visit.page("desk_now.html", **await _live(visit))


@router.post("/calls/{call}/name")
async def name(visit: Visit, call: str, who: Typed = "") -> Response:
    try:
        await own_call(visit.backend, visit.operator, call)
        await visit.backend.node.desk.name(call, who, actor=visit.actor)
    except InputError as error:
        return await _page(visit, error)
    return go_to(_HERE)


@router.post("/calls/{call}/verify")
async def verify(visit: Visit, call: str) -> Response:
    try:
        await own_call(visit.backend, visit.operator, call)
        await visit.backend.node.desk.verify(call, actor=visit.actor)
    except InputError as error:
        return await _page(visit, error)
    return go_to(_HERE)


@router.post("/calls/{call}/call-back")
async def call_back(visit: Visit, call: str, later: BackgroundTasks) -> Response:
    """Only ever to the number on file, which the agent is not shown."""
    backend, desk = visit.backend, visit.backend.node.desk
    try:
        found = await own_call(backend, visit.operator, call)
        if found.user is None or found.state.bars_verifying:
            raise InputError("Only a named person who can be verified can be called back.")
        person = await asyncio.to_thread(visit.service.people.get, found.user.number)
        ami, phone = way_to_ring(backend.node.ami, person, None)
        begun = await asyncio.to_thread(backend.call_backs.begin, person.number, actor=visit.actor)
        await desk.change(call, lambda: desk.calls.note_call_back(call, person.number, begun))
    except InputError as error:
        return await _page(visit, error)
    later.add_task(ring_to_verify, backend.call_backs, ami, phone, found.access_point, begun)
    return go_to(_HERE)


def _shown(visit: Visit) -> tuple[list[DeskCall], str | None]:
    """Those on the line, or else the last one. An account with no extension of its own oversees them all."""
    own = [
        call for call in visible(visit.backend, visit.operator) if visit.operator.extension in (None, call.extension)
    ]
    last = own[:1] if visit.operator.extension else []
    return [call for call in own if call.connected] or last, visit.backend.node.desk.problem


async def _call_backs(visit: Visit) -> dict[str, Progress]:
    begun = [call.call_back for call in _shown(visit)[0] if call.call_back]
    found = {each: await asyncio.to_thread(visit.backend.call_backs.progress, each) for each in begun}
    return {each: progress for each, progress in found.items() if progress}


def _is_ringing(progress: Progress) -> bool:
    return is_in_progress(progress.call) if progress.call else not progress.problem


async def _live(visit: Visit) -> dict[str, Any]:
    call_backs = await _call_backs(visit)
    calls, fault = shown = _shown(visit)
    return {
        "calls": [] if fault else calls,
        "fault": fault,
        "version": version_of(shown),
        "ringing": {each for each, progress in call_backs.items() if _is_ringing(progress)},
        "called_back": {each: Outcome.from_log(found.call) for each, found in call_backs.items() if found.call},
        "not_reached": {each for each, progress in call_backs.items() if progress.problem},
        "may_act": visit.operator.role in (Role.ADMIN, Role.AGENT),
        "in_use": visit.backend.node.desk.in_use,
        "said": words,
    }


async def _page(visit: Visit, error: InputError | None = None, search: dict[str, Any] | None = None) -> Response:
    return visit.page("desk.html", error, search=search, **await _live(visit))
