"""Making, changing and removing the access points that the database holds."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from ivr.config_file import fold, validated
from ivr.errors import InputError
from ivr.hours import Hours
from ivr.settings import SETTINGS_FILE, AccessPoint, Settings
from ivr.store.folder import Store
from ivr.store.queries.audit import note

SECRET_KEYS = ("door.dtmf",)


class AccessPoints:
    def __init__(self, store: Store, require: Callable[[Settings], None] = lambda _: None) -> None:
        """`require` raises unless calls could be served under such settings."""
        self._in_force, self._require = store.in_force, require

    def save(self, name: str, table: Mapping[str, Any], *, replacing: str | None = None, actor: str) -> str:
        """Returns its name as it is kept. A change gives `replacing`, the `version` that it was made from."""
        points = validated(Settings, {"access_points": {name: dict(table)}}, hidden=2).access_points
        name, point = next(iter(points.items()))
        self._require_own(name)
        self._require(self._in_force.combined(self._in_force.stored | points))  # may load models, so outside the lock
        with self._in_force.changing() as (session, tables):
            before = AccessPoint.model_validate(tables[name]) if name in tables else None
            if before == point:  # a form that was sent twice
                return name
            if before and replacing is None:
                raise InputError(f'There is an access point "{name}" already.')
            if replacing is not None and (before is None or version(before) != replacing):
                raise InputError(f'Somebody else has changed "{name}" since this page was opened. Open it again.')
            tables[name] = as_written(point)
            detail = "; ".join(_changes(before or AccessPoint(), point))
            note(session, actor, f"{'change' if before else 'add'} access point", None, f"{name}: {detail}".strip(": "))
        return name

    def remove(self, name: str, *, actor: str) -> None:
        self._require_own(name := fold(name))
        with self._in_force.changing() as (session, tables):
            if name not in tables:
                raise InputError(f'There is no access point "{name}".')
            had = "; ".join(_changes(AccessPoint(), AccessPoint.model_validate(tables.pop(name))))
            if not (tables or self._in_force.of_file):
                raise InputError("A site needs at least one access point. Add another first.")
            note(session, actor, "remove access point", None, f"{name}: {had}".strip(": "))

    def _require_own(self, name: str) -> None:
        if name in self._in_force.of_file:
            raise InputError(f'"{name}" is set in {SETTINGS_FILE}, and can be changed only there.')


def as_written(section: BaseModel) -> dict[str, Any]:
    """The values that differ from the defaults, as a settings file would have them."""
    values = {key: getattr(section, key) for key in type(section).model_fields}
    return {
        key: written(key, value) for key, value in values.items() if value != type(section).model_fields[key].default
    }


def written(key: str, value: Any) -> Any:
    match value:
        case BaseModel():
            return as_written(value)
        case tuple():
            return [written(key, each) for each in value]
        case Hours():
            return value.text
        case float() if key == "false_acceptance":
            return f"{100 * value:.10g}%"
    return value


def flat(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """By dotted key."""
    values: dict[str, Any] = {}
    for key, value in table.items():
        values |= flat(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return values


def version(point: AccessPoint) -> str:
    return hashlib.sha256(json.dumps(as_written(point), sort_keys=True).encode()).hexdigest()[:16]


def _changes(before: AccessPoint, after: AccessPoint) -> Iterator[str]:
    old, new = flat(as_written(before)), flat(as_written(after))
    for key in (key for key in old | new if old.get(key) != new.get(key)):
        was, now = (json.dumps(each[key], ensure_ascii=False) if key in each else "the default" for each in (old, new))
        yield f"{key} changed" if key in SECRET_KEYS else f"{key} = {now}" + (f", was {was}" if key in old else "")
