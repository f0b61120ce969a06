from collections import Counter

import pytest

from ivr.access.steps import Problem, Topic
from ivr.errors import InputError
from ivr.outcomes import Origin
from ivr.scoring.verdicts import Flaw
from ivr.scoring.voiceprint import Reference
from ivr.store.tables import StoredReference, Voice
from tests.access.callers import DESK, PIN, SILENCE, Caller, enrol, enrolled, rows, saying, sources, verify
from tests.access.fakes import say

BY_ID_WORD = '[access_points.default]\nidentify = "id_word"\n'


def test_a_code_enrols_its_user_once(service):
    ada = service.people.add("Ada", external_id="S-1")
    code = service.people.issue_code(ada.number).digits
    caller = Caller("ada", code=[code]).talk(service.enrolment())

    assert caller.ended == "enrolled/new_voice"
    assert (caller.outcome.user.name, caller.outcome.user.external_id, caller.outcome.dtmf) == ("Ada", "S-1", None)
    assert [ask.topic for ask in caller.asked] == [Topic.CODE, Topic.CONSENT] + [Topic.TAKE] * 10 + [
        Topic.NEW_PIN,
        Topic.REPEAT_PIN,
    ]
    assert set(Counter(word for ask in caller.on("take") for word in ask.phrase.words).values()) == {3}
    assert service.people.get(ada.number).consent_at is not None
    assert verify(service, "ada", ada.number).ended == "accepted/voice_and_pin_unknown_phone"
    assert Caller("eve", code=[code]).talk(service.enrolment()).ended == "unidentified/wrong_code"


def test_a_code_expires_and_a_new_one_replaces_it(service, time):
    number = service.people.add("Ada").number
    replaced, latest = (service.people.issue_code(number).digits for _ in range(2))
    assert Caller("ada").talk(service.enrolment(code=replaced)).ended == "unidentified/wrong_code"
    time.advance(hours=72)
    assert Caller("ada").talk(service.enrolment(code=latest)).ended == "unidentified/wrong_code"


def test_two_calls_with_one_code_enrol_one_voice(service):
    number = service.people.add("Ada").number
    code = service.people.issue_code(number).digits

    def let_ada_finish(ask):
        assert Caller("ada").talk(service.enrolment(code=code)).ended == "enrolled/new_voice"
        return "1"

    assert Caller("eve", consent=[let_ada_finish]).talk(service.enrolment(code=code)).ended == "unidentified/wrong_code"
    assert verify(service, "ada", number).outcome.result == "accepted"


def test_a_code_names_its_vocabulary_and_so_the_language(service):
    number = service.people.add("Ada").number
    caller = Caller("ada").talk(service.enrolment(code=service.people.issue_code(number, "trial-words").digits))
    assert {ask.language for ask in caller.asked} == {"de"} == {caller.outcome.language}
    assert len(caller.on("take")) == 24
    assert [each.vocabulary for each in service.people.get(number).enrolments] == ["trial-words"]


@pytest.mark.parametrize("replies", [["2"], ["", "7", ""]])
def test_nothing_is_recorded_without_consent(service, replies):
    caller = enrol(service, "ada", service.people.add("Ada").number, consent=replies)
    assert caller.ended == "denied/no_consent"
    assert not any(ask.speech for ask in caller.asked)


def test_a_poor_take_is_asked_for_again_with_the_reason(service):
    number = service.people.add("Ada").number
    takes = [saying("ada", flaw=Flaw.NOISY), SILENCE, saying("ada"), saying("ada", ("hello",))]
    asked = enrol(service, "ada", number, take=takes).on("take")
    assert [ask.problem for ask in asked] == [None, Problem.NOISY, Problem.NO_SPEECH, *[None] * 9, Problem.WRONG_WORDS]
    assert asked[0].phrase == asked[1].phrase == asked[2].phrase != asked[3].phrase == asked[-1].phrase
    assert sources(service, number) == ["enrolment"] * 10


def test_a_take_that_later_disagrees_with_its_fellows_is_replaced(service):
    number = service.people.add("Ada").number
    asked = enrol(service, "ada", number, take=[saying("eve", flaw=Flaw.DISAGREES)]).on("take")
    assert (asked[-1].phrase, asked[-1].problem, len(asked)) == (asked[0].phrase, Problem.DISAGREES, 11)


