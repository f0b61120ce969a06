"""The help desk's states, its page and its API, with the PBX's part played by hand."""

import asyncio
import re
from dataclasses import replace
from functools import partial

import pytest
from starlette.testclient import TestClient

from ivr.access.desk.calls import DeskCalls, NotNow
from ivr.access.desk.consent import set_listening
from ivr.access.desk.states import Connection, State
from ivr.errors import InputError
from ivr.outcomes import Origin
from ivr.roles import Role
from ivr.scoring.listening import Advice, Opinion
from ivr.store.desk_tables import StoredDeskCall
from ivr.web.desk.words import STATES
from ivr.web.guard import SESSION_COOKIE
from tests.access.callers import Caller, enrol, enrolled, rows, verify
from tests.access.sites import sqlite_only
from tests.web.consoles import PASSWORD, Browser, Console
from tests.web.test_guard import PUBLIC, routes

SETTINGS = "[access_points.helpdesk]\ndesk = true\nlisten = true\n[access_points.other]\ndesk = true\n"
CALL = Connection("17.1", "helpdesk", "PJSIP/trunk-00000001", "5550100", "PJSIP/1002-00000002")
OTHER = Connection("17.3", "other", "PJSIP/trunk-00000003", "5550177", "PJSIP/1003-00000004")


@pytest.fixture
def service(open_site):
    return open_site(SETTINGS)


@pytest.fixture
def calls(service):
    return DeskCalls(service)


def shown(calls, call=CALL):
    return next(each for each in calls.all() if each.id == call.id)


def on_demand(service, voice, **how):
    calls = DeskCalls(service)
    calls.ask(CALL.id, actor="test")
    begun = calls.begin(CALL.id, CALL.channel)
    unsubscribe = service.events.subscribe(partial(calls.settle, CALL.id))
    point = service.settings.access_points["helpdesk"].model_copy(update={"identify": "passed_number"})
    Caller(voice, **how).talk(
        service.verification("helpdesk", Origin(), begun.user.number if begun.user else "", point)
    )
    unsubscribe()
    return shown(calls)


def agent(console, extension="1002"):
    console.accounts.add("agent", PASSWORD, Role.AGENT, extension=extension, actor="test")
    session = console.accounts.sign_in("agent", PASSWORD, "test")
    browser = Browser(console.app, cookies={SESSION_COOKIE: session})
    browser.csrf = console.accounts.by_session(session).csrf
    return browser


def with_calls(service):
    console = Console(service)
    DeskCalls(service).follow([CALL, OTHER], ())
    asyncio.run(console.backend.node.desk.feed.refresh())
    return console


def test_four_reasons_for_not_being_verified_are_told_apart(service, calls, time):
    ada, bob, eve = (
        enrolled(service, "ada", phone="5550100"),
        service.people.add("Bob").number,
        enrolled(service, "eve"),
    )
    service.people.withdraw(eve)
    assert calls.follow([CALL], ()) == [CALL.id]
    assert calls.follow([CALL], ()) == []  # as another node finds it
    assert (shown(calls).user.number, shown(calls).named_by) == (ada, "caller_id")
    assert [on_demand(service, "mallory").state for _ in range(3)] == ["failed", "failed", "locked"]
    assert shown(calls).locked_until
    for number, state in ((ada, "locked"), (bob, "not_enrolled"), (eve, "opted_out")):
        calls.name(CALL.id, number, actor="test")
        assert calls.ask(CALL.id, actor="test").state == state
        assert calls.begin(CALL.id, CALL.channel) is None
    assert len(service.log.search()) == 3
    assert len({STATES[state][2] for state in ("failed", "locked", "not_enrolled", "opted_out")}) == 4
    assert STATES.keys() == set(State)


