"""Bringing a backup back. All of it is read and proven first, and the database is put in place last.

So a restore that is refused changes nothing, and one that is killed leaves no site, and can be run again.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import delete, text, update

from ivr.errors import InputError
from ivr.settings import SETTINGS_FILE, load_settings
from ivr.store import erasures, rules
from ivr.store.database import Database, sqlite_url
from ivr.store.files import private_file, private_folder, scratch_folder
from ivr.store.folder import LOG_NOTICE_FACT, SQLITE_FILE, open_database
from ivr.store.folder_lock import FolderLock
from ivr.store.keys import Keys, read_keys, write_keys
from ivr.store.maintenance.backup import own_files, unpack
from ivr.store.maintenance.rotation import count_damaged, keys_in_use
from ivr.store.maintenance.transfer import copying
from ivr.store.schema import migrate
from ivr.store.tables import Fact, User
from ivr.store.vault import Vault


@dataclass(frozen=True)
class Restored:
    damaged: int
    """Encrypted values that were unreadable when the backup was made. They must not keep the rest from coming back."""
    completed_settings: bool
    """Whether the folder's settings named no access point, and were given the backup's rules."""
    knows_erasures: bool
    set_aside: list[Path]


def restore(
    path: Path,
    key_file: Path,
    data: Path,
    *,
    more_keys: Sequence[Path] = (),
    record: Path | None = None,
    keep_settings: bool = False,
    undo_erasures: bool = False,
) -> Restored:
    """Into a folder that has no site. Files that it has already are kept, as long as its settings lose no rule.

    The records of erasures in the folder, beside the keys and at `record` are applied when the site is next opened.
    """
    _require_no_site(data)
    key_files = [key_file, *more_keys]
    keys = {name: key for file in key_files for name, key in read_keys(file).items()}
    erased = set() if undo_erasures else _erasures(record, [data, *(file.parent for file in key_files)])
    private_folder(data)
    with closing(FolderLock(data, alone=True)), _naming_faults(data), scratch_folder(data) as scratch:
        _require_no_site(data)
        unpack(path, unpacked := scratch / "backup")
        completed = _choose_settings(data, unpacked, keep=keep_settings)
        settings = load_settings(unpacked)
        with closing(Database(sqlite_url(unpacked / SQLITE_FILE))) as saved:
            needed, damaged = _prove(saved, path, keys, scratch)
            _give_fresh_notice(saved)
            key_home = data / settings.storage.key_file
            held = read_keys(key_home) if key_home.exists() else {}
            if not (held.keys() <= keys.keys() or needed.keys() <= held.keys()):
                raise InputError(f"{key_home} holds another key, which may still be needed. Move it away first.")

            def place_files() -> list[Path]:
                for file in own_files(unpacked):
                    if not (data / file.relative_to(unpacked)).exists():
                        _place(file, data / file.relative_to(unpacked))
                if completed or not (data / SETTINGS_FILE).exists():
                    _place(unpacked / SETTINGS_FILE, data / SETTINGS_FILE)
                if erased:
                    erasures.write_record(data, erased)
                if not needed.keys() <= held.keys():
                    write_keys(key_home, (needed | held).values())
                return _set_aside([data / erasures.RECORD_FILE] if undo_erasures else [])

            if settings.storage.database:
                with closing(open_database(data, settings)) as target, copying(saved, target):
                    set_aside = place_files()
            else:
                saved.close()
                # SQLite would take the journal of a database that was here before for this one's, and corrupt it.
                home = os.path.realpath(data / SQLITE_FILE)
                set_aside = place_files() + _set_aside([Path(f"{home}-{end}") for end in ("wal", "shm", "journal")])
                _place(unpacked / SQLITE_FILE, data / SQLITE_FILE)
    return Restored(damaged, completed, bool(erased), set_aside)


def _require_no_site(data: Path) -> None:
    if (data / SQLITE_FILE).exists():
        raise InputError(f"{data} holds a site already. Move it away, or name another folder with --data.")


@contextmanager
def _naming_faults(data: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or data} cannot be written: {error.strerror}.") from error


def _erasures(record: Path | None, folders: Sequence[Path]) -> set[str]:
    named = erasures.read_record(record) if record else set()
    if record and not named:
        raise InputError(f"{record} is not a record of erasures. That is {erasures.RECORD_FILE}, in a data folder.")
    found = filter(Path.exists, (folder / erasures.RECORD_FILE for folder in folders))
    return named.union(*map(erasures.read_record, found))


def _choose_settings(data: Path, unpacked: Path, *, keep: bool) -> bool:
    """Leaves in `unpacked` the settings that the site will have. True if they are the folder's, completed."""
    ours, saved = data / SETTINGS_FILE, unpacked / SETTINGS_FILE
    settings = load_settings(data)
    if not ours.exists():
        if not saved.exists():
            raise InputError(f"The backup holds no settings. Put the site's {SETTINGS_FILE} in {data} first.")
        return False
    chosen = own = ours.read_text(encoding="utf-8-sig")
    if saved.exists() and not keep:
        load_settings(unpacked)
        if not rules.names_access_points(settings):
            chosen = rules.completed(data, by=unpacked)
        (draft := unpacked.with_name("settings")).mkdir()
        (draft / SETTINGS_FILE).write_text(chosen, encoding="utf-8")
        if missing := rules.rules_missing(draft, that_are_in=unpacked):
            raise InputError(
                f"{ours} lacks rules that the backup has: {', '.join(missing)}. Add them, or cut the file down to its "
                "[storage] table, and the backup's rules will be added. To drop them on purpose, give --keep-settings."
            )
    saved.write_text(chosen, encoding="utf-8")
    return chosen != own


def _prove(saved: Database, path: Path, keys: Keys, scratch: Path) -> tuple[Keys, int]:
    """The keys that the backup needs, and how many of its values are damaged."""
    with saved.reading() as session:
        if (verdict := session.scalar(text("PRAGMA integrity_check(1)"))) != "ok":
            raise InputError(f"{path} is damaged: {verdict}")
    migrate(saved)
    with saved.reading() as session:
        needed = keys_in_use(session)
    if missing := " and ".join(key.hex() for key in needed if key not in keys):
        raise InputError(
            f"That is the wrong key, or not the only one that {path} needs. Give --key for the file with key "
            f"{missing}: after a rotation its name ends in .retired- and that id."
        )
    write_keys(scratch / "key", keys.values())
    vault = Vault(saved, scratch / "key")
    with saved.reading() as session:
        return {name: keys[name] for name in needed}, count_damaged(session, vault)


def _give_fresh_notice(saved: Database) -> None:
    """Nobody could answer a notice while it lay in a backup."""
    with saved.writing() as session:
        session.execute(update(User).where(User.expires_at.is_not(None)).values(expires_at=None))
        session.execute(delete(Fact).filter_by(name=LOG_NOTICE_FACT))


def _place(file: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with private_file(path) as draft:
        shutil.move(file, draft)


def _set_aside(files: Sequence[Path]) -> list[Path]:
    return [file.rename(file.with_name(f"{file.name}.before-restore")) for file in files if file.exists()]
