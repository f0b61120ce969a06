import re

import pytest
from fastapi.routing import iter_route_contexts
from starlette.routing import Mount, WebSocketRoute
from starlette.websockets import WebSocketDisconnect

from ivr.roles import Role
from ivr.store.database import DatabaseError
from ivr.web.guard import MOST_BYTES, MOST_UPLOAD_BYTES
from tests.access.callers import enrolled
from tests.access.sites import sqlite_only
from tests.web.consoles import PASSWORD, bearer

pytestmark = sqlite_only

PUBLIC = {("GET", "/sign-in"), ("POST", "/sign-in"), ("GET", "/healthz"), ("HEAD", "/healthz"), ("MOUNT", "/static")}
LINE = "/try/line?kind=enrolment&user=100000&rate=8000"


def routes(app):
    found = set()
    for route in iter_route_contexts(app.routes):
        kinds = {Mount: ["MOUNT"], WebSocketRoute: ["SOCKET"]}
        methods = next((kinds[kind] for kind in kinds if isinstance(route.original_route, kind)), route.methods)
        found |= {(method, re.sub(r"\{\w+\}", "100000", route.path)) for method in methods}
    assert len(found) > 45
    return found


def changes(app):
    return sorted(route for route in routes(app) - PUBLIC if route[0] not in ("GET", "HEAD", "SOCKET"))


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer vl_0", "Cookie": "voicelatch_session=0"}])
def test_every_route_but_the_public_ones_needs_credentials(console, headers):
    stranger = console.stranger(headers=headers)
    assert routes(console.app) >= PUBLIC
    for method, path in sorted(routes(console.app) - PUBLIC):
        if method == "SOCKET":
            assert LINE.startswith(path)
            with pytest.raises(WebSocketDisconnect), stranger.websocket_connect(LINE):
                pass
        elif path.startswith("/api/v1") or path == "/metrics":
            assert stranger.request(method, path).status_code == 401, path
        else:
            response = stranger.request(method, path)
            assert (response.status_code, response.headers["location"][:8]) == (303, "/sign-in"), path
    for path in ("/sign-in", "/healthz", "/static/console.css"):
        assert stranger.get(path).status_code == 200
    assert stranger.get("/static/%2e%2e/guard.py").status_code == 404


def test_the_read_only_role_changes_nothing_and_hears_nothing(console):
    number = enrolled(console.service, "ada")
    viewer, token = console.browser(Role.VIEWER), bearer(console.service, Role.VIEWER)
    for method, path in changes(console.app):
        if path != "/sign-out" and not path.startswith("/account/"):
            assert viewer.request(method, path, data={"csrf": viewer.csrf}, headers=token).status_code == 403, path
    assert "<audio" not in viewer.get(f"/people/{number}").text
    assert viewer.get(f"/people/{number}/references/1.wav").status_code == 403
    with pytest.raises(WebSocketDisconnect), viewer.websocket_connect(LINE):
        pass


def test_a_verifier_only_verifies(console):
    client = console.stranger(headers=bearer(console.service, Role.VERIFIER))
    allowed = [path for method, path in changes(console.app) if client.request(method, path).status_code == 422]
    verifying = ["challenges", "challenges/100000/answers", "verifications", "desk/calls/100000/user"]
    assert allowed == [f"/api/v1/{path}" for path in verifying]


def test_a_cookie_alone_changes_nothing(console):
    admin = console.browser()
    for method, path in changes(console.app):
        wanted = 401 if path.startswith("/api") else 403
        assert admin.request(method, path, data={"csrf": "wröng", "name": "x"}).status_code == wanted, path


@pytest.mark.parametrize("headers", [{"Origin": "http://testserver:81"}, {"Sec-Fetch-Site": "same-site"}])
def test_other_sites_are_refused(console, headers):
    admin = console.browser()
    admin.headers.update(headers)
    assert admin.submit("/people/new", name="Ada").status_code == 403
    assert admin.submit("/sign-in", name="admin", password=PASSWORD).status_code == 403
    with pytest.raises(WebSocketDisconnect), admin.websocket_connect(LINE):
        pass


def test_bodies_are_limited(console):
    assert console.stranger().submit("/sign-in", name="x" * MOST_BYTES).status_code == 413
    too_large = [("audio", ("a.wav", bytes(MOST_UPLOAD_BYTES)))]
    assert console.api().post("/challenges/any/answers", files=too_large).status_code == 413


def test_responses_carry_the_policy_and_are_not_cached(console):
    for response in (console.browser().get("/"), console.stranger().get("/"), console.api().get("/nothing")):
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
        assert response.headers["cache-control"] == "no-store"


def test_a_database_that_is_away_lets_nobody_in_and_is_not_named(console, monkeypatch):
    admin, api = console.browser(), console.api()

    def away():
        raise DatabaseError("The database db.example cannot be used")

    monkeypatch.setattr(console.service.database, "reading", away)
    for response in (admin.get("/"), api.get("/users"), console.stranger().get("/healthz")):
        assert response.status_code == 503
        assert "db.example" not in response.text
