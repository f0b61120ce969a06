import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest

from ivr.access.limits import lock_after
from ivr.access.steps import Ask
from ivr.outcomes import Origin
from ivr.settings import LockoutRules
from tests.access.callers import DESK, PIN, SILENCE, Caller, enrolled, verify
from tests.access.fakes import say

NOBODY = "111111"
TIGHT = "[throttle]\ncaller_burst = 3\naccess_point_burst = 6\n"


def test_locks_double_up_to_a_limit():
    minutes = [
        lock_after(failures, LockoutRules()) / timedelta(minutes=1) for failures in (1, 2, 3, 4, 5, 11, 12, 10_000)
    ]
    assert minutes == [0, 0, 1, 2, 4, 256, 360, 360]


def test_a_lock_survives_a_restart_and_grows(open_site, time):
    first = open_site()
    ada = enrolled(first, "ada")
    assert [verify(first, "eve", ada).outcome.result for _ in range(4)] == ["rejected"] * 3 + ["locked"]
    first.close()
    second = open_site()
    assert verify(second, "ada", ada).ended == "locked/too_many_failures"
    time.advance(seconds=60)
    assert verify(second, "eve", ada).outcome.result == "rejected"
    assert second.people.get(ada).locked_until == time.now + timedelta(minutes=2)
    time.advance(minutes=2)
    assert verify(second, "ada", ada).outcome.result == "accepted"
    assert (second.people.get(ada).failures, second.people.get(ada).status) == (0, "enrolled")


def test_an_administrator_unlocks(service):
    ada = enrolled(service, "ada")
    for _ in range(3):
        verify(service, "eve", ada)
    assert service.people.get(ada).status == "locked"
    service.people.unlock(ada)
    assert verify(service, "ada", ada).outcome.result == "accepted"


def test_a_day_of_trying_gives_fourteen_tries(service, time):
    ada, end, tries = enrolled(service, "ada"), time.now + timedelta(days=1), 0
    while time.now < end:
        tries += verify(service, "eve", ada).outcome.result == "rejected"
        time.now = service.people.get(ada).locked_until or time.now
    assert tries == 14


@pytest.mark.parametrize(
    "trick", [{"hang_up_at": 1}, {"hang_up_at": 2}, {"challenge": [SILENCE] * 9}, {"challenge": ["0"]}]
)
def test_every_phrase_heard_costs_a_try(service, trick):
    ada = enrolled(service, "ada")
    assert [bool(verify(service, "eve", ada, **trick).on("challenge")) for _ in range(5)] == [True] * 3 + [False] * 2


def test_twenty_calls_at_once_on_two_nodes_get_no_more_tries_than_twenty_in_a_row(open_site, time):
    nodes = [open_site(), open_site()]
    ada, bob, together = enrolled(nodes[0], "ada"), enrolled(nodes[0], "bob"), threading.Barrier(20)

    def key_with_the_rest(ask):
        together.wait(30)
        return ada

    def call(index):
        caller = Caller("eve", key_with_the_rest)
        return caller.talk(nodes[index % 2].verification("default", Origin(str(index))))

    with ThreadPoolExecutor(20) as pool:
        at_once = list(pool.map(call, range(20)))
    in_a_row = [verify(nodes[index % 2], "eve", bob, origin=Origin(str(index))) for index in range(20)]
    for callers in (at_once, in_a_row):
        assert sorted(caller.outcome.result for caller in callers) == ["locked"] * 17 + ["rejected"] * 3
        assert sum(len(caller.on("challenge")) for caller in callers) == 3 * 2


@pytest.mark.parametrize("voice", ["eve", "ada"])
def test_a_number_with_no_voice_sounds_ends_and_locks_like_a_wrong_voice(service, voice):
    ada, unenrolled = enrolled(service, "ada"), service.people.add("Bob").number

    def heard(voice, number):
        callers = [verify(service, voice, number) for _ in range(4)]
        return [([replace(ask, phrase=None) for ask in caller.asked], caller.outcome) for caller in callers]

    if voice == "eve":  # One voice would be barred at its third number.
        assert heard("eve", ada) == heard("mallory", NOBODY) == heard("trudy", unenrolled)
    else:  # The stand-in's own voice.
        assert [outcome for _, outcome in heard("ada", NOBODY)] == [outcome for _, outcome in heard("eve", unenrolled)]
    assert [entry.reason for entry in service.log.search(result="rejected", limit=6)][::3] == [
        "not_enrolled",
        "unknown_user",
    ]


