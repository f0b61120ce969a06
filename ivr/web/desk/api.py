"""The help desk for a CRM."""

import asyncio
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query

from ivr.access.desk import states
from ivr.web.api.models import Text
from ivr.web.backend import TheBackend, TheOperator
from ivr.web.desk.access import await_change, own_call, version_of, visible
from ivr.web.desk.models import DeskCall, DeskCalls, Found, Naming

router = APIRouter(prefix="/desk/calls", tags=["help desk"])

_LONGEST_WAIT_SECONDS = 20


@router.get("")
async def list_desk_calls(
    backend: TheBackend,
    operator: TheOperator,
    extension: Annotated[Text, Query(description="Only this agent's.")] = "",
    seen: Annotated[Text, Query(description="The `version` last had. The reply waits up to 20 s for another.")] = "",
) -> DeskCalls:
    """The callers who are talking to an agent, newest first."""
    desk = backend.node.desk

    def shown() -> list[states.DeskCall]:
        return [call for call in visible(backend, operator) if call.connected and extension in ("", call.extension)]

    await await_change(backend, shown, seen, _LONGEST_WAIT_SECONDS)
    if desk.problem:
        raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, desk.problem)
    return DeskCalls(calls=[DeskCall.model_validate(call) for call in shown()], version=version_of(shown()))


@router.get("/{call}")
async def get_desk_call(backend: TheBackend, operator: TheOperator, call: str) -> DeskCall:
    """Also for ten minutes after it has ended."""
    return DeskCall.model_validate(await own_call(backend, operator, call))


@router.get("/{call}/users")
async def find_caller(backend: TheBackend, operator: TheOperator, call: str, q: Text) -> Found:
    """A few users who may be the caller, by parts of a name, number, external ID, phone or e-mail address."""
    await own_call(backend, operator, call)
    return Found(users=await asyncio.to_thread(backend.node.desk.calls.search, q))


@router.put("/{call}/user")
async def name_caller(backend: TheBackend, operator: TheOperator, call: str, naming: Naming) -> DeskCall:
    """Say who the caller claims to be. Another user than before undoes a verification."""
    await own_call(backend, operator, call)
    await backend.node.desk.name(call, naming.user, actor=operator.actor)
    return await get_desk_call(backend, operator, call)


@router.post("/{call}/verification", status_code=HTTPStatus.ACCEPTED)
async def verify_caller(backend: TheBackend, operator: TheOperator, call: str) -> DeskCall:
    """As if the agent had pressed the feature code. Any state but `asked` and `verifying` says why nothing began."""
    await own_call(backend, operator, call)
    await backend.node.desk.verify(call, actor=operator.actor)
    return await get_desk_call(backend, operator, call)
