"""One voice that tries many users, the site under attack, the watchlist, and enrolling twice."""

import numpy as np
import pytest

from ivr.errors import InputError
from ivr.scoring.checks.likeness import HeardVoice, same_person
from ivr.store.watch_tables import RefusedVoice, WatchedVoice
from tests.access.callers import enrolled, rows, saying, verify
from tests.access.sites import sqlite_only
from tests.access.test_doubt import OTHER, OWN, TRUNK, with_pin

DOOR = '[access_points.default]\n[access_points.door]\nkeypad = false\nidentify = "passed_number"\n'


def kinds(service):
    return sorted(alert.kind for alert in service.alerts.latest(99))


def attack(service, voice="eve", **how):
    for number, origin in zip(("100001", "100002", "100003"), (OWN, OTHER, TRUNK), strict=True):
        verify(service, voice, number, origin=origin, **how)


def test_a_voice_that_fails_as_several_users_is_barred_for_a_day_and_locks_nobody_out(open_site, time):
    service, other_node = open_site(DOOR), open_site(DOOR)
    ada = with_pin(service)
    attack(service)
    assert kinds(service) == ["attack", "many_users"]
    assert {verify(other_node, "eve", ada).ended for _ in range(5)} == {"rejected/many_users"}
    assert verify(service, "eve", "100004").ended == "rejected/many_users"
    assert verify(service, "ada", ada, origin=OWN).ended == "accepted/voice_and_pin_under_attack"
    assert verify(service, "ada", point="door", passed=ada).ended == "accepted/voice"
    assert kinds(service) == ["attack", "many_users"]

    time.advance(minutes=61)
    assert verify(service, "ada", ada, origin=OWN).ended == "accepted/voice"
    time.advance(hours=23)
    assert verify(service, "eve", ada).ended == "rejected/wrong_voice"


@sqlite_only
def test_a_barred_voice_that_is_lucky_still_fails_without_the_pin(open_site, monkeypatch):
    service = open_site(DOOR)
    ada = with_pin(service)
    attack(service)
    monkeypatch.setattr("tests.access.fakes._STRANGER", 12.0)
    assert verify(service, "eve", point="door", passed=ada).ended == "rejected/many_users"
    assert verify(service, "eve", ada, origin=OWN, pin=["9731"]).ended == "rejected/wrong_pin"
    assert verify(service, "eve", ada, origin=OWN).ended == "accepted/voice_and_pin_suspicious"
    monkeypatch.setattr("tests.access.fakes._STRANGER", 1.5)
    assert verify(service, "eve", ada, origin=OWN).ended == "rejected/many_users"


@sqlite_only
def test_hanging_up_does_not_hide_a_voice(service, monkeypatch):
    with_pin(service)
    monkeypatch.setattr("tests.access.fakes._STRANGER", -1.0)
    attack(service, hang_up_at=2)
    assert {entry.result for entry in service.log.search(limit=3)} == {"hangup"}
    assert "many_users" in kinds(service)


@sqlite_only
def test_failing_as_one_user_or_in_different_voices_bars_nobody(service, time):
    ada = with_pin(service)
    for index in range(5):
        verify(service, "eve", ada)
        verify(service, f"stranger {index}", f"10000{index}")
        time.advance(minutes=5)
    assert (kinds(service), service.watchlist.entries()) == ([], [])


@sqlite_only
@pytest.mark.parametrize("days", [0, 3])
def test_many_refusals_are_an_attack_which_makes_a_door_stricter(open_site, time, days):
    service = open_site(f"{DOOR}[privacy]\nkeep_refused_voice_days = {days}")
    ada = enrolled(service, "ada")

    def answers():
        caller = verify(service, "ada", point="door", passed=ada, challenge=[saying("ada", score=6.3)])
        assert caller.ended == "accepted/voice"
        return len(caller.asked)

    quiet = answers()
    for index in range(10):
        assert not service.alerts.under_attack()
        verify(service, f"stranger {index}", f"10000{index}")
    assert (kinds(service), answers()) == (["attack"], quiet + 1)
    assert rows(service, RefusedVoice, RefusedVoice.vector.is_not(None)) == (10 if days else 0)


def test_the_watchlist_outlasts_the_refused_voices(service, time):
    ada = with_pin(service)
    verify(service, "eve", ada)
    verify(service, "mallory", ada)
    verify(service, "ada", ada)
    accepted, mallorys, eves = (entry.id for entry in service.log.search(limit=3))
    service.watchlist.add(eves, "Asked for a refund")
    for _ in range(4):
        service.keep_house()
        time.advance(days=1)
    service.keep_house()
    assert (rows(service, RefusedVoice), rows(service, WatchedVoice)) == (0, 1)
    for call in (accepted, mallorys):
        with pytest.raises(InputError, match="No voice is kept"):
            service.watchlist.add(call)

    assert [verify(service, "eve", ada).ended for _ in range(2)] == ["rejected/watchlist"] * 2
    assert (kinds(service), service.alerts.under_attack()) == (["watchlist"], False)
    enrolled(service, "eve")
    assert "watched_enrolment" in kinds(service)
    [entry] = service.watchlist.entries()
    assert (entry.note, entry.hits, entry.outdated) == ("Asked for a refund", 2, False)
    service.watchlist.remove(entry.id)
    assert verify(service, "eve", ada).ended == "rejected/wrong_voice"


@sqlite_only
def test_a_voice_from_an_older_network_is_shown_as_such(service):
    ada = with_pin(service)
    for _ in range(2):
        verify(service, "eve", ada)
    first, second = (entry.id for entry in service.log.search(limit=2))
    service.watchlist.add(first)
    service.engines.of(service.vocabulary("digits")).voice_stamp = "a newer network"
    assert [entry.outdated for entry in service.watchlist.entries()] == [True]
    with pytest.raises(InputError, match="earlier network"):
        service.watchlist.add(second)


def test_enrolling_twice_is_flagged_and_erasure_takes_the_traces(service):
    ada, bea = with_pin(service), with_pin(service, "bea")
    service.people.update(bea, suspended=True)
    assert kinds(service) == []
    twin, returner = with_pin(service), enrolled(service, "bea")
    flagged = {(each.kind, each.user.number, each.other_user.number) for each in service.alerts.latest(9)}
    assert flagged == {("same_voice", twin, ada), ("suspended_voice", returner, bea)}
    verify(service, "ada", ada, pin=["9731"])
    assert rows(service, RefusedVoice) == 1
    service.people.erase(ada)
    assert (kinds(service), rows(service, RefusedVoice)) == (["suspended_voice"], 0)


def test_an_owner_who_sounds_like_a_watched_voice_is_not_taken_for_it():
    voice, watched = np.array([1, 0], np.float32), np.array([0.95, 0.312], np.float32)
    assert HeardVoice(voice, 0.9).is_like(watched, listed=True)
    assert not HeardVoice(voice, 0.97).is_like(watched, listed=True)


def test_among_many_users_a_match_must_stand_out():
    alike = np.random.default_rng(0).normal(0.8, 0.03, 2000).astype(np.float32)
    assert same_person(alike) is None
    assert same_person(np.append(alike, 0.99)) == 2000
