"""Finds Asterisk: the installed one, or one unpacked from the distribution's packages without root."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ivr.errors import InputError
from ivr.packages import CURRENT_SUITE, unpacked_program
from ivr.pbx.versions import Version

OLD_SUITE = "bullseye"
"""Has Asterisk 16."""

_MODULE_FOLDERS = ("lib/asterisk/modules", "lib64/asterisk/modules", "lib/*/asterisk/modules")
_DATA_FOLDERS = ("usr/share/asterisk", "var/lib/asterisk")


@dataclass(frozen=True)
class Installation:
    command: tuple[str, ...]
    modules: Path
    data: Path
    version: Version


def find_asterisk() -> Installation:
    """The installed Asterisk if its AudioSocket will do, else the distribution's, which is downloaded once."""
    if binary := shutil.which("asterisk") or shutil.which("asterisk", path="/usr/sbin"):
        installed = _inspect(Path("/"), (binary,))
        if installed and not installed.version.needs_relay:
            return installed
    return unpacked_asterisk()


def unpacked_asterisk(debian_suite: str = CURRENT_SUITE) -> Installation:
    """Asterisk from this suite on Debian, or from the machine's own release on Ubuntu."""
    root, command = unpacked_program("usr/sbin/asterisk", ("asterisk", "asterisk-modules"), debian_suite)
    if installation := _inspect(root, command):
        return installation
    raise InputError(f"The Asterisk in {root} does not run. Delete that folder to have it unpacked again.")


def _inspect(root: Path, command: tuple[str, ...]) -> Installation | None:
    version = Version.parse(subprocess.run([*command, "-V"], capture_output=True, text=True, check=False).stdout)
    modules = [folder for pattern in _MODULE_FOLDERS for folder in (root / "usr").glob(pattern)]
    data = [root / folder for folder in _DATA_FOLDERS if os.access(root / folder / "documentation", os.R_OK)]
    return Installation(command, modules[0], data[0], version) if version and modules and data else None
