"""`voicelatch user import`."""

from pathlib import Path
from typing import Annotated

import typer

from ivr.cli.options import DEFAULT_DATA, Data, Json
from ivr.cli.output import actor, open_records, print_json
from ivr.errors import InputError


def import_users(
    file: Annotated[Path, typer.Argument(help="With a column name, and any of external_id, phone and groups.")],
    data: Data = DEFAULT_DATA,
    as_json: Json = False,
) -> None:
    """Add users from a CSV file: all the new ones, or none if a row has a mistake."""
    from ivr.access.importing import import_people
    from ivr.tables import MAX_BYTES

    try:
        with file.open("rb") as opened:
            table = opened.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}") from error
    with open_records(data, create=True) as site:
        imported = import_people(site, table, str(file), actor=actor())
    if as_json:
        return print_json(
            [{"number": new.number, "name": new.name, "external_id": new.external_id} for new in imported.added]
        )
    return typer.echo(imported)
