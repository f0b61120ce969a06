import contextlib
import os

import numpy as np
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.errors import Unsatisfiable

from ivr.pbx.ami import AmiError
from ivr.roles import Role
from tests.access.callers import PIN, Caller, enrolled, verify
from tests.access.fakes import say
from tests.access.sites import sqlite_only
from tests.web.consoles import ANY_PORT, Console, bearer, served, uploads

DOOR = '[ami]\nsecret = "unused"\n[access_points.default]\ndoor = {dtmf = "9"}\n'
FUZZING = settings(
    max_examples=int(os.environ.get("VOICELATCH_API_EXAMPLES", "6")),
    derandomize=True,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


def challenge(api, number):
    return api.post("/challenges", json={"user": number}).json()


def answer(api, issued, voice, **fields):
    recordings = [say(voice, phrase["words"]) for phrase in issued["phrases"]]
    return api.post(f"/challenges/{issued['id']}/answers", files=uploads(recordings), data=fields)


@pytest.fixture
def rings(monkeypatch):
    """In place of the PBX: what it was asked to ring."""
    asked = []

    async def ring(ami, phone, action, access_point, passed):
        if phone == "404":
            raise AmiError("404 did not answer.")
        asked.append((phone, action, access_point, passed))

    monkeypatch.setattr("ivr.pbx.ringing.ring", ring)
    return asked


def test_users(console):
    api = console.api()
    added = api.post("/users", json={"name": "<script>", "external_id": "7", "groups": ["Staff"]})
    user = f"/users/{added.json()['number']}"
    assert (added.status_code, added.headers["location"]) == (201, f"/api/v1{user}")
    assert api.post("/users", json={"name": "Bob", "external_id": "7"}).status_code == 409
    assert api.patch(user, json={"suspended": "no"}).json()["detail"].startswith("suspended: ")
    changed = api.patch(user, json={"suspended": True}).json()
    assert (changed["name"], changed["groups"], changed["status"]) == ("<script>", ["staff"], "suspended")
    assert api.get("/users", params={"external_id": "7"}).json() == {"users": [changed], "total": 1}
    assert len(api.post(f"{user}/codes").json()["code"]) == 9
    assert api.delete(user).status_code == 204
    assert api.get(user).status_code == 404


def test_a_challenge_is_answered_once_on_any_node(console, open_site):
    number, api = enrolled(console.service, "ada"), console.api(Role.VERIFIER)
    issued, other = challenge(api, number), Console(open_site()).api(Role.VERIFIER)
    for unusable in ([("audio", ("a.wav", b"not audio"))], uploads([np.zeros(21 * 8000, np.float32)])):
        assert other.post(f"/challenges/{issued['id']}/answers", files=unusable).status_code == 422
    user = {"number": number, "name": "ada", "external_id": None}
    assert answer(other, issued, "ada").json() == {"result": "accepted", "reason": "voice", "user": user, "doubt": None}
    assert answer(api, issued, "ada").status_code == 404
    assert api.get(f"/log/{issued['call']}").json()["answers"][0]["verdict"] == "match"


@sqlite_only
def test_the_api_and_calls_share_the_lock_out(console):
    number, api = enrolled(console.service, "ada"), console.api()
    rejected = answer(api, challenge(api, number), "eve").json()
    assert rejected == {"result": "rejected", "reason": "wrong_voice", "user": None, "doubt": None}
    challenge(api, number)  # and never answered
    verify(console.service, "eve", number)
    refused = api.post("/challenges", json={"user": number})
    assert (refused.status_code, refused.json()["result"]) == (409, "locked")
    page = api.get("/log", params={"user": number, "limit": 3}).json()
    assert [call["id"] for call in api.get("/log", params={"before": page["before"]}).json()["calls"]] == [1]
    api.post(f"/users/{number}/unlock")
    assert answer(api, challenge(api, number), "ada").json()["result"] == "accepted"


@sqlite_only
def test_audio_from_a_call_is_a_replay(console):
    number, api = enrolled(console.service, "ada"), console.api()
    overheard = verify(console.service, "ada", number).said[-1]
    outcome = api.post(f"/challenges/{challenge(api, number)['id']}/answers", files=uploads([overheard] * 3)).json()
    assert (outcome["result"], outcome["reason"]) == ("rejected", "replay")


@sqlite_only
def test_the_pin_is_needed_where_calls_need_it(open_site):
    console = Console(open_site("[access_points.default]\npin = true\n"))
    number, api = enrolled(console.service, "ada"), console.api()
    console.service.people.set_pin(number, PIN)
    assert answer(api, challenge(api, number), "ada").json()["reason"] == "wrong_pin"
    assert answer(api, challenge(api, number), "ada", pin=PIN).json()["reason"] == "voice_and_pin"


def test_a_call_back_verifies_that_user_once_and_sends_no_tones(open_site, rings):
    console = Console(open_site(DOOR))
    number, api = enrolled(console.service, "ada", phone="201"), console.api(Role.VERIFIER)
    assert api.post("/verifications", json={"user": number, "phone": "202"}).status_code == 403
    status = f"/verifications/{api.post('/verifications', json={'user': number}).json()['id']}"
    assert api.get(status).json()["status"] == "ringing"
    [(phone, action, point, passed)] = rings
    call = verify(open_site(DOOR), "ada", point=point, passed=passed)
    assert (phone, action, call.ended, call.outcome.dtmf) == ("201", "verify", "accepted/voice", None)
    assert api.get(status).json()["outcome"]["user"]["number"] == number
    assert verify(console.service, "ada", number, passed=passed).outcome.result == "unidentified"


@sqlite_only
def test_ringing_to_enrol_and_nobody_answering(open_site, rings):
    console = Console(open_site(DOOR))
    number, api = console.service.people.add("ada", phone="404").number, console.api()
    assert api.post(f"/users/{number}/enrolment-calls").status_code == 424
    missed = api.get(f"/verifications/{api.post('/verifications', json={'user': number}).json()['id']}").json()
    assert (missed["status"], missed["problem"], missed["outcome"]) == ("not_reached", "404 did not answer.", None)
    assert api.post(f"/users/{number}/enrolment-calls", json={"phone": "201"}).status_code == 204
    assert Caller("ada").talk(console.service.enrolment(code=rings[0][3])).ended == "enrolled/new_voice"


def test_schemathesis_finds_no_server_error(open_site):
    service = open_site(ANY_PORT)
    enrolled(service, "ada", number="482913")  # the description's example
    headers, statuses = bearer(service), set()
    checks = [schemathesis.checks.not_a_server_error, schemathesis.checks.response_schema_conformance]
    with served(service) as console:
        schema = schemathesis.openapi.from_url(f"{console.url}/api/v1/openapi.json", headers=headers)
        operations = [found.ok() for found in schema.get_all_operations()]
        for operation in operations:
            for mode in schemathesis.GenerationMode:

                @given(case=operation.as_strategy(generation_mode=mode))
                @FUZZING
                def fuzz(case):
                    if "number" in (case.path_parameters or {}) and case.method != "DELETE":
                        case.path_parameters["number"] = "482913"
                    statuses.add(case.call_and_validate(headers=headers, checks=checks).status_code)

                with contextlib.suppress(Unsatisfiable):  # A path of free text has no invalid form.
                    fuzz()
    assert len(operations) >= 14
    assert {200, 201, 404, 422} <= statuses
