"""What the administrative commands share: opening a site, naming who acts, and printing."""

import os
import pwd
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from ivr.access.records import Records

WHO = "A name, user number or external ID. To say which, put name:, number: or external-id: before it."


def open_records(data: Path, *, create: bool = False) -> Records:
    from ivr.access.records import Records

    return Records.open(data, create=create)


def actor() -> str:
    """For the audit log: the person behind `sudo`, rather than the service's account."""
    account = str(os.getuid())
    with suppress(KeyError):
        account = pwd.getpwuid(os.getuid()).pw_name
    return f"cli:{os.environ.get('SUDO_USER') or account}"


def print_json(value: Any) -> None:
    from ivr.text import as_json

    typer.echo(as_json(value))


def print_records(records: Iterable[Any]) -> None:
    print_json([asdict(record) for record in records])


def print_table(rows: Sequence[Sequence[object]], *, err: bool = False) -> None:
    """Plain columns, never wrapped or cut, so that grep and awk work on them."""
    cells = [["" if value is None else str(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    typer.echo("\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells), err=err)


def local_time(moment: datetime | None, site: Records) -> str | None:
    return moment.astimezone(site.settings.timezone).strftime("%Y-%m-%d %H:%M:%S") if moment else None
