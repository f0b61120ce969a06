import numpy as np
import pytest

from benchmarks.resetting import reset_limits
from ivr.access.flows.challenges import NoSuchChallenge
from ivr.access.steps import Problem, Topic
from ivr.outcomes import Origin
from ivr.scoring.verdicts import Flaw
from ivr.store.tables import HeardAnswer
from tests.access.callers import PIN, SILENCE, enrolled, rows, saying, verify
from tests.access.fakes import say


def point(*lines):
    return "\n".join(["[access_points.default]", *lines, ""])


def test_the_owner_is_let_in_and_nobody_else(service):
    ada, _ = enrolled(service, "ada", external_id="S-1"), enrolled(service, "bob")
    genuine, impostor = verify(service, "ada", ada), verify(service, "bob", ada)
    assert (genuine.ended, genuine.outcome.user.external_id) == ("accepted/voice", "S-1")
    assert (impostor.ended, impostor.outcome.user) == ("rejected/wrong_voice", None)

    rejected, accepted = service.log.search()
    assert (accepted.user.name, accepted.caller_id, accepted.result, accepted.score) == ("ada", "201", "accepted", 12)
    assert accepted.answers[0].words == " ".join(genuine.on("challenge")[0].phrase.words)
    assert [answer.verdict for answer in rejected.answers] == ["mismatch"] * 2


def test_each_result_is_announced_once_whatever_a_subscriber_does(service):
    ada, events = enrolled(service, "ada"), []
    service.events.subscribe(lambda event: 1 / 0)
    unsubscribe = service.events.subscribe(events.append)
    assert verify(service, "ada", ada).ended == "accepted/voice"
    assert service.verification().refuse().result == "busy"
    assert verify(service, "ada", ada, point="nowhere").ended == "error/unknown_access_point"
    unsubscribe()
    verify(service, "ada", ada)
    assert [event.outcome.result for event in events] == ["accepted", "busy", "error"]
    assert [entry.result for entry in service.log.search()] == ["accepted", "error", "busy", "accepted"]


def test_an_answer_that_was_scored_in_its_pause_is_not_scored_again(service, monkeypatch):
    ada, conversation = enrolled(service, "ada"), service.verification()
    conversation.start()
    words = conversation.reply(ada).phrase.words
    assert conversation.heard_all(say("ada", words))
    step = conversation.reply(say("eve", words))
    said = say("ada", step.phrase.words)
    assert conversation.heard_all(said)
    monkeypatch.setattr(service.engines.of(service.vocabulary("digits")), "hear", lambda *_, **__: 1 / 0)
    conversation.reply(said)
    conversation.close()
    assert [answer.verdict for answer in service.log.search()[0].answers] == ["mismatch", "match"]


def test_an_outcome_is_final(service):
    ada, conversation = enrolled(service, "ada"), service.verification()
    conversation.start()
    words = conversation.reply(ada).phrase.words
    assert conversation.heard_all(say("ada", words))
    assert not conversation.heard_all(say("ada", words[:2]))
    assert conversation.close().result == "hangup"
    assert conversation.reply(say("ada", words)).result == "hangup"


@pytest.mark.parametrize(
    ("reply", "problem", "reason"),
    [
        (SILENCE, Problem.NO_SPEECH, "no_speech"),
        ("5", Problem.NO_SPEECH, "no_speech"),
        (np.ones(8000 * 21, np.float32), Problem.NO_SPEECH, "no_speech"),
        (saying("ada", flaw=Flaw.CLIPPED), Problem.CLIPPED, "bad_audio"),
        (saying("ada", ("hello",)), Problem.WRONG_WORDS, "wrong_words"),
    ],
)
def test_an_unusable_answer_gets_its_reason_and_no_other_phrase(service, reply, problem, reason):
    caller = verify(service, "ada", enrolled(service, "ada"), challenge=[reply] * 9)
    asked = caller.on("challenge")
    assert caller.ended == f"rejected/{reason}"
    assert [ask.problem for ask in asked] == [None] + [problem] * 4
    assert len({ask.phrase for ask in asked}) == 1


def test_a_single_word_is_passed_over_after_two_failures(open_site):
    service = open_site(point('vocabulary = "trial-words"'))
    caller = verify(service, "ada", enrolled(service, "ada", "trial-words"), challenge=[saying("ada", ("x",))] * 2)
    first, second, third, _ = (ask.phrase for ask in caller.on("challenge"))
    assert (caller.ended, first == second, second == third) == ("accepted/voice", True, False)


def test_audio_heard_before_is_a_replay_on_every_node(open_site):
    one, other = open_site("[scoring]\nadaptation = false"), open_site()
    ada = enrolled(one, "ada")
    earlier = verify(one, "ada", ada).said[-1]
    reference = one.recordings.of_user(one.people.get(ada).id)[0].samples
    for copy in (earlier, reference):
        assert verify(other, "ada", ada, challenge=[copy] * 9).ended == "rejected/replay"


