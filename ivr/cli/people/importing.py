"""`voicelatch user import`, and undoing it."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ivr.cli.options import DEFAULT_DATA, Data, Json
from ivr.cli.output import actor, local_time, open_records, print_json, print_records, print_table
from ivr.errors import InputError

if TYPE_CHECKING:
    from ivr.access.staff.headings import Field
    from ivr.access.staff.lists import StaffList
    from ivr.access.staff.plans import Plan

DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be done, and save nothing.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask, however many users it affects.")]

_UNUSED = "unused"
_SHOWN_A_KIND = 20


def import_users(
    file: Annotated[Path, typer.Argument(help="A staff list: CSV or .xlsx, with a row of headings.")],
    complete: Annotated[bool, typer.Option("--complete", help="Suspend the users who are not in the list.")] = False,
    columns: Annotated[
        list[str] | None,
        typer.Option("--column", metavar="HEADING=FIELD", help='Such as "Office=phone" or "Team=unused". Repeatable.'),
    ] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    data: Data = DEFAULT_DATA,
    as_json: Json = False,
) -> None:
    """Add and update users from a staff list: all of it, or nothing if a row has a mistake."""
    from ivr.access.staff.imports import Imports, MassChange
    from ivr.access.staff.lists import read_list
    from ivr.tables import read_bytes

    staff = read_list(read_bytes(file), str(file), dict(map(_choice, columns or ())))
    _print_columns(staff, aside=as_json)
    if staff.questions:
        raise InputError("\n".join([*staff.questions, f"Answer with --column HEADING=FIELD. {_fields()}"]))
    with open_records(data, create=True) as site:
        imports = Imports(site.store)
        plan = imports.preview(staff, complete=complete)
        if problems := [*staff.mistakes, *plan.questions]:
            raise InputError("\n".join(["Nothing was saved.", *(f"{file}, {problem}" for problem in problems)]))
        print_plan(plan, whole=dry_run, aside=as_json)
        if dry_run and as_json:
            return print_json([{"action": each.verb, "name": each.name, **each.after} for each in plan.changes])
        if dry_run:
            return typer.echo(plan.summary(done=False))
        try:
            seen = confirmed(plan, yes, aside=as_json)
            imported = imports.apply(staff, file.name, complete=complete, seen=seen, actor=actor())
        except MassChange as error:
            raise InputError(f"{error} If that is right, give --yes.") from None
    if as_json:
        return print_json(
            [{"number": new.number, "name": new.name, "external_id": new.external_id} for new in imported.added]
        )
    return typer.echo(imported.plan.summary(done=True))


def list_imports(data: Data = DEFAULT_DATA, as_json: Json = False) -> None:
    """List the imports and directory syncs of the last 30 days."""
    from ivr.access.staff.imports import Imports

    with open_records(data) as site:
        found = Imports(site.store).recent(1000)
        if as_json:
            return print_records(found)
        rows = [
            (each.id, local_time(each.at, site), each.actor, each.source, "Undone." if each.undone_at else each.summary)
            for each in found
        ]
        return print_table([("ID", "TIME", "BY", "FROM", "RESULT"), *rows])


def undo_import(
    which: Annotated[
        int | None, typer.Argument(metavar="[ID]", min=1, max=2**31 - 1, help="Default: the latest.")
    ] = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Undo an import. Users who have enrolled or called since then are kept."""
    from ivr.access.staff.imports import Imports

    with open_records(data) as site:
        typer.echo(Imports(site.store).undo(which, actor=actor()))


def print_plan(plan: Plan, *, whole: bool, aside: bool = False) -> None:
    for verb, count in plan.counts.items():
        changes = [change for change in plan.changes if change.verb == verb][: None if whole else _SHOWN_A_KIND]
        print_table([(verb, change.name, change.number, change.details) for change in changes], err=aside)
        if count > len(changes):
            typer.echo(f"{verb}  {count - len(changes):,} more; --dry-run lists them all", err=aside)
    _print_lines([*(f"Left out, {each}" for each in [*plan.left_out, *plan.questions]), *plan.remarks], aside)


def confirmed(plan: Plan, yes: bool, *, aside: bool = False) -> str | None:
    """The plan's digest, if a person has agreed to it."""
    if not yes and plan.changes and typer.get_text_stream("stdin").isatty():
        yes = typer.confirm(f"{plan.summary(done=False)} Go ahead?", abort=True, err=aside)
    return plan.digest if yes else None


def _print_columns(staff: StaffList, *, aside: bool) -> None:
    shown = [column for column, example in zip(staff.columns, staff.examples, strict=True) if column.heading or example]
    used = ", ".join(f'"{column.heading}" as {column.field.label}' for column in shown if column.field)
    unused = ", ".join(f'"{column.heading}"' for column in shown if not column.field)
    _print_lines([used and f"Columns: {used}.", unused and f"Not used: {unused}.", *staff.remarks], aside)


def _print_lines(lines: Iterable[str], aside: bool) -> None:
    for line in filter(None, lines):
        typer.echo(line, err=aside)


def _choice(text: str) -> tuple[str, Field | None]:
    from ivr.access.staff.headings import Field

    heading, _, field = text.rpartition("=")
    field = field.strip().lower().replace("-", "_").replace(" ", "_")
    if not heading or field not in (*Field, _UNUSED):
        raise InputError(f'--column takes HEADING=FIELD, not "{text}". {_fields()}')
    return heading, None if field == _UNUSED else Field(field)


def _fields() -> str:
    from ivr.access.staff.headings import Field

    return f"The fields are {', '.join(Field)} and {_UNUSED}. A column's number can stand for its heading."
