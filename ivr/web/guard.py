"""The checks that stand before every route. What is not named here as public is refused without credentials."""

import re
from collections.abc import Callable
from http import HTTPStatus
from urllib.parse import urlencode

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ivr.access.invitations.slips import STYLE_HASH
from ivr.access.operators.accounts import Accounts
from ivr.access.operators.credentials import Operator
from ivr.access.operators.tokens import Tokens
from ivr.roles import Role
from ivr.store.database import DatabaseError
from ivr.web.problems import API, failure, is_for_programs, refusal

SESSION_COOKIE = "voicelatch_session"
MOST_BYTES = 64 * 2**10
MOST_UPLOAD_BYTES = 8 * 2**20

_PUBLIC = ("/sign-in", "/healthz")
_STATIC = "/static/"
_READING = ("GET", "HEAD")
_OWN_BUSINESS = ("/sign-out", "/account/password", "/account/code", "/account/code/remove")
_VERIFYING = (f"{API}/challenges", f"{API}/verifications", f"{API}/desk/")
_DESK = "/desk"
# A list comes back from its preview in Base64.
_LIMITS = {f"{API}/challenges/": MOST_UPLOAD_BYTES, "/people/import": 2 * MOST_UPLOAD_BYTES}
_HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; script-src 'self'; style-src 'self' {STYLE_HASH}; "
    "img-src 'self'; media-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "microphone=(self), camera=(), geolocation=()",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Middleware, so that it decides before any of a request's body is read."""

    def __init__(
        self, app: ASGIApp, accounts: Callable[[], Accounts], tokens: Callable[[], Tokens], follow: Callable[[], None]
    ) -> None:
        """`follow` takes up the access points that another node has changed."""
        self._follow = follow
        self._app = app
        self._accounts, self._tokens = accounts, tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = "no-cache" if path.startswith(_STATIC) else "no-store"
                MutableHeaders(scope=message).update({**_HEADERS, "Cache-Control": caching})
            await send(message)

        refused = await self._refusal(HTTPConnection(scope))
        if refused and scope["type"] == "websocket":
            await send({"type": "websocket.close"})
            return
        limit = next((most for start, most in _LIMITS.items() if path.startswith(start)), MOST_BYTES)
        await (refused or RequestBodyLimitMiddleware(self._app, limit))(scope, receive, send_with_headers)

    async def _refusal(self, connection: HTTPConnection) -> Response | None:
        path, changes = connection.scope["path"], connection.scope.get("method") not in _READING
        if changes and not is_for_programs(path) and _is_from_another_site(connection):
            return refusal(connection, HTTPStatus.FORBIDDEN, "The request came from another site.")
        if path in _PUBLIC or path.startswith(_STATIC):
            return None
        try:
            operator = connection.state.operator = await run_in_threadpool(self._identify, connection, changes)
        except DatabaseError as error:
            return await failure(connection, error)
        if operator is None:
            return _ask_for_credentials(connection, changes)
        if operator.role is Role.AGENT and path == "/":
            return RedirectResponse(_DESK, HTTPStatus.SEE_OTHER)
        if not _is_within_scope(operator, path) or (changes and not _may_change(operator, path)):
            return refusal(connection, HTTPStatus.FORBIDDEN, f"The role {operator.role} may not do this.")
        return None

    def _identify(self, connection: HTTPConnection, changes: bool) -> Operator | None:
        """Tokens are for the API alone. A session may read it, but a cookie must never be enough to change anything."""
        self._follow()
        if is_for_programs(connection.scope["path"]):
            scheme, _, token = connection.headers.get("Authorization", "").partition(" ")
            if scheme.lower() == "bearer":
                return self._tokens().by_secret(token.strip())
            if changes:
                return None
        session = connection.cookies.get(SESSION_COOKIE)
        return self._accounts().by_session(session) if session else None


def _is_from_another_site(connection: HTTPConnection) -> bool:
    if site := connection.headers.get("Sec-Fetch-Site"):
        return site != "same-origin"
    origin = connection.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != connection.headers.get("Host")


def _is_within_scope(operator: Operator, path: str) -> bool:
    """An agent, or a token for certain access points, may not so much as read anything else."""
    if operator.role is Role.AGENT:
        return f"{path}/".startswith(f"{_DESK}/") or path in ("/account", *_OWN_BUSINESS)
    return not operator.access_points or path.startswith(_VERIFYING) or path == f"{API}/openapi.json"


def _may_change(operator: Operator, path: str) -> bool:
    verifies = operator.role is Role.VERIFIER and path.startswith(_VERIFYING)
    return operator.administers or verifies or operator.role is Role.AGENT or path in _OWN_BUSINESS


def _ask_for_credentials(connection: HTTPConnection, changes: bool) -> Response:
    path, query = connection.scope["path"], connection.scope["query_string"].decode("latin-1")
    if is_for_programs(path):
        message = "Send a valid token as `Authorization: Bearer TOKEN`. `voicelatch token add NAME` makes one."
        return refusal(connection, HTTPStatus.UNAUTHORIZED, message, {"WWW-Authenticate": "Bearer"})
    if changes:  # Back to the form, where the page's script puts back what was typed.
        path, query = re.sub(r"^\w+://[^/]*|\?.*", "", connection.headers.get("Referer", "")) or "/", ""
    onward = "" if path == "/" else "?" + urlencode({"next": f"{path}?{query}".removesuffix("?")})
    return RedirectResponse(f"/sign-in{onward}", HTTPStatus.SEE_OTHER)