def test_an_impostor_cannot_push_the_owners_fingerprints_out(open_site, time):
    service = open_site("[scoring]\nadaptation = false")
    ada = enrolled(service, "ada")
    earlier = verify(service, "ada", ada).said[-1]
    for _ in range(14):
        time.advance(days=1)
        verify(service, "eve", ada, challenge=[saying("eve", ("x",))] * 5)
    time.advance(days=1)
    assert rows(service, HeardAnswer) == 1 + 12
    assert verify(service, "ada", ada, challenge=[earlier] * 9).ended == "rejected/replay"


class TestIdentification:
    def test_by_id_word_then_by_keypad(self, open_site):
        service = open_site(point('identify = "id_word"'))
        ada = enrolled(service, "ada")
        assert verify(service, "ada").ended == "accepted/voice"
        assert verify(service, "ada", id_word=[ada]).ended == "accepted/voice"
        caller = verify(service, "ada", ada, id_word=[SILENCE, say("ada", ("pardon",))])
        assert [(ask.topic, ask.problem) for ask in caller.asked[1:3]] == [
            (Topic.ID_WORD, Problem.NO_SPEECH),
            (Topic.NUMBER, Problem.NOT_RECOGNISED),
        ]
        assert caller.ended == "accepted/voice"

    def test_an_id_word_is_no_proof(self, open_site):
        service = open_site(point('identify = "id_word"'))
        enrolled(service, "ada")
        assert verify(service, "eve", id_word=[say("ada", ("ada",))]).ended == "rejected/wrong_voice"

    def test_a_panel_with_no_keypad_asks_for_no_keys(self, open_site):
        service = open_site(point('identify = "id_word"', "keypad = false"))
        enrolled(service, "ada")
        known, stranger = verify(service, "ada"), verify(service, "eve")
        assert (known.ended, stranger.ended) == ("accepted/voice", "unidentified/unknown_id_word")
        assert not any(ask.keys for ask in known.asked + stranger.asked)

    def test_the_directory_follows_another_node(self, open_site):
        one, other = (open_site(point('identify = "id_word"', "keypad = false")) for _ in range(2))
        other.warm_up()
        ada = enrolled(one, "ada")
        assert verify(other, "ada").ended == "accepted/voice"
        one.people.erase(ada)
        assert other.id_words.identify(say("ada", ("ada",))) is None

    def test_by_caller_id_unless_it_is_unknown_or_shared(self, open_site):
        service = open_site(point('identify = "caller_id"'))
        ada = enrolled(service, "ada", phone="+49 (69) 555-01")
        home = Origin("+496955501")
        assert verify(service, "ada", origin=home).ended == "accepted/voice"
        assert verify(service, "eve", origin=home).ended == "rejected/wrong_voice"
        assert verify(service, "ada", ada, origin=Origin("")).on("number")
        enrolled(service, "bob", phone="+496955501")
        assert verify(service, "ada", ada, origin=home).on("number")

    @pytest.mark.parametrize("way", ["passed_number", "passed_external_id"])
    def test_by_what_the_dialplan_passes(self, open_site, way):
        service = open_site(point(f'identify = "{way}"'))
        ada = enrolled(service, "ada", external_id="S-1")
        assert verify(service, "ada", passed=ada if way == "passed_number" else "S-1").ended == "accepted/voice"
        assert verify(service, "ada", passed="' OR 1=1 --\0").ended == "rejected/wrong_voice"
        assert verify(service, "ada", ada, passed="").on("number")

    def test_zero_or_silence_leads_to_a_person(self, service):
        ada = enrolled(service, "ada")
        assert verify(service, "ada", "0").ended == "unidentified/asked_for_person"
        assert verify(service, "ada", ada, challenge=["0"]).ended == "unidentified/asked_for_person"
        assert verify(service, "ada", "").ended == "unidentified/no_input"


