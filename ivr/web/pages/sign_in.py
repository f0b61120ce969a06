"""Signing in and out, and making the first account."""

import re

from fastapi import APIRouter, Request, Response

from ivr.errors import InputError
from ivr.web.backend import TheBackend
from ivr.web.guard import SESSION_COOKIE
from ivr.web.pages.visit import Typed, Visit, go_to
from ivr.web.problems import explain
from ivr.web.rendering import render

public = APIRouter()
router = APIRouter()

_OWN_PAGE = re.compile(r"/(?![/\\])[!-~]*")


def start_session(request: Request, secret: str, onward: str) -> Response:
    response = go_to(onward if _OWN_PAGE.fullmatch(onward) else "/")
    response.set_cookie(SESSION_COOKIE, secret, httponly=True, samesite="lax", secure=request.url.is_secure)
    return response


def client_address(request: Request) -> str:
    return request.client.host if request.client else ""


@public.get("/sign-in")
def sign_in_form(request: Request, backend: TheBackend, next: str = "/", invitation: str = "") -> Response:
    spent = invitation and not backend.accounts.is_invitation(invitation)
    problem = "That link has expired, or has been used." if spent else None
    return render(request, "sign_in.html", next=next, name="", invitation="" if spent else invitation, problem=problem)


@public.post("/sign-in")
def sign_in(
    request: Request,
    backend: TheBackend,
    name: Typed = "",
    password: Typed = "",
    code: Typed = "",
    next: Typed = "/",
    invitation: Typed = "",
) -> Response:
    try:
        if invitation:
            backend.accounts.add_first(invitation, name, password)
            next = "/try"
        return start_session(request, backend.accounts.sign_in(name, password, client_address(request), code), next)
    except InputError as error:
        status, problem = explain(error)
        return render(request, "sign_in.html", status, next=next, name=name, invitation=invitation, problem=problem)


@router.post("/sign-out")
def sign_out(visit: Visit) -> Response:
    visit.backend.accounts.sign_out(visit.request.cookies[SESSION_COOKIE])
    response = go_to("/sign-in")
    response.delete_cookie(SESSION_COOKIE)
    return response
