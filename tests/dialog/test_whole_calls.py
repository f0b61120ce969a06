"""Whole dialogues between the real service and a simulated caller, with no PBX and on a simulated clock."""

import itertools

import numpy as np
import pytest

from benchmarks.rehearsal import rehearse_call
from benchmarks.resetting import reset_limits
from ivr.access.service import Service
from ivr.sandbox.caller import Caller, Leave
from ivr.sandbox.ear import Ear
from ivr.sandbox.site import enrol_without_a_call
from tests.calls.stage import voices

SETTINGS = """
[enrolment]
expert_after = 1

[access_points.default]
identify = "id_word"
pin = true
pin_instead = true

[access_points.desk]
"""
PIN = "480017"


@pytest.fixture
def service(tmp_path, same_phrases):
    (tmp_path / "voicelatch.toml").write_text(SETTINGS)
    with Service.open(tmp_path, create=True) as opened:
        yield opened


@pytest.fixture
def owner():
    return voices()[0]


@pytest.fixture
def call(book, owner):
    ear = Ear(book)

    def call(conversation, improvise=None, **keys):
        keys = {"pin": PIN + "#", "new_pin": PIN + "#", "repeat_pin": PIN + "#", **keys}
        caller = Caller(ear, owner, keys, improvise=improvise, rng=np.random.default_rng(0))
        return rehearse_call(conversation, caller, book), caller.heard

    return call


@pytest.fixture
def number(service, owner):
    number = service.people.add("Ada", admin=True, pin_instead=True).number
    enrol_without_a_call(service, number, owner)
    service.people.set_pin(number, PIN)
    return number


def at_prompt(index, react):
    return lambda caller, names: react(caller, names) if len(caller.heard) == index + 1 else None


def sentences(heard):
    return [[name for name in names if not name.startswith("words/")] for names in heard]


def hang_up_at_every_step(call, begin, **keys):
    """Yields after each call that was left at a question, and ends with the one that ran to its end."""
    for step in itertools.count():
        outcome, heard = call(begin(), at_prompt(step, lambda *_: Leave()), **keys)
        yield outcome, heard
        if len(heard) <= step + 1 and outcome.result != "hangup":
            return


def test_an_enrolment_is_stored_whole_or_not_at_all(service, call):
    number = service.people.add("Ada").number
    code = service.people.issue_code(number).digits
    for outcome, heard in hang_up_at_every_step(call, service.enrolment, code=code):  # noqa: B007
        person = service.people.get(number)
        stored = [person.enrolments, person.has_id_word, person.has_pin, person.consent_at]
        assert all(stored) if outcome.result == "enrolled" else not any(stored)
        assert service.log.search()[0].result == outcome.result
    asked = sentences(heard)
    assert asked[:3] == [["code"], ["welcome", "two_minutes", "consent", "consent_keys"], ["new_id_word"]]
    assert person.consent_wording.startswith("We keep recordings of your voice")
    assert asked[-3:] == [["new_pin"], ["repeat_pin"], ["enrolled"]]


def test_a_verification_that_is_left_at_any_step_lets_nobody_in(service, number, call):
    def begin():
        reset_limits(service)
        return service.verification()

    *left, (outcome, heard) = hang_up_at_every_step(call, begin, id_word=number)
    assert {(each.result, each.user, each.dtmf) for each, _ in left} == {("hangup", None, None)}
    assert (outcome.reason, heard[-2:]) == ("voice_and_pin", [["pin"], ["accepted"]])


def test_the_admin_extension_left_at_any_step_before_the_enrolment_stores_nothing(service, number, call, owner):
    before, reached = service.people.get(number).enrolments[0].enrolled_at, []
    for last in ("number", "challenge", "pin", "whom_to_enrol", "top_up", "hand_over", "take"):
        reset_limits(service)
        leave = lambda _, names, last=last: Leave() if {last, f"{last}_brief"} & {*names} else None  # noqa: E731
        outcome, _ = call(service.administration(), leave, number=number, whom_to_enrol=number, top_up="1")
        reached.append(outcome.result)
    assert set(reached) == {"hangup"}
    assert service.people.get(number).enrolments[0].enrolled_at == before


