"""A site's data folder, opened: its settings, its database and its key."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ivr.errors import InputError
from ivr.settings import SETTINGS_FILE, Settings, load_settings
from ivr.store.database import Database, postgres_url, sqlite_url
from ivr.store.files import private_file, private_folder
from ivr.store.schema import migrate
from ivr.store.vault import Vault

SQLITE_FILE = "voicelatch.db"

_FIRST_SETTINGS = """\
# Voicelatch's settings. Every key is optional; docs/settings.md lists them all. Restart after a change.

[access_points.default]
vocabulary = "digits"
identify = "keypad"
false_acceptance = "0.1%"
"""


def open_database(data: Path, settings: Settings) -> Database:
    url = settings.storage.database
    return Database(postgres_url(url.get_secret_value()) if url else sqlite_url(data / SQLITE_FILE))


@dataclass(frozen=True)
class Store:
    data: Path
    settings: Settings
    database: Database
    vault: Vault

    @classmethod
    def open(cls, data: Path, *, create: bool = False) -> Self:
        settings = load_settings(data)
        key_file = data / settings.storage.key_file
        if not settings.storage.database and not (data / SQLITE_FILE).exists():
            if key_file.exists():
                raise InputError(
                    f"The database {data / SQLITE_FILE} is missing, though its key is here. "
                    f"Restore a backup, or delete {key_file} to begin an empty site."
                )
            if not create:
                raise InputError(
                    f"There is no site in {data}. Name its folder with --data, or start one with `voicelatch run`."
                )
            _begin_folder(data)
        database = open_database(data, settings)
        try:
            migrate(database)
            return cls(data, settings, database, Vault(database, key_file))
        except BaseException:
            database.close()
            raise


def _begin_folder(data: Path) -> None:
    private_folder(data)
    if not (data / SETTINGS_FILE).exists():
        with private_file(data / SETTINGS_FILE) as draft:
            draft.write_text(_FIRST_SETTINGS)