def test_passing_by_voice_elsewhere_buys_no_more_guesses_at_the_pin(open_site, time):
    service = open_site("[access_points.default]\npin = false\n[access_points.vault]\npin = true")
    ada, guesses = enrolled(service, "ada"), []
    service.people.set_pin(ada, PIN)
    for guess in ("9731", "9732", "9733", PIN):
        guesses.append(verify(service, "ada", ada, point="vault", pin=[guess]).outcome.result)
        assert verify(service, "ada", ada).outcome.result == "accepted"
    assert (guesses, service.people.get(ada).status) == (["rejected"] * 3 + ["locked"], "locked")
    service.people.unlock(ada)
    assert verify(service, "ada", ada, point="vault").outcome.result == "accepted"


def test_an_empty_site_rejects(service):
    assert verify(service, "eve", NOBODY).ended == "rejected/wrong_voice"


def test_a_new_user_does_not_inherit_their_numbers_lock(service):
    for _ in range(3):
        verify(service, "eve", NOBODY)
    assert service.people.add("Ada", number=NOBODY).failures == 0


def test_a_source_is_slowed_and_others_are_not(open_site, time):
    service = open_site(TIGHT)
    ada = enrolled(service, "ada")
    results = [verify(service, "eve", f"20000{guess}").ended for guess in range(5)]
    assert results == ["rejected/wrong_voice"] * 3 + ["busy/throttled"] * 2
    assert verify(service, "ada", ada, origin=replace(DESK, channel="PJSIP/door-00000007")).outcome.result == "accepted"


def test_forged_caller_ids_share_the_access_points_allowance(open_site, time):
    service = open_site(TIGHT + "[access_points.default]\n[access_points.lab]")
    results = [verify(service, "eve", f"20000{guess}", origin=Origin(str(guess))).outcome.result for guess in range(8)]
    assert results == ["rejected"] * 6 + ["busy"] * 2
    assert verify(service, "eve", NOBODY, point="lab").outcome.result == "rejected"


def test_a_passer_by_shuts_the_door_for_ten_seconds_at_most(open_site, time):
    service = open_site(TIGHT)
    ada = enrolled(service, "ada")
    under_way = [service.verification("default", DESK) for _ in range(30)]
    for guess, conversation in enumerate(under_way):
        conversation.start()
        conversation.reply(str(200_000 + guess))
    for conversation in under_way:
        conversation.close()
    assert verify(service, "ada", ada).outcome.result == "busy"
    time.advance(seconds=10)
    assert verify(service, "ada", ada).outcome.result == "accepted"


def test_a_lucky_call_among_many_at_once_is_throttled_too(open_site, time):
    service = open_site(TIGHT)
    ada, lucky = enrolled(service, "ada"), service.verification("default", DESK)
    lucky.start()
    challenge = lucky.reply(ada)
    for guess in range(3):
        verify(service, "eve", f"20000{guess}")
    assert lucky.reply(say("ada", challenge.phrase.words)).reason == "throttled"


def test_successes_are_never_throttled(open_site, time):
    service = open_site(TIGHT)
    ada = enrolled(service, "ada")
    assert {verify(service, "ada", ada).outcome.result for _ in range(8)} == {"accepted"}


def test_id_words_cannot_be_searched(open_site, time):
    service = open_site(TIGHT + '[access_points.default]\nidentify = "id_word"\nkeypad = false')
    assert [verify(service, "eve").outcome.result for _ in range(3)] == ["unidentified"] * 2 + ["busy"]


def test_codes_cannot_be_searched_from_any_number_of_addresses(open_site, time):
    service = open_site("[access_points.default]\n[access_points.lab]")
    code = service.people.issue_code(service.people.add("Ada").number).digits

    def attempt(index, digits):
        return service.enrolment(("default", "lab")[index % 2], Origin(str(index)), digits).start()

    assert [attempt(index, "1").result for index in range(42)] == ["unidentified"] * 40 + ["busy"] * 2
    assert attempt(42, code).result == "busy"
    time.advance(seconds=6)
    assert isinstance(attempt(43, code), Ask)


def test_a_clock_that_is_set_back_throttles_nobody_who_never_failed(service, time):
    code = service.people.issue_code(service.people.add("Ada").number).digits
    for _ in range(100):
        assert isinstance(service.enrolment("default", DESK, code).start(), Ask)
        time.jump(seconds=-3)
