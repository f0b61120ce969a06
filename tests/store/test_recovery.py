"""Restore, move and rotate either finish and prove it, or change nothing. A damaged site says so."""

import itertools
import os
import sqlite3
import sys
from contextlib import closing

import pytest

from ivr.access.records import Records
from ivr.access.service import Service
from ivr.errors import InputError
from ivr.store.database import Database, postgres_url
from ivr.store.keys import read_keys, write_keys
from ivr.store.maintenance import transfer
from ivr.store.maintenance.backup import back_up
from ivr.store.maintenance.restore import restore
from ivr.store.maintenance.rotation import rotate_key
from tests.access import fakes
from tests.access.callers import enrolled, verify
from tests.access.sites import sqlite_only
from tests.store.kills import killed, leftovers

pytestmark = sqlite_only


@pytest.fixture
def ada(service):
    return enrolled(service, "Zoë Łukasz")


@pytest.fixture
def backup(service, ada, tmp_path):
    back_up(service.store, tmp_path / "backup.zip")
    service.close()
    return tmp_path / "backup.zip"


def passes(data, number):
    with Service.open(data, load_engine=fakes.Engine.load) as site:
        return verify(site, "Zoë Łukasz", number).outcome.result == "accepted"


def test_a_restore_sets_aside_the_journal_of_a_killed_site(service, ada, backup):
    def write_and_die():
        Records.open(service.data).people.add_all([{"name": f"Later {index}"} for index in range(200)])
        os._exit(9)

    assert killed(write_and_die, None)
    service.database.file.rename(service.data.parent / "old.db")
    journal = (service.data / "voicelatch.db-wal").read_bytes()

    done = restore(backup, service.vault.key_file, service.data)

    assert journal in [path.read_bytes() for path in done.set_aside]
    with closing(sqlite3.connect(service.database.file)) as file:
        assert file.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert file.execute("SELECT number FROM users").fetchall() == [(ada,)]
    assert passes(service.data, ada)


def test_a_backup_from_the_middle_of_a_rotation_needs_both_keys(service, ada, tmp_path, monkeypatch):
    seal, sealed = service.vault.seal, itertools.count()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(service.vault, "seal", lambda *what: seal(*what) if next(sealed) < 5 else 1 / 0)
        rotate_key(service.database, service.vault)
    assert "rotation is half done" in service.storage_problems()[0]
    backup = tmp_path / "backup.zip"
    assert len(back_up(service.store, backup)) == 2
    _, (retired,) = rotate_key(service.database, service.vault)
    assert service.storage_problems() == []

    for key in (service.vault.key_file, retired):
        with pytest.raises(InputError, match="not the only one"):
            restore(backup, key, tmp_path / "restored")
        assert list((tmp_path / "restored").iterdir()) == []
    restore(backup, service.vault.key_file, tmp_path / "restored", more_keys=[retired])
    assert passes(tmp_path / "restored", ada)


def test_a_key_that_is_linked_from_elsewhere_stays_there(service, ada, tmp_path):
    (safe := tmp_path / "safe").mkdir()
    link, old = service.vault.key_file, read_keys(service.vault.key_file)
    link.symlink_to(link.rename(safe / "site.key"))

    _, (retired,) = rotate_key(service.database, service.vault)

    assert (link.is_symlink(), retired.parent, list(service.data.glob("*key*"))) == (True, safe, [link])
    assert read_keys(retired) == old != read_keys(safe / "site.key")
    assert passes(service.data, ada)


@pytest.mark.parametrize("create", [False, True])
def test_a_database_that_was_cut_to_nothing_is_not_taken_for_a_new_site(service, ada, create):
    service.close()
    service.database.file.write_bytes(b"")
    with pytest.raises(InputError, match="is empty, though its key is here"):
        Records.open(service.data, create=create)
    assert service.database.file.stat().st_size == 0


def test_a_killed_backup_leaves_a_whole_file_or_none_and_no_hidden_copy(service, ada, tmp_path):
    service.close()
    (shelf := tmp_path / "shelf").mkdir()
    littered = 0
    for step in itertools.count(1):
        file = shelf / f"{step}.zip"
        if not killed(lambda file=file: back_up(Records.open(service.data).store, file), step):
            break
        littered += any(shelf.glob(".*/voicelatch.db"))
        Records.open(service.data).close()
        assert list(shelf.glob(".*/voicelatch.db")) == leftovers(service.data) == []
        if file.exists():
            restore(file, service.vault.key_file, tmp_path / f"restored-{step}")
    assert littered
    assert leftovers(shelf) == []


def test_a_killed_restore_leaves_no_site_and_can_be_run_again(service, ada, backup, tmp_path):
    for step in itertools.count(1, 3):
        data = tmp_path / f"restored-{step}"
        if not killed(lambda data=data: restore(backup, service.vault.key_file, data), step):
            break
        if not (data / "voicelatch.db").exists():
            with pytest.raises(InputError, match=r"no site|is missing"):
                Records.open(data)
            restore(backup, service.vault.key_file, data)
        assert passes(data, ada)
        assert leftovers(data) == []
    assert step > 20


def test_a_restore_does_not_write_over_another_key(service, backup, tmp_path):
    (data := tmp_path / "restored").mkdir()
    write_keys(data / "voicelatch.key", [bytes(32)])
    with pytest.raises(InputError, match="holds another key"):
        restore(backup, service.vault.key_file, data)
    assert list(read_keys(data / "voicelatch.key").values()) == [bytes(32)]


def test_a_command_during_a_move_is_refused_and_so_is_not_lost(service, ada, postgres, monkeypatch):
    service.close()
    refusals, copy_table = [], transfer._copy_table

    def suspend_meanwhile(*arguments):
        with pytest.raises(InputError, match="being moved or restored, so nothing was done") as refusal:
            Records.open(service.data).people.update(ada, suspended=True)
        refusals.append(refusal)
        return copy_table(*arguments)

    monkeypatch.setattr(transfer, "_copy_table", suspend_meanwhile)
    transfer.move_to_postgres(service.data, postgres.new_database())
    assert refusals
    assert passes(service.data, ada)


def test_a_move_waits_for_no_program_that_has_the_file_open(service, ada, postgres):
    service.close()
    with closing(sqlite3.connect(service.database.file)) as other:
        other.execute("SELECT * FROM users").fetchall()
        with pytest.raises(InputError, match="Another program has"):
            transfer.move_to_postgres(service.data, postgres.new_database())
    assert passes(service.data, ada)


def test_postgres_in_sql_ascii_works_and_in_latin1_is_refused_by_name(service, ada, postgres):
    service.close()
    with pytest.raises(InputError, match="has the encoding LATIN1"):
        transfer.move_to_postgres(service.data, postgres.new_database("LATIN1"))
    transfer.move_to_postgres(service.data, postgres.new_database("SQL_ASCII"))
    assert passes(service.data, ada)
    with Records.open(service.data) as moved:
        assert [person.name for person in moved.people.search("łuk")] == ["Zoë Łukasz"]


def test_an_old_sqlite_is_refused_by_name(service, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(InputError, match=r"has SQLite 3\.34\.1, and Voicelatch needs 3\.35"):
        Records.open(service.data)


def test_a_missing_driver_is_to_be_installed_by_path(empty_site, monkeypatch):
    """The project's name on the package index is not ours."""
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(InputError, match=r"pip install '\.\[postgres\]'"):
        Database(postgres_url("postgresql:///site"))
