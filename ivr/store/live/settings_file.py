"""Changing the settings file from the console."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import tomlkit

from ivr.config_file import fold
from ivr.settings import SETTINGS_FILE
from ivr.store.files import private_file
from ivr.store.rules import settings_document


def set_tables(folder: Path, tables: dict[str, dict[str, Any]]) -> Callable[[], None]:
    """Sets these keys in the file, and keeps all else with its comments. Returns what puts the file back."""

    def write(text: str) -> None:
        with private_file(folder / SETTINGS_FILE) as draft:
            draft.write_text(text, encoding="utf-8")

    document = settings_document(folder)
    before = tomlkit.dumps(document)
    for name, values in tables.items():
        table = document.setdefault(next((key for key in document if fold(key) == name), name), tomlkit.table())
        for key, value in values.items():
            table[next((own for own in table if fold(own) == key), key)] = value
    write(tomlkit.dumps(document))
    return lambda: write(before)
