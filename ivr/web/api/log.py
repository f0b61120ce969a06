"""The access log."""

from datetime import UTC, datetime
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query
from pydantic import AwareDatetime, Field

from ivr.outcomes import Kind, Reason, Result
from ivr.store.queries.log import Entry
from ivr.text import printable
from ivr.web.api.models import LARGEST_ID, LoggedCall, LoggedCalls, Text
from ivr.web.backend import Backend, TheBackend

router = APIRouter(prefix="/log", tags=["log"])

CallId = Annotated[int, Path(ge=1, le=LARGEST_ID)]
Moment = Annotated[AwareDatetime, Field(ge=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))]


def logged_call(backend: Backend, call: int) -> Entry:
    if entry := backend.service.log.get(call):
        return entry
    raise HTTPException(HTTPStatus.NOT_FOUND, f"The log has no call {call}.")


@router.get("")
def list_calls(
    backend: TheBackend,
    q: Annotated[Text, Query(description="A caller ID, or part of a user's name, number, external ID or phone.")] = "",
    user: Annotated[str | None, Query(description="A user number, or external-id:ID.")] = None,
    result: Result | None = None,
    reason: Reason | None = None,
    kind: Kind | None = None,
    access_point: Text | None = None,
    since: Moment | None = None,
    until: Moment | None = None,
    before: Annotated[int | None, Query(ge=1, le=LARGEST_ID)] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> LoggedCalls:
    """Newest first. `seconds` is null for a call that has not ended, and its result is provisional."""
    found = backend.service.log.search(
        text=q,
        user_id=backend.service.people.get(user).id if user else None,
        result=result,
        reason=reason,
        kind=kind,
        access_point=printable(access_point).lower() if access_point else None,
        since=since,
        until=until,
        before=before,
        limit=limit + 1,
    )
    calls = [LoggedCall.model_validate(entry) for entry in found[:limit]]
    return LoggedCalls(calls=calls, before=calls[-1].id if len(found) > limit else None)


@router.get("/{call}")
def get_call(backend: TheBackend, call: CallId) -> LoggedCall:
    return LoggedCall.model_validate(logged_call(backend, call))
