"""Files that are private to the service's account, and that appear whole or not at all."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ivr.errors import InputError

_SCRATCH = ".voicelatch-scratch-"


@contextmanager
def private_file(path: Path, *, replace: bool = True) -> Iterator[Path]:
    """A temporary path to write to, which takes the place of `path` if all goes well. A link is followed, and stays."""
    try:
        real = Path(os.path.realpath(path))
        with scratch_folder(real.parent) as scratch:
            draft = scratch / "draft"
            draft.touch(0o600)
            yield draft
            draft.chmod(0o600)
            if os.geteuid() == 0 and real.exists():  # or the service could no longer read it
                os.chown(draft, real.stat().st_uid, real.stat().st_gid)
            _sync(draft)
            (os.replace if replace else os.link)(draft, real)
            _sync(real.parent)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error


def private_folder(path: Path) -> None:
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if path.stat().st_uid == os.geteuid():
            path.chmod(0o700)
    except OSError as error:
        raise InputError(f"The folder {path} cannot be made: {error.strerror}.") from error


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder, locked while in use, so that `sweep` can tell when a killed process has left it behind."""
    sweep(parent)
    while not (lock := _lock(folder := Path(tempfile.mkdtemp(dir=parent, prefix=_SCRATCH)))):
        pass  # Another process swept it before it was locked.
    try:
        yield folder
    finally:
        lock.close()
        shutil.rmtree(folder, ignore_errors=True)


def also_sweep_from(folder: Path, scratch: Path) -> None:
    """Leaves a link in `folder`, by which a sweep there finds a scratch folder that is elsewhere."""
    with suppress(OSError):
        (folder / scratch.name).symlink_to(scratch.resolve())


def sweep(folder: Path) -> None:
    """Delete the scratch folders that nobody is using."""
    for entry in folder.glob(f"{_SCRATCH}*"):
        with suppress(OSError):
            scratch = Path(os.path.realpath(entry))
            if scratch.name == entry.name and (lock := _lock(scratch)):
                with lock:
                    shutil.rmtree(scratch)
            if not scratch.exists():
                entry.unlink(missing_ok=True)


def _lock(scratch: Path) -> BinaryIO | None:
    """None if the folder is in use, or has gone."""
    with suppress(FileNotFoundError):
        lock = (scratch / "lock").open("ab")
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(lock.fileno()).st_nlink:
                return lock
        lock.close()
    return None


def _sync(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
