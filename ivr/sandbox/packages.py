"""Finds Asterisk and espeak-ng: the installed ones, or ones unpacked from the distribution's packages without root."""

import fcntl
import logging
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ivr.errors import InputError
from ivr.pbx.versions import Version

log = logging.getLogger(__name__)

CURRENT_SUITE = "sid"
"""Debian's stable releases have no Asterisk."""
OLD_SUITE = "bullseye"
"""Has Asterisk 16."""

_MODULE_FOLDERS = ("lib/asterisk/modules", "lib64/asterisk/modules", "lib/*/asterisk/modules")
_LIBRARY_FOLDERS = ("usr/lib/*-linux-*", "lib/*-linux-*", "usr/lib/*-linux-*/pulseaudio", "usr/lib")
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
    root, command = _unpacked("usr/sbin/asterisk", ("asterisk", "asterisk-modules"), debian_suite)
    if installation := _inspect(root, command):
        return installation
    raise InputError(f"The Asterisk in {root} does not run. Delete that folder to have it unpacked again.")


def find_espeak() -> tuple[str, ...]:
    """The command for espeak-ng, which gives simulated callers their voices."""
    if installed := shutil.which("espeak-ng"):
        return (installed,)
    root, command = _unpacked("usr/bin/espeak-ng", ("espeak-ng",), CURRENT_SUITE)
    return (*command, f"--path={next(root.glob('usr/lib/*/espeak-ng-data')).parent}")


def _unpacked(program: str, packages: tuple[str, ...], debian_suite: str) -> tuple[Path, tuple[str, ...]]:
    """The folder that holds these packages and all that they need, and the command that runs a program from it."""
    source, suite = _package_source(packages[0], debian_suite)
    cache = _cache_folder()
    root = cache / f"{packages[0]}-{suite}"
    with (cache / "unpacking.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.is_dir():
            log.warning("Unpacking %s into %s. This happens once.", packages[0], root)
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                _unpack(source, packages, Path(scratch)).rename(root)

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
            f"This account has no home folder to unpack Asterisk into ({error}). Set XDG_CACHE_HOME to a folder."
        ) from error
    return cache


def _inspect(root: Path, command: tuple[str, ...]) -> Installation | None:
    version = Version.parse(subprocess.run([*command, "-V"], capture_output=True, text=True, check=False).stdout)
    modules = [folder for pattern in _MODULE_FOLDERS for folder in (root / "usr").glob(pattern)]
    data = [root / folder for folder in _DATA_FOLDERS if os.access(root / folder / "documentation", os.R_OK)]
    return Installation(command, modules[0], data[0], version) if version and modules and data else None


def _package_source(package: str, debian_suite: str) -> tuple[str, str]:
    """A sources.list for the mirror that this machine already uses, and a name for what it offers."""
    if not shutil.which("apt-get"):
        raise InputError(f"Install a current {package}. Voicelatch can fetch it only on Debian and Ubuntu.")
    targets = _run("apt-get", "indextargets", "--format", "$(LABEL)|$(REPO_URI)|$(CODENAME)", "Created-By: Packages")
    for label, mirror, codename in (line.split("|") for line in targets.splitlines()):
        if label == "Debian":
            keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
            return f"deb [signed-by={keyring}] {mirror} {debian_suite} main", debian_suite
        if label == "Ubuntu":
            keyring = "/usr/share/keyrings/ubuntu-archive-keyring.gpg"
            pockets = (codename, f"{codename}-updates", f"{codename}-security")
            lines = [f"deb [signed-by={keyring}] {mirror} {pocket} main universe" for pocket in pockets]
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
