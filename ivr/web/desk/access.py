"""Which of the help desk's calls an account or a token may see, and waiting for them to change."""

import hashlib
from collections.abc import Callable
from http import HTTPStatus

from fastapi import HTTPException

from ivr.access.desk.calls import NoSuchDeskCall
from ivr.access.desk.states import DeskCall
from ivr.access.operators.credentials import Operator
from ivr.roles import Role
from ivr.web.backend import Backend


def visible(backend: Backend, operator: Operator) -> list[DeskCall]:
    """Newest first."""
    return [call for call in backend.node.desk.feed.calls.values() if _may_see(operator, call)]


async def own_call(backend: Backend, operator: Operator, call: str) -> DeskCall:
    """Another's call is refused as one that does not exist."""
    if not _may_see(operator, found := await backend.node.desk.current(call)):
        raise NoSuchDeskCall
    return found


def _may_see(operator: Operator, call: DeskCall) -> bool:
    if operator.role is Role.AGENT:
        return call.extension == operator.extension
    return operator.may_use(call.access_point)


def version_of(shown: object) -> str:
    """The same on every node."""
    return hashlib.sha256(repr(shown).encode()).hexdigest()[:16]


async def await_change(backend: Backend, shown: Callable[[], object], seen: str, seconds: float) -> None:
    node = backend.node
    await node.desk.feed.until(lambda: node.draining or version_of(shown()) != seen, seconds)
    if node.draining:
        raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, "This node is stopping.")