def test_a_voice_whose_takes_always_disagree_is_enrolled_in_the_end(service):
    caller = enrol(service, "ada", service.people.add("Ada").number, take=[saying("ada", flaw=Flaw.DISAGREES)] * 50)
    assert (caller.ended, len(caller.on("take"))) == ("enrolled/new_voice", 10 + 10)


def test_retakes_are_limited_and_leave_the_code_good(service):
    code = service.people.issue_code(service.people.add("Ada").number).digits
    assert Caller("ada", take=[SILENCE] * 9).talk(service.enrolment(code=code)).ended == "rejected/no_speech"
    assert rows(service, Voice) == 0
    assert Caller("ada").talk(service.enrolment(code=code)).ended == "enrolled/new_voice"


def test_a_likely_goat_is_flagged_and_gives_more_takes(service):
    number = service.people.add("Ada").number
    assert len(enrol(service, "ada", number, take=[saying("ada", score=0.5)]).on("take")) == 14
    assert service.people.get(number).enrolments[0].goat


def test_enrolling_anew_replaces_the_voice_only_when_complete(service):
    number = enrolled(service, "ada")
    assert enrol(service, "new", number, hang_up_at=8).ended == "hangup/hung_up"
    assert verify(service, "ada", number).ended == "accepted/voice"
    enrol(service, "new", number)
    assert verify(service, "ada", number).ended == "rejected/wrong_voice"
    assert verify(service, "new", number).outcome.result == "accepted"


def test_a_top_up_is_short_and_only_the_latest_three_stay(service):
    number = enrolled(service, "ada")
    for _ in range(4):
        caller = enrol(service, "ada", number, top_up=True)
        assert (caller.ended, len(caller.on("take"))) == ("enrolled/top_up", 4)
    assert Counter(sources(service, number)) == {"enrolment": 10 + 3, "top_up": 12}
    references = service.recordings.references(service.people.get(number).id)
    assert {each.call for each in references if each.source == "top_up"} == {"2", "3", "4"}


def test_there_is_no_top_up_before_an_enrolment(service):
    with pytest.raises(InputError, match="nothing to top up"):
        service.people.issue_code(service.people.add("Ada").number, top_up=True)


def test_new_id_words_are_read_while_the_prompt_plays(open_site, monkeypatch):
    service = open_site(BY_ID_WORD)
    enrolled(service, "ada")
    assert service.verification().start().topic == "id_word"
    service.drain()
    monkeypatch.setattr(service.id_words, "_read", lambda: pytest.fail("the caller waits for it"))
    assert service.id_words.identify(say("ada", ("ada",))) is not None


def test_an_id_word_like_anothers_is_refused_but_a_shared_name_is_not(open_site):
    service = open_site(BY_ID_WORD)
    enrolled(service, "ada")
    twin, namesake = service.people.add("Twin").number, service.people.add("Namesake").number
    caller = enrol(service, "twin", twin, new_id_word=[say("ada", ("ada",))] * 3)
    assert [ask.problem for ask in caller.on("new_id_word")] == [None] * 3 + [Problem.CONFUSABLE, None, None]
    assert len(enrol(service, "other", namesake, new_id_word=[say("other", ("ada",))] * 3).on("new_id_word")) == 3
    assert verify(service, "twin").outcome.user.number == twin
    assert verify(service, "other", id_word=[say("other", ("ada",))]).outcome.user.number == namesake


def test_a_pin_is_chosen_where_one_will_be_asked_for(open_site):
    service = open_site("[access_points.default]\npin = true")
    number = service.people.add("Ada").number
    caller = enrol(service, "ada", number, new_pin=["1234", "9731"])
    assert [ask.problem for ask in caller.on("new_pin")] == [None, Problem.NOT_VALID, Problem.PINS_DIFFER]
    assert verify(service, "ada", number).ended == "accepted/voice_and_pin"


def test_declining_leads_to_a_pin_where_the_site_offers_that(open_site):
    service = open_site("[access_points.default]\npin_instead = true")
    number = service.people.add("Ada").number
    assert enrol(service, "ada", number, consent=["2"]).ended == "enrolled/pin_only"
    assert (rows(service, StoredReference), service.people.get(number).consent_at) == (0, None)
    assert verify(service, "ada", number, challenge=["*"]).ended == "accepted/pin"


