"""What a staff list or a directory says about one person."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from ivr.access.people.details import Changes, columns, user_number
from ivr.errors import InputError


@dataclass(frozen=True)
class Entry:
    place: str
    """Such as "line 3"."""
    values: dict[str, Any]
    """Checked, and named as in a user's row. What the source does not say is absent."""
    active: bool | None = None

    def __getitem__(self, key: str) -> Any:
        return self.values.get(key)


def checked(texts: Mapping[str, str | Sequence[str]]) -> tuple[dict[str, Any], list[str]]:
    """The values that are in order, and what is wrong with each of the others."""
    values: dict[str, Any] = {}
    problems = []
    for key, text in texts.items():
        try:
            values |= {key: user_number(str(text))} if key == "number" else columns(cast(Changes, {key: text}))
        except InputError as error:
            problems.append(str(error))
    return {key: value for key, value in values.items() if value is not None}, problems
