import zipfile

import pytest
from sqlalchemy import select

from ivr.access.service import Service
from ivr.errors import InputError
from ivr.store.keys import new_key, write_keys
from ivr.store.maintenance.backup import back_up
from ivr.store.maintenance.restore import restore
from ivr.store.maintenance.transfer import move_to_postgres
from ivr.store.tables import Base
from tests.access import fakes
from tests.access.callers import enrolled, verify
from tests.access.sites import sqlite_only


def contents(service):
    with service.database.reading() as session:
        return {
            table.name: session.execute(select(table).order_by(*table.primary_key)).all()
            for table in Base.metadata.sorted_tables
        }


@pytest.fixture
def ada(service):
    number = enrolled(service, "Zoë", groups=["staff"])
    verify(service, "Zoë", number)
    verify(service, "eve", number)
    return number


@pytest.fixture
def backup(service, ada, tmp_path):
    (service.data / "prompts/en").mkdir(parents=True)
    (service.data / "prompts/en/welcome.wav").write_bytes(b"own")
    back_up(service.store, tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


@pytest.mark.parametrize("onto", ["sqlite", "postgresql"])
def test_a_backup_restores_whole_onto_either_database(service, ada, backup, tmp_path, onto, request):
    data = tmp_path / "restored"
    data.mkdir()
    url = request.getfixturevalue("postgres").new_database() if onto == "postgresql" else None
    (data / "voicelatch.toml").write_text(f'storage.database = "{url}"' if url else "")
    restore(backup, service.vault.key_file, data)
    with Service.open(data, load_engine=fakes.Engine.load) as restored:
        assert contents(restored) == contents(service)
        assert verify(restored, "Zoë", ada).outcome.result == "accepted"
        assert enrolled(restored, "bob") != ada
    assert (data / "prompts/en/welcome.wav").read_bytes() == b"own"
    with pytest.raises(InputError, match="holds a site already"):
        restore(backup, service.vault.key_file, data)


def test_a_backup_holds_no_key_and_overwrites_nothing(service, backup):
    assert service.vault.key_file.read_text().split(":")[-1].strip().encode() not in backup.read_bytes()
    assert zipfile.ZipFile(backup).namelist() == [
        "backup.json",
        "voicelatch.db",
        "voicelatch.toml",
        "prompts/en/welcome.wav",
    ]
    with pytest.raises(InputError, match="exists already"):
        back_up(service.store, backup)


@sqlite_only
def test_a_wrong_key_or_a_damaged_backup_restores_nothing(service, backup, tmp_path):
    data, whole = tmp_path / "restored", backup.read_bytes()
    write_keys(tmp_path / "other.key", [new_key()])
    with pytest.raises(InputError, match="wrong key"):
        restore(backup, tmp_path / "other.key", data)
    middle = len(whole) // 2
    for damaged in (whole[:middle], whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :], b""):
        backup.write_bytes(damaged)
        with pytest.raises(InputError, match="is damaged"):
            restore(backup, service.vault.key_file, data)
    assert list(data.iterdir()) == []


@sqlite_only
def test_a_site_moves_to_postgres_once_its_service_has_stopped(service, ada, postgres):
    settings, url = service.data / "voicelatch.toml", postgres.new_database()
    settings.write_text("# Ours.\n[Storage]\n\n[lockout]\ntries = 2\n")
    with Service.open(service.data, load_engine=fakes.Engine.load) as edited:
        before = contents(edited)
    with pytest.raises(InputError, match="Stop it first"):
        move_to_postgres(service.data, url)
    service.close()

    copied, old = move_to_postgres(service.data, url)

    with Service.open(service.data, load_engine=fakes.Engine.load) as moved:
        assert (moved.database.file, moved.settings.lockout.tries, contents(moved)) == (None, 2, before)
        assert copied == sum(map(len, before.values()))
        assert verify(moved, "Zoë", ada).outcome.result == "accepted"
    assert old.exists()
    assert settings.read_text().startswith("# Ours.\n")
    with pytest.raises(InputError, match="on PostgreSQL already"):
        move_to_postgres(service.data, url)


@sqlite_only
def test_a_move_that_fails_changes_nothing(service, ada, tmp_path):
    service.close()
    with pytest.raises(InputError, match="cannot be used") as refusal:
        move_to_postgres(service.data, f"postgresql://nobody:hunter2@/none?host={tmp_path}")
    assert "hunter2" not in str(refusal.value)
    with Service.open(service.data, load_engine=fakes.Engine.load) as unmoved:
        assert verify(unmoved, "Zoë", ada).outcome.result == "accepted"
