"""Programs and libraries that are not installed: fetched once into the user's cache folder, without root."""

import fcntl
import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ivr.errors import InputError

log = logging.getLogger(__name__)

CURRENT_SUITE = "sid"
"""Debian's stable releases have no Asterisk."""
_LIBRARY_FOLDERS = ("usr/lib/*-linux-*", "lib/*-linux-*", "usr/lib/*-linux-*/pulseaudio", "usr/lib")


def find_espeak() -> tuple[str, ...]:
    """The command for espeak-ng."""
    if installed := shutil.which("espeak-ng"):
        return (installed,)
    root, command = unpacked_program("usr/bin/espeak-ng", ("espeak-ng",), CURRENT_SUITE)
    return (*command, f"--path={next(root.glob('usr/lib/*/espeak-ng-data')).parent}")


def python_packages(*requirements: str) -> Path:
    """A folder with these, for an optional library that is not installed."""

    def install(scratch: Path) -> Path:
        _run(sys.executable, "-m", "pip", "install", "--quiet", "--target", str(scratch / "root"), *requirements)
        return scratch / "root"

    return _fetched(f"{re.split('[<=>]', requirements[0])[0]}-{sys.implementation.cache_tag}", install)


def unpacked(packages: tuple[str, ...], debian_suite: str = CURRENT_SUITE, *, non_free: bool = False) -> Path:
    """The folder that holds these packages and all that they need."""
    source, suite = _package_source(packages[0], debian_suite, non_free=non_free)
    return _fetched(f"{packages[0]}-{suite}", partial(_unpack, source, packages))


def _fetched(name: str, fetch: Callable[[Path], Path]) -> Path:
    cache = _cache_folder()
    root = cache / name
    with (cache / "unpacking.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.is_dir():
            log.warning("Unpacking %s into %s. This happens once.", name, cache)
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                fetch(Path(scratch)).rename(root)
    return root


def unpacked_program(program: str, packages: tuple[str, ...], debian_suite: str) -> tuple[Path, tuple[str, ...]]:
    """Also the command that runs a program from that folder."""
    root = unpacked(packages, debian_suite)
    # The packages bring their own C library, so their own loader has to start the program.
    libraries = [folder for pattern in _LIBRARY_FOLDERS for folder in root.glob(pattern)]
    loaders = [loader for folder in libraries for loader in folder.glob("ld-linux*.so*") if loader.is_file()]
    if not loaders:
        raise InputError(f"{root} is incomplete. Delete that folder to have it unpacked again.")
    return root, (str(loaders[0]), "--library-path", ":".join(map(str, libraries)), str(root / program))


def _cache_folder() -> Path:
    try:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "voicelatch"
        cache.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"This account has no home folder to unpack programs into ({error}). Set XDG_CACHE_HOME to a folder."
        ) from error
    return cache


def _package_source(package: str, debian_suite: str, *, non_free: bool) -> tuple[str, str]:
    """A sources.list for the mirror that this machine already uses, and a name for what it offers."""
    if not shutil.which("apt-get"):
        raise InputError(f"Install a current {package}. Voicelatch can fetch it only on Debian and Ubuntu.")
    targets = _run("apt-get", "indextargets", "--format", "$(LABEL)|$(REPO_URI)|$(CODENAME)", "Created-By: Packages")
    for label, mirror, codename in (line.split("|") for line in targets.splitlines()):
        if label == "Debian":
            keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
            return f"deb [signed-by={keyring}] {mirror} {debian_suite} main{' non-free' * non_free}", debian_suite
        if label == "Ubuntu":
            keyring = "/usr/share/keyrings/ubuntu-archive-keyring.gpg"
            pockets = (codename, f"{codename}-updates", f"{codename}-security")
            lines = [
                f"deb [signed-by={keyring}] {mirror} {pocket} main universe{' multiverse' * non_free}"
                for pocket in pockets
            ]
            return "\n".join(lines), f"{codename}-updates"
    raise InputError(f"apt knows no Debian or Ubuntu mirror to fetch {package} from. Run `sudo apt-get update` first.")


def _unpack(source: str, packages: tuple[str, ...], scratch: Path) -> Path:
    for folder in ("lists/partial", "cache/archives/partial", "parts"):
        (scratch / folder).mkdir(parents=True)
    (scratch / "sources.list").write_text(source + "\n")
    (scratch / "preferences").touch()  # the machine's pins often shut out the very suite that is wanted here
    (scratch / "status").touch()  # nothing counts as installed, so every library is fetched
    # Hooks would act on the machine's own package cache. Only a file can clear them, and it is read last.
    (scratch / "apt.conf").write_text(
        f"""#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Dir::Etc::SourceList "{scratch}/sources.list";
Dir::Etc::SourceParts "{scratch}/parts";
Dir::Etc::Preferences "{scratch}/preferences";
Dir::Etc::PreferencesParts "{scratch}/parts";
Dir::State::Lists "{scratch}/lists";
Dir::State::status "{scratch}/status";
Dir::Cache "{scratch}/cache";
APT::Default-Release "";
Debug::NoLocking "1";
"""
    )
    apt = ("apt-get", "-c", str(scratch / "apt.conf"), "-qq")
    _run(*apt, "update")
    _run(*apt, "install", "--download-only", "--no-install-recommends", *packages)
    for package in sorted(scratch.glob("cache/archives/*.deb")):
        _run("dpkg", "-x", str(package), str(scratch / "root"))
    return scratch / "root"


def _run(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(f"Packages could not be fetched. {command[0]} said:\n{done.stderr.strip()}")
    return done.stdout
