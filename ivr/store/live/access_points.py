"""The settings in force: those of the file, with the access points that the database holds."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy.orm import Session

from ivr.errors import InputError
from ivr.settings import DEFAULT_ACCESS_POINT, SETTINGS_FILE, AccessPoint, Settings
from ivr.store.database import Database
from ivr.store.queries.facts import fact, locked_fact
from ivr.store.rules import names_access_points

_FACT = "access points"

Tables = dict[str, dict[str, Any]]
"""Access points by name, each as the settings file would have it."""


class InForce:
    """One process's view. `follow` brings it up to date, and never changes a `Settings` that was handed out."""

    def __init__(self, database: Database, file: Settings) -> None:
        self._database, self._lock, self._revision = database, threading.Lock(), 0
        self.file = self.settings = file
        self.of_file = file.access_points if names_access_points(file) else {}
        self.stored: dict[str, AccessPoint] = {}
        self.follow()
        if not self.settings.access_points:
            raise InputError(f"{SETTINGS_FILE}: access_points: there is none here, and none in the console.")
        for name in self.of_file:
            if self.stored.get(name, AccessPoint()) != AccessPoint():
                raise InputError(
                    f"{SETTINGS_FILE}: access_points.{name}: the console has an access point of that name, whose rules "
                    "this would hide. Take it out of the file, or first remove it in the console."
                )

    def follow(self) -> None:
        with self._database.reading() as session:
            revision, tables = _parsed(fact(session, _FACT))
        with self._lock:
            if revision > self._revision:  # or a slow reader could bring back what a quicker one has replaced
                self.stored = {name: AccessPoint.model_validate(table) for name, table in tables.items()}
                self.settings, self._revision = self.combined(self.stored), revision

    def combined(self, stored: dict[str, AccessPoint]) -> Settings:
        own = {name: point for name, point in stored.items() if name not in self.of_file}
        first = {name: point for name, point in own.items() if name == DEFAULT_ACCESS_POINT}
        return self.file.model_copy(update={"access_points": (first | self.of_file | own) or self.file.access_points})

    @contextmanager
    def changing(self) -> Iterator[tuple[Session, Tables]]:
        """The database's access points, to be changed in place. Nothing is saved if the block raises."""
        with self._database.writing() as session:
            row = locked_fact(session, _FACT)
            revision, tables = _parsed(row.value)
            if not (tables or self.of_file):
                tables[DEFAULT_ACCESS_POINT] = {}
            yield session, tables
            row.value = json.dumps({"revision": revision + 1, "tables": tables})
        self.follow()

    def settle(self) -> None:
        """For a node that begins to take calls under this file.

        An implied `default` is stored, so that naming another access point in the file does not make it vanish. One
        that the file has taken over is dropped, so that it does not come back without rules when the file's goes.
        """
        self.follow()
        if not (self.stored or self.of_file) or self.stored.keys() & self.of_file.keys():
            with self.changing() as (_, tables):
                for name in self.of_file:
                    if tables.get(name) == {}:
                        del tables[name]


def _parsed(value: str | None) -> tuple[int, Tables]:
    state = json.loads(value or "{}")
    return state.get("revision", 0), state.get("tables", {})
