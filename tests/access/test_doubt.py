"""The PIN when in doubt."""

import pytest

from ivr.errors import InputError
from ivr.outcomes import Origin
from ivr.store.queries.users import Concern
from tests.access.callers import PIN, enrolled, saying, sources, verify
from tests.access.callers import Caller as FakeCaller
from tests.access.fakes import say
from tests.access.sites import sqlite_only

OWN = Origin("201", "PJSIP/201-00000001", authenticated=True)
OTHER = Origin("202", "PJSIP/202-00000002", authenticated=True)
TRUNK = Origin("201", "PJSIP/carrier-00000003")
NEW_PHONE = "accepted/voice_and_pin_unknown_phone"


def unsure(*said):
    """Likely, and never enough for the default level."""
    return say(*said, score=1.5)


def with_pin(service, voice="ada"):
    """The number of a user who has enrolled at their own phone."""
    number = service.people.add(voice).number
    caller = FakeCaller(voice, code=[service.people.issue_code(number).digits])
    assert caller.talk(service.enrolment("default", OWN)).ended == "enrolled/new_voice"
    service.drain()
    return number


def test_a_phone_becomes_known_by_enrolling_or_by_the_pin_and_a_trunk_never_does(service, time):
    ada = with_pin(service)
    endings = [verify(service, "ada", ada, origin=each).ended for each in (OWN, OTHER, OTHER, TRUNK, TRUNK)]
    assert endings == ["accepted/voice", NEW_PHONE, "accepted/voice", NEW_PHONE, NEW_PHONE]
    assert verify(service, "bea", with_pin(service, "bea"), origin=OTHER).ended == NEW_PHONE
    time.advance(days=60)
    verify(service, "ada", ada, origin=OWN)
    time.advance(days=60)
    assert [verify(service, "ada", ada, origin=each).ended for each in (OWN, OTHER)] == ["accepted/voice", NEW_PHONE]


@sqlite_only
@pytest.mark.parametrize(("pin", "reason"), [(["9731"], "wrong_pin"), ([""] * 3, "pin_not_given")])
def test_a_perfect_copy_gets_nowhere_without_the_pin(service, pin, reason):
    ada = with_pin(service)
    for _ in range(2):
        assert verify(service, "ada", ada, origin=OTHER, pin=pin).ended == f"rejected/{reason}"
    assert service.log.search()[0].doubt == "unknown_phone"
    assert set(sources(service, ada)) == {"enrolment"}


@sqlite_only
def test_an_unsure_voice_passes_with_the_pin_and_is_learnt_but_a_wrong_one_is_never_asked(service):
    ada = with_pin(service)
    own, other = (verify(service, "ada", ada, origin=each, say=unsure) for each in (OWN, OTHER))
    assert (own.ended, other.ended) == ("accepted/voice_and_pin_unsure", NEW_PHONE)
    assert len(other.on("challenge")) < len(own.on("challenge"))
    assert "learnt" in sources(service, ada)
    stranger = verify(service, "eve", ada, origin=OTHER)
    assert (stranger.ended, stranger.on("pin")) == ("rejected/wrong_voice", [])


@sqlite_only
def test_a_suspicious_call_needs_the_pin_and_teaches_nothing(service):
    ada = with_pin(service)
    stored = service.recordings.of_user(service.people.get(ada).id)[0].samples
    for origin in (OWN, OTHER):
        assert verify(service, "ada", ada, origin=origin, challenge=[stored]).ended.endswith("_pin_suspicious")
    assert set(sources(service, ada)) == {"enrolment"}
    assert verify(service, "ada", ada, origin=OTHER).ended == NEW_PHONE


@sqlite_only
@pytest.mark.parametrize("voice", ["ada", "eve"])
def test_a_number_that_is_nobodys_is_asked_the_same_and_never_passes(service, voice):
    ada, not_enrolled = with_pin(service), service.people.add("Bea").number
    service.people.set_pin(not_enrolled, PIN)
    real = verify(service, voice, ada, origin=TRUNK, pin=["9731"])
    for number in (not_enrolled, "999999"):
        caller = verify(service, voice, number, origin=TRUNK)
        assert [ask.topic for ask in caller.asked] == [ask.topic for ask in real.asked]
        assert caller.outcome == real.outcome


