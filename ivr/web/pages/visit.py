"""What every page needs of its request."""

import hmac
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated, Any
from urllib.parse import quote, unquote

from fastapi import Depends, Form, HTTPException, Request
from pydantic import BeforeValidator
from starlette.responses import HTMLResponse, RedirectResponse

from ivr.access.operators.credentials import Operator
from ivr.access.service import Service
from ivr.errors import InputError
from ivr.web.backend import Backend, TheBackend, TheOperator
from ivr.web.problems import explain
from ivr.web.rendering import render

Typed = Annotated[str, Form()]
Several = Annotated[list[str], Form(default_factory=list)]
Ticked = Annotated[bool, Form()]
Blank = BeforeValidator(lambda value: value or None)
"""A form sends the fields that were left empty, too."""

_DONE_COOKIE = "voicelatch_done"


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
        signature, _, quoted = self.request.cookies.get(_DONE_COOKIE, "").partition(".")
        # The parts that a page fetches again and again are not where a message belongs.
        if not quoted or self.request.headers.get("Sec-Fetch-Dest") == "empty":
            return render(self.request, template, status, problem=problem, **values)
        genuine = hmac.compare_digest(signature.encode(), self._signature(quoted).encode())
        values.setdefault("done", unquote(quoted) if genuine else None)
        response = render(self.request, template, status, problem=problem, **values)
        response.delete_cookie(_DONE_COOKIE)
        return response

    def done(self, path: str, message: str) -> RedirectResponse:
        """Leads to a page that shows the message once, and can be reloaded. No link can put words on a page."""
        response, quoted = go_to(path), quote(message, safe="")
        signed = f"{self._signature(quoted)}.{quoted}"
        response.set_cookie(_DONE_COOKIE, signed, 60, httponly=True, secure=self.request.url.is_secure)
        return response

    def _signature(self, text: str) -> str:
        return hmac.digest(self.operator.csrf.encode(), text.encode(), "sha256")[:16].hex()

    def link(self, **changes: object) -> str:
        """The query of this page, with some changes."""
        return "?" + self.request.url.include_query_params(**changes).query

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
