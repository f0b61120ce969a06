"""A site's data folder, opened: its settings, its database and its key."""

import shutil
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sqlalchemy import delete

from ivr.errors import InputError
from ivr.settings import NEW_AGI_PORT, SETTINGS_FILE, Settings, load_settings
from ivr.store.database import Database, postgres_url, sqlite_url
from ivr.store.erasures import RECORD_FILE
from ivr.store.files import private_file, private_folder, sweep
from ivr.store.folder_lock import FolderLock
from ivr.store.live.access_points import InForce
from ivr.store.rules import check_rules, last_rules
from ivr.store.schema import is_blank, migrate
from ivr.store.tables import Fact
from ivr.store.vault import Vault

SQLITE_FILE, MOVED_FILE = "voicelatch.db", "voicelatch.db.moved"
MOVING_FACT = "moving"
"""In a copy that `database move` has made, until that is first used."""
LOG_NOTICE_FACT = "log expiry"

_FIRST_SETTINGS = f"""\
# Voicelatch's settings. Every key is optional; docs/reference/settings.md lists them all.
# After a change, run `voicelatch reload`. Access points are made in the console, or here.

# country = "GB"  # lets phone numbers be written in their national form

[pbx]
agi = "127.0.0.1:{NEW_AGI_PORT}"  # the dialplan calls this address
"""


def open_database(data: Path, settings: Settings) -> Database:
    url = settings.storage.database
    return Database(postgres_url(url.get_secret_value()) if url else sqlite_url(data / SQLITE_FILE))


@dataclass(frozen=True)
class Store:
    data: Path
    in_force: InForce
    database: Database
    vault: Vault

    @property
    def settings(self) -> Settings:
        """With the database's access points as they were when `in_force` last followed them."""
        return self.in_force.settings

    @classmethod
    def open(cls, data: Path, *, create: bool = False, alone: bool = False) -> Self:
        """With `alone`, nothing else on this machine has the site open, or can open it, until the database closes."""
        if not data.is_dir():
            _require_create(data, create)
            private_folder(data)
        with ExitStack() as undo:
            lock = undo.enter_context(closing(FolderLock(data, alone=alone)))
            _clean_up(data)
            settings = _settings_of_site(data, create)
            key_file = data / settings.storage.key_file
            had_key = key_file.exists()  # Asked first: a node that begins a site makes its tables, then its key.
            database = undo.enter_context(closing(open_database(data, settings)))
            if had_key and is_blank(database):
                raise InputError(
                    f"The database {database} is empty, though its key is here: it was cut short or replaced. "
                    f"{'Move it away and restore' if database.file else 'Restore'} a backup, or delete {key_file} "
                    "to begin an empty site."
                )
            migrate(database)
            vault = Vault(database, key_file)
            if not database.file:
                finish_move(data, database)
            in_force = InForce(database, settings)
            check_rules(database, data, settings)
            database.held.callback(lock.close)
            undo.pop_all()
        return cls(data, in_force, database, vault)


def finish_move(data: Path, target: Database) -> None:
    """Once the settings name the copy. The old file must not stay where it could be taken for the site."""
    with target.reading() as session:
        if not session.get(Fact, MOVING_FACT):
            return
    for end in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            (data / f"{SQLITE_FILE}{end}").rename(data / f"{MOVED_FILE}{end}")
    with target.writing() as session:
        session.execute(delete(Fact).filter_by(name=MOVING_FACT))


def _clean_up(data: Path) -> None:
    sweep(data)
    for folder in data.glob(".restoring-????????"):  # as release 0.1.0 left them
        shutil.rmtree(folder, ignore_errors=True)


def _settings_of_site(data: Path, create: bool) -> Settings:
    """Begins a site only in a folder that has no part of one."""
    settings = load_settings(data)
    key_file, file = data / settings.storage.key_file, data / SQLITE_FILE
    parts = (file, key_file, data / MOVED_FILE, data / RECORD_FILE)
    if not (data / SETTINGS_FILE).exists() and any(part.exists() for part in parts):
        known = ""
        if file.exists() and file.stat().st_size:
            with suppress(InputError), closing(Database(sqlite_url(file))) as database:
                known = last_rules(database)
        raise InputError(
            f"{data / SETTINGS_FILE} is missing, and the site's rules with it. Put it back; every backup has it. "
            f"If the site had only the defaults, make an empty file of that name.{known}"
        )
    if settings.storage.database or file.exists():
        return settings
    if key_file.exists():
        raise InputError(
            f"The database {file} is missing, though its key is here. If the site is on PostgreSQL, put "
            f"storage.database back in {SETTINGS_FILE}. Otherwise restore a backup, or delete {key_file} to begin an "
            "empty site."
        )
    _require_create(data, create)
    _begin_folder(data)
    return load_settings(data)


def _require_create(data: Path, create: bool) -> None:
    if not create:
        raise InputError(
            f"There is no site in {data}. Name its folder with --data, or start one with `voicelatch run`."
        )


def _begin_folder(data: Path) -> None:
    private_folder(data)
    if not (data / SETTINGS_FILE).exists():
        with private_file(data / SETTINGS_FILE) as draft:
            draft.write_text(_FIRST_SETTINGS)
