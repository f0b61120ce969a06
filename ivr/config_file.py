"""Reading a TOML file into a validated model, with messages that name the key at fault."""

import difflib
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from ivr.errors import InputError

MAX_BYTES = 1_000_000


class Section(BaseModel):
    """A table of a TOML file. Keys and choices may be in any letter case; an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        table = folded(table)
        for key, value in table.items():
            if key not in cls.model_fields:
                alike = difflib.get_close_matches(key, cls.model_fields, n=1)
                hint = f"did you mean {alike[0]}?" if alike else f"the keys here are {', '.join(cls.model_fields)}"
                raise KeyMistake(key, f"no such key; {hint}")
            if isinstance(value, bool) and cls.model_fields[key].annotation in (int, float, int | None):
                raise KeyMistake(key, "a number is needed, not true or false")
        return table


class KeyMistake(ValueError):
    """Raised by the validator of a whole table, to blame one of its keys."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def fold(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def folded(table: Any) -> Any:
    """The same table with its keys in lower case."""
    if not isinstance(table, dict):
        return table
    result = {}
    for key, value in table.items():
        if fold(key) in result:
            raise KeyMistake(key, "is given twice")
        result[fold(key)] = value
    return result


def read_config[Model: Section](path: Path, model: type[Model], **implied: object) -> Model:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES:,} bytes, which is too much for settings.")
        return model.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")) | implied)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    except ValidationError as error:
        raise InputError("\n".join(f"{path}: {mistake}" for mistake in _mistakes(error))) from None


def validated[Model: Section](model: type[Model], table: dict[str, Any], *, hidden: int = 0) -> Model:
    """For values that come from elsewhere than a file. A mistake leaves out the first `hidden` parts of its key."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        raise InputError("\n".join(_mistakes(error, hidden))) from None


def _mistakes(error: ValidationError, hidden: int = 0) -> Iterator[str]:
    for detail in error.errors():
        keys = [key for key in detail["loc"] if isinstance(key, str) and key != "[key]"]
        cause = detail.get("ctx", {}).get("error")
        if isinstance(cause, KeyMistake):
            keys.append(cause.key)
        yield f"{'.'.join(keys[hidden:])}: {cause or detail['msg']}".removeprefix(": ")
