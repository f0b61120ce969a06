"""Saying no: as JSON to a program, as a page to a person."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from urllib.parse import quote

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response

from ivr.access.desk.calls import NoSuchDeskCall, NotNow
from ivr.access.flows.challenges import NoSuchChallenge
from ivr.access.operators.accounts import TooManyTries
from ivr.access.people.users import Conflict, Taken
from ivr.access.staff.ldap import DirectoryError
from ivr.pbx.ami import AmiError
from ivr.store.database import DatabaseError
from ivr.store.queries.users import NoSuchUser
from ivr.text import printable
from ivr.web.rendering import render

log = logging.getLogger(__name__)

API = "/api/v1"

_STATUSES: dict[type[Exception], HTTPStatus] = {
    NoSuchUser: HTTPStatus.NOT_FOUND,
    NoSuchChallenge: HTTPStatus.NOT_FOUND,
    NoSuchDeskCall: HTTPStatus.NOT_FOUND,
    NotNow: HTTPStatus.CONFLICT,
    Taken: HTTPStatus.CONFLICT,
    Conflict: HTTPStatus.CONFLICT,
    AmiError: HTTPStatus.FAILED_DEPENDENCY,
    DirectoryError: HTTPStatus.FAILED_DEPENDENCY,
    TooManyTries: HTTPStatus.TOO_MANY_REQUESTS,
    DatabaseError: HTTPStatus.SERVICE_UNAVAILABLE,
}


def is_for_programs(path: str) -> bool:
    return path.startswith("/api/") or path in ("/metrics", "/healthz")


def explain(error: Exception) -> tuple[HTTPStatus, str]:
    match error:
        case DatabaseError():  # Its message names the database, and a stranger may be reading.
            log.error("%s", error)
            return _STATUSES[DatabaseError], "The database cannot be used. The service's log has the cause."
        case HTTPException():
            return HTTPStatus(error.status_code), error.detail
        case RequestValidationError():
            mistakes = (f"{printable('.'.join(map(str, each['loc'][1:])))}: {each['msg']}" for each in error.errors())
            return HTTPStatus.UNPROCESSABLE_ENTITY, "; ".join(mistake.removeprefix(": ") for mistake in mistakes)
    return _STATUSES.get(type(error), HTTPStatus.UNPROCESSABLE_ENTITY), str(error)


async def failure(connection: HTTPConnection, error: Exception) -> Response:
    return refusal(connection, *explain(error), error.headers if isinstance(error, HTTPException) else None)


def refusal(
    connection: HTTPConnection, status: HTTPStatus, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    message = message.encode(errors="replace").decode()  # It may quote half a surrogate pair from the request.
    if is_for_programs(connection.scope["path"]):
        return JSONResponse({"detail": message}, status, headers)
    if status is HTTPStatus.METHOD_NOT_ALLOWED and connection.scope["method"] == "GET":
        # The address that a form was sent to, opened again from the history. The form's page is above it.
        return RedirectResponse(
            "/" + quote(connection.scope["path"].rpartition("/")[0].lstrip("/")), HTTPStatus.SEE_OTHER
        )
    message = "There is no page at this address." if message == HTTPStatus.NOT_FOUND.phrase else message
    heading = "Not found" if status is HTTPStatus.NOT_FOUND else "That did not work"
    return render(connection, "problem.html", status, heading=heading, problem=message)