@sqlite_only
@pytest.mark.parametrize(
    ("point", "clear", "likely"),
    [
        ("pin = false", "accepted/voice", "rejected/wrong_voice"),
        ("pin = true", "accepted/voice_and_pin", "rejected/wrong_voice"),
        ('keypad = false\nidentify = "passed_number"', "accepted/voice", "rejected/wrong_voice"),
        ('pin = "When_In_Doubt"', NEW_PHONE, NEW_PHONE),
    ],
)
def test_the_setting_and_the_keypad_decide(open_site, point, clear, likely):
    service = open_site(f"[access_points.default]\n[access_points.it]\n{point}")
    ada = with_pin(service)
    endings = [verify(service, "ada", ada, "it", TRUNK, ada, say=each).ended for each in (say, unsure)]
    assert endings == [clear, likely]


@sqlite_only
def test_a_mistyped_setting_names_the_choices(open_site):
    with pytest.raises(InputError, match=r'default\.pin: must be true, false or "when_in_doubt"'):
        open_site('[access_points.default]\npin = "sometimes"')


@sqlite_only
def test_a_site_says_whose_caller_ids_it_trusts_and_what_is_a_trunk(open_site):
    service = open_site('[known_phones]\ntrust_caller_id = "pjsip/carr*"\ntrunks = "PJSIP/202"')
    ada = with_pin(service)
    withheld, another = Origin("anonymous", TRUNK.channel), Origin("203", TRUNK.channel)
    origins = (TRUNK, TRUNK, another, withheld, withheld, OTHER, OTHER)
    endings = [verify(service, "ada", ada, origin=each).ended for each in origins]
    assert endings == [NEW_PHONE, "accepted/voice", *[NEW_PHONE] * 5]


def test_a_user_without_a_pin_passes_and_chooses_one_at_a_phone_used_before(service):
    ada = enrolled(service, "ada")
    callers = [verify(service, "ada", ada, origin=each) for each in (TRUNK, TRUNK, OWN)]
    callers.append(verify(service, "ada", ada, origin=OWN, challenge=[saying("ada", score=6.3)]))
    assert [(caller.ended, caller.on("new_pin")) for caller in callers] == [("accepted/voice", [])] * 4

    putting_off = verify(service, "ada", ada, origin=OWN, new_pin=[""])
    assert (putting_off.ended, len(putting_off.on("new_pin"))) == ("accepted/voice", 1)
    assert service.people.count("", Concern.NO_PIN) == 1

    endings = [verify(service, "ada", ada, origin=each).ended for each in (OWN, OWN, TRUNK)]
    assert endings == ["accepted/voice", "accepted/voice", NEW_PHONE]
    assert service.people.count("", Concern.NO_PIN) == 0


@sqlite_only
def test_enrolling_anew_forgets_the_phones(service):
    ada = with_pin(service)
    FakeCaller("ada", code=[service.people.issue_code(ada).digits]).talk(service.enrolment("default", OTHER))
    assert [verify(service, "ada", ada, origin=each).ended for each in (OTHER, OWN)] == ["accepted/voice", NEW_PHONE]


@sqlite_only
def test_a_challenge_says_that_it_needs_the_pin(service):
    ada = with_pin(service)
    assert service.challenges.issue("999999").needs_pin
    for pin, reason in (("", "pin_not_given"), (PIN, "voice_and_pin_unknown_phone")):
        issued = service.challenges.issue(ada)
        outcome = service.challenges.answer(issued.token, [say("ada", each.words) for each in issued.phrases], pin)
        assert (issued.needs_pin, outcome.reason, outcome.doubt) == (True, reason, "unknown_phone")