def test_declining_consent_records_no_voice_and_offers_a_pin(service, call):
    number = service.people.add("Ada").number
    outcome, heard = call(service.enrolment(code=service.people.issue_code(number).digits), consent_keys="2")
    assert (outcome.reason, heard[1:]) == ("pin_only", [["new_pin"], ["repeat_pin"], ["enrolled"]])
    outcome, heard = call(service.verification(), id_word=number, pin_instead="*")
    assert (outcome.result, outcome.reason) == ("accepted", "pin")


def wrong_words(caller, names):
    asked = {name.removeprefix("words/") for name in names}
    others = [word for word in ("one", "two", "three", "four", "five", "six", "seven") if word not in asked]
    return caller.utterance([caller.voice.say(word) for word in others[:3]])


def too_loud(caller, names):
    takes = [caller.voice.say(name.removeprefix("words/")) for name in names if name.startswith("words/")]
    return caller.utterance([np.clip(take * 60, -0.98, 0.98) for take in takes])


@pytest.mark.parametrize(
    ("mistake", "help_"), [(wrong_words, "wrong_words"), (too_loud, "clipped"), (lambda *_: "", "no_speech")]
)
def test_a_bad_answer_gets_its_own_prompt_and_the_same_phrase_again(service, number, call, mistake, help_):
    _, heard = call(service.verification("desk"), at_prompt(1, mistake), number=number)
    assert [name for name in heard[2] if name != "say_zero"] == [help_, *heard[1]]


def test_a_bad_take_is_asked_for_again_with_the_reason(service, number, call):
    code = service.people.issue_code(number, top_up=True).digits
    outcome, heard = call(service.enrolment("desk"), at_prompt(1, too_loud), code=code)
    assert outcome.reason == "top_up"
    assert heard[2] == ["clipped", "challenge", *(name for name in heard[1] if name.startswith("words/"))]


def test_a_rung_top_up_is_announced_and_takes_the_owners_voice_alone(service, number, call, book):
    def ring():
        return service.enrolment("desk", code=service.people.issue_code(number, top_up=True).digits)

    colleague = Caller(Ear(book), voices()[1], {"pin": PIN + "#"}, rng=np.random.default_rng(0))
    assert rehearse_call(ring(), colleague, book).result == "rejected"
    outcome, heard = call(ring())
    assert (outcome.reason, sentences(heard)[0]) == ("top_up", ["for_user", "not_you", "welcome", "one_minute", "pin"])


def test_bad_answers_end_the_call_within_a_limit(service, number, call):
    outcome, heard = call(
        service.verification("desk"), lambda _, names: "" if "number" not in names else None, number=number
    )
    assert (outcome.result, outcome.reason) == ("rejected", "no_speech")
    assert len(heard) < 8


def test_an_expert_gets_short_prompts_and_the_long_ones_back_when_struggling(service, number, call):
    service.people.update(number, expert=True)
    outcome, heard = call(service.verification("desk"), number=number)
    assert (outcome.result, sentences(heard)[1], heard[-1]) == ("accepted", [], ["accepted_brief"])
    _, heard = call(service.verification("desk"), at_prompt(1, lambda *_: ""), number=number)
    assert (sentences(heard)[2], heard[-1]) == (["no_speech", "challenge"], ["accepted"])


def test_a_number_that_is_nobodys_sounds_like_a_wrong_voice(service, number, book):
    endings = []
    for claimed in (number, str(int(number) ^ 1)):
        caller = Caller(Ear(book), voices()[1], {"number": claimed})
        outcome = rehearse_call(service.verification("desk"), caller, book)
        endings.append((outcome.result, sentences(caller.heard)[:2], caller.heard[-1]))
    assert endings[0] == endings[1]
