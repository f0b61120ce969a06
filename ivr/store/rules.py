"""The settings that decide who gets in and what is kept. The database has a copy, so that none goes unnoticed."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import BaseModel
from tomlkit import TOMLDocument

from ivr import clock
from ivr.config_file import fold
from ivr.errors import InputError
from ivr.settings import DEFAULT_ACCESS_POINT, SETTINGS_FILE, Settings, load_settings
from ivr.store.database import Database, locked_row
from ivr.store.tables import AuditEntry, Fact

logger = logging.getLogger(__name__)

_FACT = "rules"
_POINTS = "access_points"
_NOT_RULES = ("storage", "pbx", "ami", "web", "door", "directory", "mail")
"""These belong to a machine or hold secrets, and nobody gets in for the lack of them."""

Rules = dict[str, Any]
"""The values that differ from the defaults, as the file has them, by dotted key. Each access point is there as `{}`."""


def settings_document(folder: Path) -> TOMLDocument:
    """The file with its comments. It must have passed `load_settings`."""
    return tomlkit.parse((folder / SETTINGS_FILE).read_text(encoding="utf-8-sig"))


def names_access_points(settings: Settings) -> bool:
    return _POINTS in settings.model_fields_set


def check_rules(database: Database, data: Path, settings: Settings) -> None:
    """Refuses a file that has lost all its access points. A rule that an edit has taken out goes in the audit log."""
    rules = _rules(data, settings)
    with database.reading() as session:
        fact = session.get(Fact, _FACT)
    before: Rules = json.loads(fact.value) if fact else {}
    if fact and rules == before:
        return
    plain = f"{_POINTS}.{DEFAULT_ACCESS_POINT}"
    if not names_access_points(settings) and any(key.startswith(_POINTS) and key != plain for key in before):
        raise InputError(
            f"{data / SETTINGS_FILE} names no access point, so the site's rules would no longer apply. Put the full "
            f"file back. To drop them on purpose, add the line [{plain}], or [{_POINTS}] if the console has "
            f"the site's access points.{_listed(before)}"
        )
    with database.writing() as session:
        fact = locked_row(session, Fact, name=_FACT, value="{}")
        lost, fact.value = ", ".join(_lost(json.loads(fact.value), rules, data)), json.dumps(rules)
        if lost:
            session.add(AuditEntry(at=clock.now(), actor=SETTINGS_FILE, action="remove rules", detail=lost))
            logger.warning("%s no longer sets %s.", data / SETTINGS_FILE, lost)


def last_rules(database: Database) -> str:
    """For a message, as lines that can be pasted into a settings file."""
    with database.reading() as session:
        fact = session.get(Fact, _FACT)
    return _listed(json.loads(fact.value)) if fact else ""


def rules_missing(folder: Path, *, that_are_in: Path) -> list[str]:
    """The keys that one folder's settings set, and another's do not mention."""
    return _lost(_rules(that_are_in, load_settings(that_are_in)), _rules(folder, load_settings(folder)), folder)


def completed(folder: Path, *, by: Path) -> str:
    """One folder's settings, with each table of rules that they lack taken from another's."""
    ours = settings_document(folder)
    present = set(map(fold, ours))
    for key, value in settings_document(by).unwrap().items():
        if fold(key) not in (*present, *_NOT_RULES):
            ours[key] = value
    return tomlkit.dumps(ours)


def _rules(folder: Path, settings: Settings) -> Rules:
    stated = dict(_flat(settings_document(folder).unwrap()))
    points = {f"{_POINTS}.{name}": point for name, point in settings.access_points.items()}
    keys = [*_changed(settings), *(key for name, point in points.items() for key in _changed(point, f"{name}."))]
    return {name: {} for name in points} | {key: stated[key] for key in keys if key in stated}


def _changed(section: BaseModel, prefix: str = "") -> Iterator[str]:
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if name not in (*_NOT_RULES, _POINTS) and value != field.default:
            yield from _changed(value, f"{prefix}{name}.") if isinstance(value, BaseModel) else [prefix + name]


def _flat(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from _flat(value, f"{prefix}{fold(key)}.") if isinstance(value, dict) else [(prefix + fold(key), value)]


def _lost(before: Rules, after: Rules, folder: Path) -> list[str]:
    """A rule that is now set to its default is not lost. Nor are those of an access point that has gone: it refuses."""
    stated = dict(_flat(settings_document(folder).unwrap()))
    return [
        key
        for key, value in before.items()
        if value != {} and key not in stated and (not key.startswith(_POINTS) or key.rpartition(".")[0] in after)
    ]


def _listed(rules: Rules) -> str:
    lines = [
        f"{key} = {json.dumps(value)}"
        for key, value in sorted(rules.items())
        if not any(other.startswith(f"{key}.") for other in rules)
    ]
    return "\n  ".join([" The rules were:", *lines])
