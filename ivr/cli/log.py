"""`voicelatch log` and `voicelatch audit`: who called, and what administrators did."""

from datetime import datetime
from typing import Annotated

import typer

from ivr.cli.options import DEFAULT_DATA, Data, Json
from ivr.cli.output import WHO, local_time, open_records, print_records, print_table
from ivr.errors import InputError

User = Annotated[str | None, typer.Option(help=WHO)]
Limit = Annotated[int, typer.Option("--limit", "-n", min=1, max=1_000_000, help="How many of the newest.")]


def log(
    user: User = None,
    result: Annotated[str | None, typer.Option(help="Such as accepted or rejected.")] = None,
    access_point: str | None = None,
    since: Annotated[
        datetime | None, typer.Option(metavar="DATE", help="As 2030-01-31 or 2030-01-31T08:00:00.")
    ] = None,
    limit: Limit = 50,
    data: Data = DEFAULT_DATA,
    as_json: Json = False,
) -> None:
    """Show the latest calls, oldest first."""
    from ivr.outcomes import Result

    if result and result.lower() not in tuple(Result):
        raise InputError(f'There is no result "{result}". There are: {", ".join(Result)}.')
    with open_records(data) as site:
        entries = site.log.search(
            user_id=site.people.find(user).id if user else None,
            result=Result(result.lower()) if result else None,
            access_point=access_point.lower() if access_point else None,
            since=since.replace(tzinfo=site.settings.timezone).astimezone() if since else None,
            limit=limit,
        )[::-1]
        if as_json:
            return print_records(entries)
        rows = [
            (
                local_time(entry.started_at, site),
                entry.kind,
                entry.access_point,
                entry.caller_id,
                entry.user and f"{entry.user.name} ({entry.user.number})",
                "unfinished" if entry.seconds is None else f"{entry.result}{' (pilot)' * entry.pilot}",
                None if entry.seconds is None else entry.reason,
                len(entry.answers),
                None if entry.seconds is None else f"{entry.seconds:.1f}",
            )
            for entry in entries
        ]
    header = ("TIME", "KIND", "ACCESS POINT", "CALLER", "CLAIMED", "RESULT", "REASON", "ANSWERS", "SECONDS")
    return print_table([header, *rows]) if rows else typer.echo("No calls.")


def audit(user: User = None, limit: Limit = 50, data: Data = DEFAULT_DATA, as_json: Json = False) -> None:
    """Show what administrators did, oldest first."""
    with open_records(data) as site:
        actions = site.audit.search(user_id=site.people.find(user).id if user else None, limit=limit)[::-1]
        if as_json:
            return print_records(actions)
        rows = [
            (
                local_time(each.at, site),
                each.actor,
                each.action,
                each.user and f"{each.user.name} ({each.user.number})",
                each.detail,
            )
            for each in actions
        ]
    return print_table([("TIME", "BY", "ACTION", "USER", "DETAIL"), *rows]) if rows else typer.echo("No actions.")
