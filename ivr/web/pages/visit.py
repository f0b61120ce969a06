"""What every page needs of its request."""

import hmac
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import Depends, Form, HTTPException, Request
from pydantic import BeforeValidator
from starlette.responses import HTMLResponse, RedirectResponse

from ivr.access.accounts import Operator
from ivr.access.service import Service
from ivr.errors import InputError
from ivr.web.backend import Backend, TheBackend, TheOperator
from ivr.web.problems import explain
from ivr.web.rendering import render

Typed = Annotated[str, Form()]
Ticked = Annotated[bool, Form()]
Blank = BeforeValidator(lambda value: value or None)
"""A form sends the fields that were left empty, too."""

# A redirect names its message, so that no link can put words on a page.
_DONE = {
    "added": "Added. To enrol, they need a code or a call.",
    "saved": "Saved.",
    "answered": "They have answered, and are being asked to enrol.",
    "unlocked": "Unlocked.",
    "suspended": "Suspended. They cannot pass or enrol until you resume them.",
    "resumed": "Resumed.",
    "erased": "Erased. Their calls stay in the log, with no name.",
    "account": "The account was added.",
    "removed": "The account was removed, and signed out.",
    "revoked": "The token was revoked.",
}


@dataclass(frozen=True)
class _Visit:
    request: Request
    backend: Backend
    operator: Operator

    @property
    def service(self) -> Service:
        return self.backend.service

    @property
    def actor(self) -> str:
        return self.operator.actor

    def page(self, template: str, error: InputError | None = None, **values: Any) -> HTMLResponse:
        status, problem = explain(error) if error else (HTTPStatus.OK, None)
        values.setdefault("done", _DONE.get(self.request.query_params.get("done", "")))
        return render(self.request, template, status, problem=problem, **values)

    def link(self, **changes: object) -> str:
        """The query of this page, with some changes."""
        return "?" + self.request.url.remove_query_params("done").include_query_params(**changes).query

    def require_administrator(self) -> None:
        """For the few things that only read, and are still not for the read-only role."""
        if not self.operator.administers:
            raise HTTPException(HTTPStatus.FORBIDDEN, f"The role {self.operator.role} may not do this.")


async def _visit(request: Request, backend: TheBackend, operator: TheOperator) -> _Visit:
    return _Visit(request, backend, operator)


Visit = Annotated[_Visit, Depends(_visit)]


def go_to(path: str) -> RedirectResponse:
    return RedirectResponse(path, HTTPStatus.SEE_OTHER)


async def require_csrf(operator: TheOperator, request: Request) -> None:
    if request.method not in ("GET", "HEAD"):
        sent = str((await request.form()).get("csrf", ""))
        if not hmac.compare_digest(sent.encode(), operator.csrf.encode()):
            raise HTTPException(HTTPStatus.FORBIDDEN, "The form is out of date. Load the page again, and repeat it.")
