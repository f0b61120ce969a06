"""A private PostgreSQL server from the distribution's package, reached through a socket in a temporary folder."""

import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

_MEMORY, _ROOM_NEEDED = Path("/dev/shm"), 500 << 20


def _programs():
    packaged = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    found = packaged[-1] if packaged else shutil.which("initdb")
    return Path(found).resolve().parent if found else None


class Postgres:
    def __init__(self, programs, folder):
        self._programs, self._folder = programs, folder
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL will not run as root.
        self._names = (f"site{number}" for number in itertools.count())
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "--locale=C")

    def start(self):
        options = f"-k {self._folder} -c listen_addresses= -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log", f"{self._folder}/log", "--options", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    def new_database(self, encoding="UTF8"):
        """Its URL."""
        name = next(self._names)
        self._execute(f"CREATE DATABASE {name} ENCODING {encoding} TEMPLATE template0")
        return f"postgresql://test@/{name}?host={self._folder}"

    def drop(self, url):
        self._execute(f"DROP DATABASE {urlsplit(url).path[1:]} WITH (FORCE)")

    def _execute(self, statement):
        import psycopg

        with psycopg.connect(host=str(self._folder), user="test", dbname="postgres", autocommit=True) as connection:
            connection.execute(statement)

    def _run(self, program, *arguments):
        command = [self._programs / program, "--pgdata", self._folder / "data", *arguments]
        done = subprocess.run(command, user=self._user, cwd=self._folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@contextmanager
def running_postgres():
    programs = _programs()
    if programs is None:
        pytest.skip("needs PostgreSQL's server programs: apt-get install postgresql")
    # A database is hundreds of files, which some disks take seconds to delete.
    in_memory = _MEMORY.is_dir() and shutil.disk_usage(_MEMORY).free > _ROOM_NEEDED
    with tempfile.TemporaryDirectory(prefix="voicelatch-pg-", dir=_MEMORY if in_memory else None) as folder:
        server = Postgres(programs, Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()
