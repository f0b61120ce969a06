"""Whatever has a site open shares a lock on its data folder. A move or a restore needs the folder to itself."""

import fcntl
import os
import weakref
from pathlib import Path

from ivr.errors import InputError


class FolderLock:
    """Held until it is closed, or the process ends."""

    def __init__(self, data: Path, *, alone: bool) -> None:
        try:
            handle = os.open(data, os.O_RDONLY | os.O_DIRECTORY)
        except OSError as error:
            raise InputError(f"The folder {data} cannot be opened: {error.strerror}.") from error
        self._release = weakref.finalize(self, os.close, handle)
        try:
            fcntl.flock(handle, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise InputError(
                f"The service or another command is using {data}. Stop it first."
                if alone
                else f"The site in {data} is being moved or restored, so nothing was done. Try again afterwards."
            ) from None

    def close(self) -> None:
        self._release()
