"""A backup is a ZIP file: the database as SQLite, the settings, and the site's own files. It never holds the key."""

import json
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

from ivr import clock
from ivr.errors import InputError
from ivr.settings import SETTINGS_FILE
from ivr.store.database import Database, sqlite_url
from ivr.store.files import also_sweep_from, private_file, sweep
from ivr.store.folder import SQLITE_FILE, Store
from ivr.store.maintenance.rotation import keys_in_use
from ivr.store.maintenance.transfer import copying

FORMAT = 1
OWN_FOLDERS = ("prompts", "recordings", "vocabularies", "worlds")
_LABEL = "backup.json"


def back_up(store: Store, path: Path) -> list[str]:
    """Of one moment, while calls go on. Returns the ids of the keys that it needs: two, during a rotation."""
    if path.exists():
        raise InputError(f"{path} exists already. Name a new file.")
    try:
        with private_file(path, replace=False) as draft:
            also_sweep_from(store.data, draft.parent)
            return _write_archive(store, draft)
    finally:
        sweep(store.data)  # Only now may the link go: until the draft has gone, a kill would strand it.


def _write_archive(store: Store, draft: Path) -> list[str]:
    with zipfile.ZipFile(draft, "w", strict_timestamps=False) as archive:
        keys = _snapshot(store.database, snapshot := draft.with_name(SQLITE_FILE))
        label = {"format": FORMAT, "made_at": clock.now().isoformat(timespec="seconds"), "keys": keys}
        archive.writestr(_LABEL, json.dumps(label))
        archive.write(snapshot, SQLITE_FILE)
        for file in (store.data / SETTINGS_FILE, *own_files(store.data)):
            archive.write(file, file.relative_to(store.data))
    return keys


def own_files(data: Path) -> list[Path]:
    return [file for name in OWN_FOLDERS for file in sorted((data / name).rglob("*")) if file.is_file()]


def _snapshot(database: Database, path: Path) -> list[str]:
    if database.file:
        database.copy_file(path)
    with closing(Database(sqlite_url(path))) as copy:
        if not database.file:
            with copying(database, copy):
                pass
        with copy.reading() as session:
            return [key.hex() for key in keys_in_use(session)]


def unpack(path: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            made_in = json.loads(archive.read(_LABEL))["format"]
            if made_in != FORMAT:
                raise InputError(f"{path} is a backup in format {made_in}, from a newer release. Upgrade Voicelatch.")
            archive.getinfo(SQLITE_FILE)
            archive.extractall(folder)
    except OSError as error:
        raise InputError(f"{path} cannot be unpacked: {error.strerror}.") from error
    except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not a Voicelatch backup: {error}") from error
