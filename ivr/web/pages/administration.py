"""Accounts, tokens, and the record of what administrators did."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Response

from ivr.access.operators.credentials import Credential
from ivr.errors import InputError
from ivr.roles import Role
from ivr.web import labels
from ivr.web.api.models import LARGEST_ID
from ivr.web.pages.visit import Typed, Visit

router = APIRouter(prefix="/administration")

Chosen = Annotated[Role, Form()]

_HERE = "/administration"
_A_PAGE = 25


@router.get("")
def administration(
    visit: Visit, q: str = "", before: Annotated[int | None, Query(ge=1, le=LARGEST_ID)] = None
) -> Response:
    return _page(visit, q, before)


@router.post("/accounts")
def add_account(visit: Visit, role: Chosen, name: Typed = "", password: Typed = "", extension: Typed = "") -> Response:
    try:
        visit.backend.accounts.add(name, password, role, extension=extension, actor=visit.actor)
    except InputError as error:
        return _page(visit, error=error, typed={"account": name, "role": role, "extension": extension})
    return visit.done(_HERE, "The account was added.")


@router.get("/accounts/{name}")
def colleague(visit: Visit, name: str) -> Response:
    return _colleague(visit, name)


@router.post("/accounts/{name}")
def change_account(visit: Visit, name: str, role: Chosen, password: Typed = "") -> Response:
    accounts = visit.backend.accounts
    try:
        if _other(visit, name).role is not role:
            accounts.set_role(name, role, actor=visit.actor)
        if password:
            accounts.set_password(name, password, actor=visit.actor)
    except InputError as error:
        return _colleague(visit, name, error)
    return visit.done(_HERE, "Saved.")


@router.post("/accounts/{name}/extension")
def set_extension(visit: Visit, name: str, extension: Typed = "") -> Response:
    try:
        visit.backend.accounts.set_extension(_other(visit, name).name, extension, actor=visit.actor)
    except InputError as error:
        return _colleague(visit, name, error)
    return visit.done(_HERE, "Saved.")


@router.post("/accounts/{name}/remove-code")
def remove_code(visit: Visit, name: str) -> Response:
    visit.backend.accounts.remove_one_time_code(_other(visit, name).name, actor=visit.actor)
    return visit.done(_HERE, "They now sign in with their password alone.")


@router.post("/accounts/{name}/remove")
def remove_account(visit: Visit, name: str) -> Response:
    visit.backend.accounts.remove(_other(visit, name).name, actor=visit.actor)
    return visit.done(_HERE, "The account was removed, and signed out.")


@router.post("/tokens")
def add_token(visit: Visit, role: Chosen, name: Typed = "", access_point: Typed = "") -> Response:
    points = [access_point] if access_point else []
    try:
        token = visit.backend.tokens.add(name, role, access_points=points, actor=visit.actor)
    except InputError as error:
        return _page(visit, error=error, typed={"token": name, "role": role, "access_point": access_point})
    return _page(visit, token=token)


@router.post("/tokens/{name}/revoke")
def revoke_token(visit: Visit, name: str) -> Response:
    visit.backend.tokens.revoke(name, actor=visit.actor)
    return visit.done(_HERE, "The token was revoked.")


def _other(visit: Visit, name: str) -> Credential:
    """One's own account is changed only with its password, and so the last administrator always stays one."""
    others = {each.name: each for each in visit.backend.accounts.accounts() if each.name != visit.operator.name}
    if name not in others:
        raise InputError("That is not a colleague's account.")
    return others[name]


def _colleague(visit: Visit, name: str, error: InputError | None = None) -> Response:
    visit.require_administrator()
    return visit.page("colleague.html", error, account=_other(visit, name))


def _page(visit: Visit, q: str = "", before: int | None = None, **values: Any) -> Response:
    actions = visit.service.audit.search(text=q, action=labels.action_named(q), before=before, limit=_A_PAGE + 1)
    usual: dict[str, Any] = {
        "accounts": visit.backend.accounts.accounts(),
        "tokens": visit.backend.tokens.all(),
        "token": None,
        "points": list(visit.service.settings.access_points),
        "typed": {},
        "q": q,
        "actions": actions[:_A_PAGE],
        "older": len(actions) > _A_PAGE and _HERE + visit.link(before=actions[-2].id),
    }
    return visit.page("administration.html", **usual | values)
