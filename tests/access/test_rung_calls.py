"""Calls that we make, which a colleague or voicemail may answer."""

import pytest

from ivr.access.flows.callbacks import CallBacks
from tests.access.callers import DESK, PIN, SILENCE, Caller, enrol, enrolled, saying, sources, verify
from tests.access.fakes import references, say
from tests.access.sites import sqlite_only

pytestmark = sqlite_only

DOOR = '[access_points.default]\n[access_points.door]\nidentify = "id_word"\nkeypad = false\n'


@pytest.fixture
def service(open_site):
    return open_site(DOOR)


def rung_for_top_up(service, voice, number, point="door", **how):
    code = service.people.issue_code(number, "digits", top_up=True).digits
    return Caller(voice, **how).talk(service.enrolment(point, DESK, code))


def poorly(voice):
    return [saying(voice, score=-1.0)] * 4


def test_a_colleague_who_answers_a_top_up_is_not_stored(service):
    ada, _ = enrolled(service, "ada"), enrolled(service, "bob")
    assert rung_for_top_up(service, "bob", ada).ended == "unidentified/unknown_id_word"
    passes_for_ada = [say("ada", ("ada",))]
    assert rung_for_top_up(service, "bob", ada, own_id_word=passes_for_ada).ended == "rejected/wrong_voice"
    assert "top_up" not in sources(service, ada)
    assert verify(service, "bob", ada).outcome.result == "rejected"


def test_the_owner_hears_whose_top_up_it_is_and_gets_through_on_a_poor_handset(service):
    ada = enrolled(service, "ada")
    owner = rung_for_top_up(service, "ada", ada, own_id_word=[SILENCE], take=poorly("ada"))
    assert owner.ended == "enrolled/top_up"
    assert [(ask.topic, ask.for_user) for ask in owner.asked[:2]] == [("own_id_word", ada), ("own_id_word", "")]


def test_a_rung_enrolment_says_whose_it_is_and_a_keyed_code_need_not(service):
    ada = service.people.add("Ada").number
    assert Caller("ada").talk(service.enrolment(code=service.people.issue_code(ada).digits)).asked[0].for_user == ada
    assert not any(ask.for_user for ask in enrol(service, "ada", ada).asked)


def test_the_pin_is_the_proof_where_there_is_a_keypad_and_voicemail_does_not_lock_it(service):
    ada = enrolled(service, "ada")
    service.people.set_pin(ada, PIN)
    assert rung_for_top_up(service, "ada", ada, "default", pin=[""] * 3).ended == "unidentified/no_input"
    assert service.people.get(ada).failures == 0
    assert rung_for_top_up(service, "ada", ada, "default", pin=["9731"]).ended == "rejected/wrong_pin"
    assert service.people.get(ada).failures == 1
    assert rung_for_top_up(service, "ada", ada, "default", take=poorly("ada")).ended == "enrolled/top_up"
    assert not rung_for_top_up(service, "ada", ada, "door").on("pin")


def test_with_no_other_proof_the_voice_must_speak_for_the_user(service):
    ada = service.people.add("Ada").number
    service.enrol(ada, "digits", references("ada", service.vocabulary("digits")))
    assert rung_for_top_up(service, "ada", ada, "default", take=poorly("ada")).ended == "rejected/wrong_voice"
    assert rung_for_top_up(service, "ada", ada, "default").ended == "enrolled/top_up"


def test_another_voice_is_refused_even_with_the_code_and_ends_it(service):
    ada = enrolled(service, "ada", admin=True)
    code = service.people.issue_code(ada, top_up=True).digits
    eve = Caller("eve", code=[code]).talk(service.enrolment())
    assert (eve.ended, eve.on("new_pin")) == ("rejected/wrong_voice", [])
    assert Caller("ada", code=[code]).talk(service.enrolment()).ended == "unidentified/wrong_code"


def called_back(service, voice, number, **how):
    call_backs = CallBacks(service.store)
    call_back = call_backs.begin(number, actor="test")
    return verify(service, voice, passed=call_back, **how), call_backs.progress(call_back)


@pytest.mark.parametrize("voicemail", [{"call_back": [""] * 3}, {"hang_up_at": 0}])
def test_voicemail_is_not_the_users_failure_and_hears_no_phrase(service, voicemail):
    ada = enrolled(service, "ada")
    for _ in range(4):
        machine, progress = called_back(service, "greeting", ada, **voicemail)
        assert not any(ask.phrase for ask in machine.asked)
        assert (progress.call, "voicemail" in progress.problem) == (None, True)
    assert service.people.get(ada).failures == 0
    assert called_back(service, "ada", ada)[1].call.result == "accepted"


def test_whoever_presses_the_key_spends_a_try_even_by_hanging_up(service):
    ada = enrolled(service, "ada")
    endings = [called_back(service, "eve", ada, hang_up_at=1)[1].call.result for _ in range(4)]
    assert endings == ["hangup"] * 3 + ["locked"]
