"""`voicelatch invite` and `voicelatch invitations`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ivr.cli.options import DEFAULT_DATA, Data, Json
from ivr.cli.output import WHO, actor, local_time, open_records, print_records, print_table
from ivr.errors import InputError

if TYPE_CHECKING:
    from ivr.access.records import Records


def invite(
    users: Annotated[list[str] | None, typer.Argument(metavar="[USER]...", help=WHO)] = None,
    everybody: Annotated[bool, typer.Option("--all", help="Everybody who has not enrolled and has no code.")] = False,
    group: Annotated[str | None, typer.Option(help="As --all, within one group.")] = None,
    slips: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a page to print (HTML), not mail.")] = None,
    table: Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Write a table, not mail.")] = None,
    dial: Annotated[str, typer.Option(help="What people dial to enrol. Default: invitations.dial.")] = "",
    data: Data = DEFAULT_DATA,
) -> None:
    """Invite people to enrol, by e-mail unless a file is named. Nobody who has declined is invited."""
    from ivr.access.invitations.inviting import Invitations, Way
    from ivr.access.invitations.slips import slips_page
    from ivr.store.files import private_file

    if bool(users) == bool(everybody or group) or (slips and table):
        raise InputError("Name some users, or give --all or --group. Give at most one of --slips and --csv.")
    with open_records(data) as site:
        invitations, among = Invitations(site), f"group:{group}" if group else ""
        numbers = {site.people.find(who).number for who in users} if users else None
        if not (file := slips or table):
            typer.echo(invitations.invite(Way.MAIL, numbers, among=among, dial=dial, actor=actor()))
            return _send(site)
        # The file is opened first, so that no codes are issued which cannot be written down.
        if file.exists():
            raise InputError(f"{file} exists already. Name a new file.")
        with private_file(file, replace=False) as draft:
            batch = invitations.invite(Way.SLIPS if slips else Way.CSV, numbers, among=among, dial=dial, actor=actor())
            invitees = invitations.invitees(batch.id, actor=actor())
            text = slips_page(invitations.letters(), invitees) if slips else invitations.table(invitees)
            draft.write_text(text, encoding="utf-8", newline="")
    return typer.echo(f"{batch} Their codes are in {file}; delete it once they are handed out.")


def invitations(
    text: Annotated[str, typer.Argument(help="Part of a name, number, external ID or address, or group:NAME.")] = "",
    data: Data = DEFAULT_DATA,
    as_json: Json = False,
) -> None:
    """Show who is invited, enrolled, declined or expired."""
    from ivr.access.invitations.inviting import Invitations

    with open_records(data) as site:
        found = Invitations(site).progress(text)
        if as_json:
            return print_records(found)
        rows = [
            (each.number, each.name, each.stage, each.way, local_time(each.code_expires_at, site), each.problem)
            for each in found
        ]
    print_table([("NUMBER", "NAME", "STATE", "BY", "CODE GOOD UNTIL", "PROBLEM"), *rows])
    counts = Counter(each.stage.replace("_", " ") for each in found)
    return typer.echo(", ".join(f"{count:,} {stage}" for stage, count in counts.most_common()))


def _send(site: Records) -> None:
    from ivr.access.invitations.mail import Mailer
    from ivr.text import counted

    sent = Mailer(site).send_due()
    typer.echo("\n".join([f"Sent {counted(sent.count, 'mail')}.", *(f"Not sent to {each}" for each in sent.refused)]))
    if sent.stopped_by:
        raise InputError(f"{sent.stopped_by}\nThe rest stay queued, and the running service will try again.")