@pytest.mark.parametrize("change", ["suspend", "erase"])
def test_a_user_removed_during_the_call_is_not_enrolled(service, change):
    number = service.people.add("Ada").number

    def remove(ask):
        service.people.erase(number) if change == "erase" else service.people.update(number, suspended=True)
        return "1"

    assert enrol(service, "ada", number, consent=[remove]).outcome.result in ("denied", "unidentified")
    assert rows(service, Voice) == 0


def test_caller_id_alone_enrols_nobody(open_site):
    service = open_site('[access_points.default]\nidentify = "caller_id"')
    enrolled(service, "ada", phone="201", admin=True)
    assert Caller("eve").talk(service.enrolment("default", DESK)).ended == "unidentified/wrong_code"
    assert Caller("eve").talk(service.administration("default", DESK)).ended == "unidentified/no_input"


class TestAdministrator:
    @pytest.fixture
    def boss(self, service):
        number = enrolled(service, "boss", admin=True)
        service.people.set_pin(number, PIN)
        return number

    def test_proves_voice_and_pin_then_hands_over(self, service, boss):
        ada, events = service.people.add("Ada").number, []
        service.events.subscribe(events.append)
        caller = Caller("boss", boss, whom_to_enrol=["12", ada], take=[saying("ada")] * 10).talk(
            service.administration()
        )

        topics = list(dict.fromkeys(ask.topic for ask in caller.asked))
        assert topics == [
            "number",
            "challenge",
            "pin",
            "whom_to_enrol",
            "hand_over",
            "consent",
            "take",
            "new_pin",
            "repeat_pin",
        ]
        assert (caller.ended, caller.outcome.user.number) == ("enrolled/new_voice", ada)
        assert [event.outcome.result for event in events] == ["enrolled"]
        assert [(each.kind, each.user.number) for each in service.log.search()] == [
            ("enrolment", ada),
            ("administration", boss),
        ]
        assert service.audit.search()[0].actor == f"user:{boss}"
        assert verify(service, "ada", ada).ended == "accepted/voice_and_pin_unknown_phone"

    @pytest.mark.parametrize(("key", "ended"), [("1", "enrolled/top_up"), ("2", "enrolled/new_voice")])
    def test_chooses_between_a_top_up_and_a_new_enrolment(self, service, boss, key, ended):
        caller = Caller("boss", boss, whom_to_enrol=[enrolled(service, "ada")], top_up=[key], take=[saying("ada")] * 10)
        assert caller.talk(service.administration()).ended == ended

    def test_nobody_else_gets_further(self, service, boss):
        plain, without_pin = enrolled(service, "ada"), enrolled(service, "deputy", admin=True)
        service.people.set_pin(plain, PIN)
        callers = {
            "rejected/wrong_voice": Caller("eve", boss),
            "rejected/wrong_pin": Caller("boss", boss, pin=["9731"]),
            "denied/not_administrator": Caller("ada", plain),
            "denied/no_pin": Caller("deputy", without_pin),
        }
        for ended, caller in callers.items():
            assert (caller.talk(service.administration()).ended, caller.on("whom_to_enrol")) == (ended, [])


def test_the_browser_and_real_calls_never_meet_each_others_users(open_site):
    service = open_site('[access_points.default]\ndoor = {dtmf = "1"}')
    browser, real, trial = Origin(via="browser"), enrolled(service, "ada"), enrolled(service, "tim", trial=True)
    assert verify(service, "tim", trial).outcome.result == "rejected"
    assert verify(service, "ada", real, origin=browser).outcome.result == "rejected"
    assert service.people.get(real).failures == 0
    outcome = verify(service, "tim", trial, origin=browser).outcome
    assert (outcome.result, outcome.dtmf) == ("accepted", None)
    code = service.people.issue_code(real).digits
    assert Caller("tim").talk(service.enrolment("default", browser, code)).ended == "unidentified/wrong_code"


def test_recordings_that_lack_a_word_or_speech_are_refused(service):
    number, words = service.people.add("Ada").number, service.vocabulary("digits").words
    with pytest.raises(InputError, match="these words: nine"):
        service.enrol(number, "digits", [Reference(say("ada"), words[:-1])])
    with pytest.raises(InputError, match="Recording 1 has no speech"):
        service.enrol(number, "digits", [Reference(SILENCE, words)])
