"""Somebody who was erased stays erased: after a restore, after an import, and in SQLite's journal."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from ivr.errors import InputError
from ivr.store.erasures import RECORD_FILE
from tests.access.callers import enrolled
from tests.access.sites import sqlite_only
from tests.cli.test_administration import run

STAFF = "name,external_id,phone\nZenobia Quux,STAFF-7741,5550199\nBob Example,STAFF-1,5550100\n"


def names(data):
    return [person["name"] for person in run("user", "list", "--data", str(data), "--json")]


@pytest.fixture
def restore(service, tmp_path):
    """Of a backup from before Zenobia was erased, with a copy of the key that is kept elsewhere."""
    zenobia = enrolled(service, "Zenobia Quux", external_id="STAFF-7741", phone="5550199")
    enrolled(service, "bob")
    run("backup", str(tmp_path / "backup.zip"), "--data", str(service.data))
    key = shutil.copy(service.vault.key_file, tmp_path)
    service.people.erase(zenobia)
    return lambda *more: run(
        "restore", str(tmp_path / "backup.zip"), "--key", key, "--data", str(tmp_path / "new"), *more
    )


@sqlite_only
def test_a_restore_erases_again_from_a_record_that_names_nobody(service, restore, tmp_path):
    record = service.data / RECORD_FILE
    assert not any(trace in record.read_text().lower() for trace in ("zenobia", "staff-7741", "5550199"))
    with pytest.raises(InputError, match="not a record of erasures"):
        restore("--erasures", str(service.data / "voicelatch.toml"))
    assert "Erased again, by the record of erasures: 1" in restore("--erasures", str(record))
    assert names(tmp_path / "new") == ["bob"]
    assert b"enobia" not in b"".join(path.read_bytes() for path in (tmp_path / "new").glob("voicelatch.db*"))


@sqlite_only
def test_a_restore_without_the_record_says_so_and_takes_it_later(service, restore, tmp_path):
    assert "No record of erasures was found" in restore()
    assert names(tmp_path / "new") == ["bob", "Zenobia Quux"]
    shutil.copy(service.data / RECORD_FILE, tmp_path / "new")
    assert names(tmp_path / "new") == ["bob"]


@sqlite_only
def test_an_erasure_by_mistake_can_be_undone(service, restore, tmp_path):
    shutil.copy(service.data / RECORD_FILE, tmp_path)
    restore("--undo-erasures")
    assert names(tmp_path / "new") == ["bob", "Zenobia Quux"]


def test_importing_the_list_again_does_not_bring_them_back(service, tmp_path):
    (staff := tmp_path / "staff.csv").write_text(STAFF)
    run("user", "import", str(staff), "--data", str(service.data))
    service.people.erase(service.people.find("Zenobia Quux").number)
    assert "erased" in run("user", "import", str(staff), "--data", str(service.data))
    assert names(service.data) == ["Bob Example"]
    assert service.people.add("Zenobia Quux", external_id="STAFF-7741").number
    assert names(service.data) == ["Bob Example", "Zenobia Quux"]


@sqlite_only
def test_an_erasure_that_a_reader_holds_up_is_said_and_finished_later(service):
    def stored():
        return b"".join(path.read_bytes() for path in service.data.glob("voicelatch.db*"))

    number = enrolled(service, "Zenobia Quux")
    with closing(sqlite3.connect(service.database.file, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM users").fetchall()
        assert "old copies of the data are still" in run("user", "remove", number, "--data", str(service.data))
    assert b"enobia" in stored()
    service.keep_house()
    assert b"enobia" not in stored()
