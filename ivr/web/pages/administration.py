"""Accounts, tokens, and the record of what administrators did."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Response

from ivr.errors import InputError
from ivr.roles import Role
from ivr.web.api.models import LARGEST_ID
from ivr.web.pages.sign_in import client_address, start_session
from ivr.web.pages.visit import Typed, Visit, go_to

router = APIRouter(prefix="/administration")

Chosen = Annotated[Role, Form()]

_A_PAGE = 25


@router.get("")
def administration(visit: Visit, before: Annotated[int | None, Query(ge=1, le=LARGEST_ID)] = None) -> Response:
    return _page(visit, before)


@router.post("/password")
def change_password(visit: Visit, old: Typed = "", new: Typed = "") -> Response:
    accounts, name = visit.backend.accounts, visit.operator.name
    try:
        accounts.sign_in(name, old, client_address(visit.request))
        accounts.set_password(name, new, actor=visit.actor)
    except InputError as error:
        return _page(visit, error=error)
    return start_session(visit.request, visit.backend, name, new, "/administration?done=saved")


@router.post("/accounts")
def add_account(visit: Visit, role: Chosen, name: Typed = "", password: Typed = "") -> Response:
    try:
        visit.backend.accounts.add(name, password, role, actor=visit.actor)
    except InputError as error:
        return _page(visit, error=error)
    return go_to("/administration?done=account")


@router.post("/accounts/{name}/remove")
def remove_account(visit: Visit, name: str) -> Response:
    visit.backend.accounts.remove(name, actor=visit.actor)
    return go_to("/administration?done=removed")


@router.post("/tokens")
def add_token(visit: Visit, role: Chosen, name: Typed = "") -> Response:
    try:
        token = visit.backend.accounts.add_token(name, role, actor=visit.actor)
    except InputError as error:
        return _page(visit, error=error)
    return _page(visit, token=token)


@router.post("/tokens/{name}/revoke")
def revoke_token(visit: Visit, name: str) -> Response:
    visit.backend.accounts.revoke_token(name, actor=visit.actor)
    return go_to("/administration?done=revoked")


def _page(visit: Visit, before: int | None = None, token: str | None = None, **values: Any) -> Response:
    accounts, actions = visit.backend.accounts, visit.service.audit.search(before=before, limit=_A_PAGE + 1)
    return visit.page(
        "administration.html",
        accounts=accounts.accounts(),
        tokens=accounts.tokens(),
        token=token,
        actions=actions[:_A_PAGE],
        older=len(actions) > _A_PAGE and actions[-2].id,
        **values,
    )
