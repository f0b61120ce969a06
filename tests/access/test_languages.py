"""A language for each person, an enrolment that explains itself, and those who decline."""

import pytest

from ivr.access.steps import Notice
from tests.access.callers import enrol, enrolled, verify
from tests.access.sites import sqlite_only

pytestmark = sqlite_only

DOOR = '[access_points.default]\nidentify = "id_word"\nkeypad = false'


@pytest.mark.parametrize(("language", "vocabulary"), [("de", "german"), ("fr", "french"), ("es", "spanish")])
def test_one_door_speaks_each_users_language_once_it_knows_them(open_site, language, vocabulary):
    service = open_site(DOOR)
    for voice, spoken, name in (("ada", None, "digits"), ("bea", language, f"{vocabulary}-digits")):
        enrolment = enrol(service, voice, service.people.add(voice, language=spoken).number)
        assert {ask.language for ask in enrolment.asked[1:]} == {spoken or "en"}
        caller = verify(service, voice)
        assert (caller.ended, caller.outcome.language) == ("accepted/voice", spoken or "en")
        assert [ask.language for ask in caller.asked] == ["en", spoken or "en"]
        assert set(caller.asked[-1].phrase.words) <= set(service.vocabulary(name).words)


def test_a_change_of_language_keeps_the_words_that_were_enrolled(service):
    ada = enrolled(service, "ada")
    service.people.update(ada, language="fr")
    caller = verify(service, "ada", ada)
    assert (caller.ended, caller.asked[-1].language, caller.asked[-1].words_in) == ("accepted/voice", "fr", "en")


def test_a_language_without_prompts_falls_back_on_the_access_points(service):
    caller = verify(service, "ada", enrolled(service, "ada", language="it"))
    assert (caller.ended, caller.outcome.language) == ("accepted/voice", "en")


def test_a_language_does_not_show_that_a_number_exists(service):
    ada = enrolled(service, "ada", "german-digits", language="de")
    real, nobodys = (verify(service, "eve", number) for number in (ada, "999999"))
    assert [(ask.topic, ask.language) for ask in nobodys.asked] == [(ask.topic, ask.language) for ask in real.asked]
    assert nobodys.outcome == real.outcome


def test_an_enrolment_says_how_long_it_takes_and_how_far_it_has_got(service):
    caller = enrol(service, "ada", service.people.add("Ada").number)
    assert caller.on("consent")[0].notices[0] is Notice.WELCOME
    assert caller.on("consent")[0].notices[1] in (Notice.ONE_MINUTE, Notice.TWO_MINUTES)
    assert [ask.progress for ask in caller.on("take")] == [(take, 10) for take in range(1, 11)]
    told = {ask.progress[0]: ask.notices for ask in caller.on("take") if ask.notices}
    assert told == {6: (Notice.HALFWAY,), 10: (Notice.LAST_ONE,)}


def test_who_declined_is_never_challenged_or_locked(service):
    ada = service.people.add("Ada").number
    assert enrol(service, "ada", ada, consent=["2"]).ended == "denied/no_consent"
    for _ in range(5):
        caller = verify(service, "ada", ada)
        assert (caller.ended, caller.on("challenge")) == ("unidentified/declined_voice", [])
    assert service.people.get(ada).declined_at


def test_who_declined_is_asked_for_the_pin_straight_away(open_site):
    service = open_site("[access_points.default]\npin_instead = true")
    ada = service.people.add("Ada").number
    assert enrol(service, "ada", ada, consent=["2"]).ended == "enrolled/pin_only"
    caller = verify(service, "ada", ada)
    assert (caller.ended, [ask.topic for ask in caller.asked]) == ("accepted/pin", ["number", "pin"])
    assert verify(service, "ada", ada, pin=["9731"]).ended == "rejected/wrong_pin"