def test_a_verification_holds_for_one_person_only(service, calls, time):
    ada, bob = enrolled(service, "ada"), enrolled(service, "bob")
    calls.follow([CALL], ())
    passed = on_demand(service, "ada", number=ada)
    assert (passed.state, passed.user.number, passed.named_by) == ("verified", ada, "caller")
    calls.name(CALL.id, "ada", actor="test")
    calls.follow([replace(CALL, agent_channel="PJSIP/1003-00000009")], ())
    assert (shown(calls).state, shown(calls).extension) == ("verified", "1003")
    service.people.update(ada, suspended=True)
    assert shown(calls).state == "denied"

    calls.name(CALL.id, bob, actor="test")
    assert (shown(calls).state, shown(calls).attempt) == ("unverified", None)
    calls.ask(CALL.id, actor="test")
    with pytest.raises(NotNow):
        calls.name(CALL.id, ada, actor="test")
    assert calls.begin(CALL.id, CALL.agent_channel) is None
    service.people.erase(bob)
    assert calls.all() == []


def test_nothing_outlives_a_dead_node(service, calls, time):
    set_listening(service, enrolled(service, "ada", phone="5550100"), agreed=True, actor="test")
    calls.follow([CALL], ())
    calls.ask(CALL.id, actor="test")
    calls.begin(CALL.id, CALL.channel)
    assert [calls.take_listening([CALL.id]) for _ in range(2)] == [[CALL.id], []]
    time.advance(seconds=9)
    assert (shown(calls).connected, shown(calls).state) == (False, "error")
    calls.follow([CALL], ())
    assert (shown(calls).connected, shown(calls).listening) == (True, "waiting")
    time.advance(minutes=11)
    service.keep_house()
    assert rows(service, StoredDeskCall) == 0


@sqlite_only
@pytest.mark.parametrize(("point", "state"), [("helpdesk", "verified"), ("other", "unverified")])
def test_a_verification_before_the_queue_counts_at_its_own_access_point(service, calls, point, state):
    ada = enrolled(service, "ada")
    assert verify(service, "ada", ada, point, Origin(CALL.caller_id, CALL.channel)).outcome.user
    calls.follow([replace(CALL, verified_as=ada), replace(OTHER, access_point=point, verified_as=ada)], ())
    assert (shown(calls).state, shown(calls, OTHER).state) == (state, "unverified")


@sqlite_only
def test_only_those_who_agreed_are_listened_to(open_site, time):
    before = open_site("[access_points.helpdesk]\ndesk = true\n")
    early = before.people.add("Ada", phone="5550100").number
    assert not enrol(before, "ada", early, "helpdesk").on("consent")[0].listens
    service = open_site(SETTINGS)
    late, calls = service.people.add("Bob").number, DeskCalls(service)
    assert enrol(service, "bob", late, "helpdesk").on("consent")[0].listens
    calls.follow([CALL], ())
    assert shown(calls).listening == "no_consent"

    calls.name(CALL.id, late, actor="test")
    calls.take_listening([CALL.id])
    calls.advise(CALL.id, early, Opinion(Advice.LIKELY, 8, changed=False))
    assert (shown(calls).listening, shown(calls).advice) == ("on", None)
    calls.advise(CALL.id, late, Opinion(Advice.LIKELY, 8, changed=False))
    assert (shown(calls).advice, shown(calls).state) == ("likely", "unverified")

    service.people.withdraw(late)
    assert (shown(calls).advice, service.people.get(late).may_listen) == (None, False)
    with pytest.raises(InputError, match="at all"):
        set_listening(service, late, agreed=True, actor="test")


@sqlite_only
def test_an_agent_sees_their_own_call_and_nothing_else(service, time):
    enrolled(service, "<b>ada</b>", phone="5550100")
    bob = service.people.add("Bob Kahn", external_id="7041", phone="5550177").number
    console = with_calls(service)
    browser = agent(console)
    page = browser.get("/").text
    assert "&lt;b&gt;ada" in page
    assert "Bob" not in page
    assert set(re.findall(r'<a [^>]*href="(/[^"]*)"', page)) == {"/desk", "/account"}
    for method, path in sorted(routes(console.app) - PUBLIC):
        if method != "SOCKET" and path not in ("/", "/sign-out") and not path.startswith(("/desk", "/account")):
            assert browser.request(method, path, data={"csrf": browser.csrf}).status_code in (401, 403), path
    for action in ("name", "verify", "call-back"):
        assert browser.submit(f"/desk/calls/{OTHER.id}/{action}", who=bob).status_code == 404
    assert browser.get("/desk", params={"call": OTHER.id, "q": "kahn"}).status_code == 404

    found = browser.get("/desk", params={"call": CALL.id, "q": "kahn"}).text
    assert "7041" in found
    assert "5550177" not in found
    assert "Not enrolled" in browser.submit(f"/desk/calls/{CALL.id}/name", who=f"number:{bob}").text
    console.accounts.set_extension("agent", "", actor="test")
    assert "no extension yet" in browser.get("/desk").text