class TestAccessPoint:
    def test_groups_and_suspension_are_told_only_to_the_owner(self, open_site):
        service = open_site(point('groups = ["Staff"]'))
        ada, bob = enrolled(service, "ada", groups=["staff", "lab"]), enrolled(service, "bob", groups=["guests"])
        assert verify(service, "ada", ada).ended == "accepted/voice"
        service.people.update(ada, suspended=True)
        assert [verify(service, *who).ended for who in (("ada", ada), ("bob", bob))] == [
            "denied/suspended",
            "denied/not_in_group",
        ]
        assert {verify(service, "eve", number).ended for number in (ada, bob)} == {"rejected/wrong_voice"}

    @pytest.mark.parametrize("change", ["suspend", "erase"])
    def test_a_user_removed_during_the_call_stays_out(self, service, change):
        ada = enrolled(service, "ada")

        def remove(ask):
            service.people.erase(ada) if change == "erase" else service.people.update(ada, suspended=True)
            return say("ada", ask.phrase.words)

        assert verify(service, "ada", ada, challenge=[remove]).outcome.result in ("denied", "rejected")
        assert bool(service.log.search()[0].answers) == (change == "suspend")

    def test_hours_are_in_the_sites_time_zone(self, open_site, time):
        service = open_site('timezone = "Asia/Tokyo"\n' + point('hours = "Mon-Fri 07:00-19:00"'))
        ada = enrolled(service, "ada")
        assert verify(service, "ada", ada).ended == "denied/outside_hours"
        time.advance(hours=10)
        assert verify(service, "ada", ada).ended == "accepted/voice"

    def test_only_an_acceptance_opens_the_door(self, open_site):
        service = open_site(point('door = {dtmf = "12#", gap_ms = 500}'))
        ada = enrolled(service, "ada")
        door = verify(service, "ada", ada).outcome.dtmf
        assert (door.dtmf, door.gap_ms, verify(service, "eve", ada).outcome.dtmf) == ("12#", 500, None)

    def test_a_pilot_logs_the_result_and_opens_nothing(self, open_site):
        service, events = open_site(point("pilot = true", 'door = {dtmf = "1"}')), []
        service.events.subscribe(events.append)
        caller = verify(service, "ada", enrolled(service, "ada"))
        assert (caller.ended, caller.outcome.dtmf, caller.outcome.user) == ("denied/pilot", None, None)
        assert (service.log.search()[0].result, service.log.search()[0].pilot) == ("accepted", True)
        assert (events[0].outcome, events[0].logged_result) == (caller.outcome, "accepted")

    def test_a_pin_is_a_second_factor(self, open_site):
        service = open_site(point("pin = true"))
        ada = enrolled(service, "ada")
        assert verify(service, "ada", ada).ended == "denied/no_pin"
        service.people.set_pin(ada, PIN)
        assert verify(service, "ada", ada).ended == "accepted/voice_and_pin"
        assert verify(service, "eve", ada).ended == "rejected/wrong_voice"
        for keys in (["9731"], [""] * 3):
            assert verify(service, "ada", ada, pin=keys).ended == "rejected/wrong_pin"
        assert verify(service, "ada", ada).outcome.result == "locked"

    def test_the_pin_alone_needs_leave_from_both_the_access_point_and_the_user(self, open_site):
        service = open_site(point("pin_instead = true", "[access_points.vault]"))
        ada = enrolled(service, "ada")
        service.people.set_pin(ada, PIN)
        assert {verify(service, "eve", number, challenge=["*"]).ended for number in (ada, "111111")} == {
            "rejected/wrong_pin"
        }
        service.people.update(ada, pin_instead=True)
        assert verify(service, "eve", ada, challenge=["*"]).ended == "accepted/pin"
        assert verify(service, "eve", ada, point="vault", challenge=["*"]).ended == "rejected/wrong_voice"


def test_an_expert_gets_short_prompts_until_they_struggle(open_site):
    service = open_site("[enrolment]\nexpert_after = 2")
    ada = enrolled(service, "ada")
    assert [verify(service, "ada", ada).on("challenge")[0].brief for _ in range(3)] == [False, False, True]
    assert [ask.brief for ask in verify(service, "ada", ada, challenge=[SILENCE]).on("challenge")] == [True, False]
    assert verify(service, "ada", ada).outcome.brief


class TestChallenge:
    def test_goes_out_from_one_node_and_is_answered_once_at_another(self, open_site):
        one, other = open_site(), open_site()
        ada = enrolled(one, "ada")
        challenge = one.challenges.issue(ada)
        answers = [say("ada", phrase.words) for phrase in challenge.phrases]
        assert other.challenges.answer(challenge.token, answers).user.number == ada
        assert [(entry.result, entry.via, len(entry.answers)) for entry in one.log.search()] == [("accepted", "api", 1)]
        with pytest.raises(NoSuchChallenge):
            one.challenges.answer(challenge.token, answers)
        assert one.challenges.answer(one.challenges.issue(ada).token, answers[:1]).reason == "replay"

    def test_expires_and_counts_as_a_try(self, service, time):
        ada = enrolled(service, "ada")
        challenges = [service.challenges.issue(ada) for _ in range(4)]
        assert challenges[-1].result == "locked"
        time.advance(minutes=2)
        with pytest.raises(NoSuchChallenge):
            service.challenges.answer(challenges[0].token, [say("ada", challenges[0].phrases[0].words)])

    def test_fails_for_a_wrong_voice_pin_or_number_and_without_answers(self, open_site):
        service = open_site(point("pin = true"))
        ada = enrolled(service, "ada")
        service.people.set_pin(ada, PIN)

        def attempt(voice, number, pin, count=3):
            reset_limits(service)
            challenge = service.challenges.issue(number)
            return service.challenges.answer(
                challenge.token, [say(voice, each.words) for each in challenge.phrases[:count]], pin
            ).reason

        assert attempt("ada", ada, PIN) == "voice_and_pin"
        assert attempt("ada", ada, "") == "wrong_pin"
        assert attempt("eve", ada, PIN) == attempt("ada", "111111", PIN) == attempt("ada", ada, PIN, 0) == "wrong_voice"
