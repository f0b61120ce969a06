"""The clock may jump either way, and a backup may be months old. Nothing goes, and nobody is shut out, for that."""

import pytest

from ivr import clock
from ivr.access.service import Service
from ivr.outcomes import Origin
from ivr.store.maintenance.backup import back_up
from ivr.store.maintenance.restore import restore
from ivr.store.queries.outbox import Outbox
from ivr.store.tables import Attempt, AuditEntry, EnrolmentCode, User
from tests.access import fakes
from tests.access.callers import enrolled, rows, verify
from tests.access.sites import sqlite_only


def counts(service):
    return [rows(service, table) for table in (User, Attempt, AuditEntry, EnrolmentCode)]


def live(service, time, **span):
    time.advance(**span)
    service.keep_house()


@pytest.fixture
def in_use(service, time):
    """Long enough for the logs to be expiring."""
    service.keep_house()
    live(service, time, days=40)
    ada = enrolled(service, "ada")
    verify(service, "ada", ada)
    service.people.issue_code(ada)
    return ada


@pytest.mark.parametrize("days", [400, 4000, -400])
def test_a_clock_that_is_wrong_for_a_while_deletes_nothing(service, time, in_use, days):
    before = counts(service)
    for jump in (days, -days):
        time.jump(days=jump)
        service.keep_house()
        live(service, time, hours=2)
        assert counts(service) == before
    assert service.notice().users == 0
    assert verify(service, "ada", in_use).outcome.result == "accepted"


def test_a_jump_that_stands_takes_effect_after_the_full_notice(service, time, in_use):
    time.jump(days=4000)
    service.keep_house()
    live(service, time, days=29)
    assert counts(service)[:2] == [1, 1]
    live(service, time, days=1, hours=1)
    assert counts(service)[:2] == [0, 0]


def test_a_reboot_with_a_wrong_clock_deletes_nothing(service, time, in_use, monkeypatch):
    before = counts(service)
    monkeypatch.setattr(clock, "boot", lambda: "the next")
    time.monotonic = 0
    time.jump(days=4000)
    live(service, time, hours=2)
    assert counts(service) == before


def test_a_failure_under_a_fast_clock_throttles_nobody(service, time):
    ada = enrolled(service, "ada")
    time.jump(hours=2)
    verify(service, "eve", "111111")
    time.jump(hours=-2)
    assert verify(service, "ada", ada).outcome.result == "accepted"


@pytest.mark.parametrize("housekeeping", [False, True])
def test_a_lock_from_a_fast_clock_lasts_no_longer_than_it_was_given_for(service, time, housekeeping):
    ada = enrolled(service, "ada")
    time.jump(days=400)
    for attempt in range(3):
        verify(service, f"stranger {attempt}", ada, origin=Origin("999"))
    time.jump(days=-400)
    if housekeeping:
        service.keep_house()
    else:
        assert verify(service, "ada", ada).outcome.result == "locked"
    time.advance(seconds=61)
    assert verify(service, "ada", ada).outcome.result == "accepted"


@sqlite_only
def test_a_restore_gives_idle_users_and_old_logs_a_fresh_notice(service, time, in_use, tmp_path):
    live(service, time, days=701)
    verify(service, "eve", "111111")
    assert service.notice().users == 1
    back_up(service.store, tmp_path / "backup.zip")
    time.advance(days=400)

    restore(tmp_path / "backup.zip", service.vault.key_file, tmp_path / "restored")

    with Service.open(tmp_path / "restored", load_engine=fakes.Engine.load) as restored:
        for days, left in ((0, [1, 1]), (29, [1, 1]), (1, [0, 0])):
            live(restored, time, days=days)
            assert counts(restored)[:2] == left


@sqlite_only
def test_webhook_ids_do_not_come_again_after_a_restore(service, time, tmp_path):
    def next_call(site):
        time.advance(seconds=1)
        verify(site, "eve", "111111")
        return (call := site.log.search()[0]).id, Outbox(site.store, "any").message_id(call)

    back_up(service.store, tmp_path / "backup.zip")
    first = next_call(service)
    restore(tmp_path / "backup.zip", service.vault.key_file, tmp_path / "restored")
    with Service.open(tmp_path / "restored", load_engine=fakes.Engine.load) as restored:
        second = next_call(restored)
    assert (first[0] == second[0], first[1] == second[1]) == (True, False)