@sqlite_only
def test_a_token_for_one_access_point_sees_and_does_nothing_elsewhere(service, time):
    ada = enrolled(service, "Ada Lovelace", external_id="7041", email="alovelace@example.org")
    console = with_calls(service)
    token = console.tokens.add("crm", Role.VERIFIER, access_points=["HelpDesk"], actor="test")
    api = TestClient(console.app, headers={"Authorization": f"Bearer {token}"})
    for method, path in sorted(routes(console.app) - PUBLIC):
        if path == "/metrics" or (
            path.startswith("/api") and not re.search("desk|challenges|verifications|openapi", path)
        ):
            assert api.request(method, path).status_code == 403, path
    for path in ("challenges", "verifications"):
        assert api.post(f"/api/v1/{path}", json={"user": ada, "access_point": "other"}).status_code == 403
    assert api.post("/api/v1/challenges", json={"user": ada}).status_code == 201

    desk = "/api/v1/desk/calls"
    assert [call["id"] for call in api.get(desk).json()["calls"]] == [CALL.id]
    assert api.get(desk, params={"extension": "1003"}).json()["calls"] == []
    assert api.get(f"{desk}/{OTHER.id}").status_code == 404
    for who in (ada, "7041", "ada lovelace", "ALovelace", "alovelace@example.org"):
        assert api.put(f"{desk}/{CALL.id}/user", json={"user": ""}).json()["user"] is None
        assert api.put(f"{desk}/{CALL.id}/user", json={"user": who}).json()["user"]["number"] == ada
    assert api.put(f"{desk}/{CALL.id}/user", json={"user": "%"}).status_code == 404
    assert api.get(f"{desk}/{CALL.id}/users", params={"q": "a"}).status_code == 422
    assert api.post(f"{desk}/{CALL.id}/verification").status_code == 424  # There is no PBX.
    assert api.get(f"{desk}/{CALL.id}").json()["state"] == "unverified"


@sqlite_only
@pytest.mark.parametrize(
    ("role", "points", "message"),
    [
        (Role.AGENT, [], "for accounts"),
        (Role.ADMIN, ["helpdesk"], "Only a token"),
        (Role.VERIFIER, ["door"], "no access"),
    ],
)
def test_a_limit_that_would_not_hold_is_refused(console, role, points, message):
    with pytest.raises(InputError, match=message):
        console.tokens.add("crm", role, access_points=points, actor="test")


@sqlite_only
def test_a_call_back_rings_the_phone_on_file_and_does_not_verify_the_caller(open_site, monkeypatch):
    service, rung = open_site(SETTINGS + '[ami]\nsecret = "unused"\n'), []

    async def ring(_ami, phone, _action, point, call_back):
        rung.append((phone, point, call_back))

    monkeypatch.setattr("ivr.pbx.ringing.ring", ring)
    ada = enrolled(service, "ada", phone="5550123")
    browser = agent(with_calls(service))
    assert "Only a named" in browser.submit(f"/desk/calls/{CALL.id}/call-back").text
    browser.submit(f"/desk/calls/{CALL.id}/name", who=ada)
    assert "Calling their own phone" in browser.submit(f"/desk/calls/{CALL.id}/call-back").text
    assert rung[0][:2] == ("5550123", "helpdesk")
    assert verify(service, "ada", point="helpdesk", passed=rung[0][2]).outcome.user
    page = browser.get("/desk").text
    assert "Accepted" in page
    assert 'data-state="unverified"' in page
