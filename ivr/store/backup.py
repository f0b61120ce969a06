"""A backup is a ZIP file: the database as SQLite, the settings, and the site's own files. It never holds the key."""

import json
import shutil
import tempfile
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

from ivr import clock
from ivr.errors import InputError
from ivr.settings import SETTINGS_FILE, load_settings
from ivr.store.database import Database, sqlite_url
from ivr.store.files import private_file, private_folder
from ivr.store.folder import SQLITE_FILE, Store, open_database
from ivr.store.keys import read_keys, write_keys
from ivr.store.schema import migrate
from ivr.store.transfer import copy_site
from ivr.store.vault import Vault

FORMAT = 1
_LABEL = "backup.json"
_OWN_FOLDERS = ("prompts", "recordings", "vocabularies", "worlds")


def back_up(store: Store, path: Path) -> None:
    """Of one moment, while calls go on."""
    if path.exists():
        raise InputError(f"{path} exists already. Name a new file.")
    own = [
        store.data / SETTINGS_FILE,
        *(file for name in _OWN_FOLDERS for file in sorted((store.data / name).rglob("*"))),
    ]
    with (
        private_file(path, replace=False) as draft,
        tempfile.TemporaryDirectory(dir=path.parent, prefix=".voicelatch-") as scratch,
        zipfile.ZipFile(draft, "w", strict_timestamps=False) as archive,
    ):
        _snapshot(store.database, Path(scratch, SQLITE_FILE))
        archive.writestr(_LABEL, json.dumps({"format": FORMAT, "made_at": clock.now().isoformat(timespec="seconds")}))
        archive.write(Path(scratch, SQLITE_FILE), SQLITE_FILE)
        for file in filter(Path.is_file, own):
            archive.write(file, file.relative_to(store.data))


def restore(path: Path, key_file: Path, data: Path) -> None:
    """Into a folder that has no site. Files that it has already, such as new settings, are kept.

    Nothing is put in place until the backup has been read whole, and opened with the key.
    """
    if (data / SQLITE_FILE).exists():
        raise InputError(f"{data} holds a site already. Move it away, or name another folder with --data.")
    keys = read_keys(key_file)
    private_folder(data)
    with tempfile.TemporaryDirectory(dir=data, prefix=".restoring-") as scratch:
        unpacked = Path(scratch)
        _unpack(path, unpacked)
        settings = load_settings(data if (data / SETTINGS_FILE).exists() else unpacked)
        key_home = data / settings.storage.key_file
        if key_home.exists() and read_keys(key_home) != keys:
            raise InputError(f"{key_home} holds another key, which may still be needed. Move it away first.")
        with closing(Database(sqlite_url(unpacked / SQLITE_FILE))) as saved:
            migrate(saved)
            Vault(saved, key_file)
            if settings.storage.database:
                with closing(open_database(data, settings)) as target:
                    copy_site(saved, target)
        write_keys(key_home, keys.values())
        for file in sorted(filter(Path.is_file, unpacked.rglob("*"))):
            name = file.relative_to(unpacked)
            wanted = name.parts[0] in (
                SETTINGS_FILE,
                *_OWN_FOLDERS,
                *([] if settings.storage.database else [SQLITE_FILE]),
            )
            if wanted and not (data / name).exists():
                (data / name).parent.mkdir(parents=True, exist_ok=True)
                file.chmod(0o600)
                shutil.move(file, data / name)


def _snapshot(database: Database, path: Path) -> None:
    if database.file:
        database.copy_file(path)
        return
    with closing(Database(sqlite_url(path))) as copy:
        copy_site(database, copy)


def _unpack(path: Path, folder: Path) -> None:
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
