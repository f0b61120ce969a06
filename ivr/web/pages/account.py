"""One's own account: the password, and a one-time code."""

from typing import Any

import segno
from fastapi import APIRouter, Response
from markupsafe import Markup

from ivr.access.operators import one_time_codes
from ivr.errors import InputError
from ivr.web.pages.sign_in import client_address, start_session
from ivr.web.pages.visit import Typed, Visit

router = APIRouter(prefix="/account")


@router.get("")
def account(visit: Visit, changed: bool = False) -> Response:
    return _page(visit, **({"done": "Your password was changed."} if changed else {}))


@router.post("/password")
def change_password(visit: Visit, old: Typed = "", new: Typed = "") -> Response:
    try:
        secret = visit.backend.accounts.change_password(visit.operator.name, old, new, client_address(visit.request))
    except InputError as error:
        return _page(visit, error=error)
    return start_session(visit.request, secret, "/account?changed=1")


@router.post("/code")
def add_code(visit: Visit, password: Typed = "", secret: Typed = "", code: Typed = "") -> Response:
    name, address = visit.operator.name, client_address(visit.request)
    try:
        visit.backend.accounts.add_one_time_code(name, password, address, secret, code)
    except InputError as error:
        return _page(visit, secret[:32], error=error)
    return visit.done("/account", "From now on, signing in also takes the code from your app.")


@router.post("/code/remove")
def remove_code(visit: Visit, password: Typed = "", code: Typed = "") -> Response:
    try:
        visit.backend.accounts.remove_own_code(visit.operator.name, password, client_address(visit.request), code)
    except InputError as error:
        return _page(visit, error=error)
    return visit.done("/account", "You now sign in with your password alone.")


def _page(visit: Visit, secret: str = "", **values: Any) -> Response:
    name, secret = visit.operator.name, secret or one_time_codes.new_secret()
    picture = segno.make(one_time_codes.address_for_app(secret, name, visit.service.settings.organisation))
    return visit.page(
        "account.html",
        account=next(each for each in visit.backend.accounts.accounts() if each.name == name),
        secret=secret,
        picture=Markup(picture.svg_inline(scale=4, light="#fff", svgclass=None, lineclass=None)),
        **values,
    )
