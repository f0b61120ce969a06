"""The commands that concern an existing PBX: `setup`, `doctor` and `user call`."""

from typing import Annotated

import typer

from ivr.cli.options import DEFAULT_DATA, Data
from ivr.cli.output import WHO, actor
from ivr.errors import InputError


def setup(
    data: Data = DEFAULT_DATA,
    asterisk: Annotated[
        str, typer.Option(metavar="VERSION", help="The PBX's version, as `asterisk -V` prints it.")
    ] = "22.4",
    pbx: Annotated[str, typer.Option(metavar="ADDRESS", help="The PBX's IP address.")] = "127.0.0.1",
    here: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="This machine's IP address, if not the one on the way there.")
    ] = None,
) -> None:
    """Print all that an existing Asterisk or FreePBX needs. Nothing is changed."""
    from ivr.pbx.setup import instructions
    from ivr.settings import load_settings

    typer.echo(instructions(load_settings(data), data, asterisk, pbx, here))


def doctor(data: Data = DEFAULT_DATA) -> None:
    """Check the settings, database, models, prompts, ports and PBX, and say how to mend what is wrong."""
    import asyncio

    from ivr.node.doctor import Severity, examine
    from ivr.pbx.private_ami import private_ami

    colours = {Severity.WELL: "green", Severity.NOTE: "yellow", Severity.ILL: "red"}
    findings = asyncio.run(examine(data, private_ami(data)))
    for finding in findings:
        typer.echo(f"{typer.style(f'{finding.health:4}', colours[finding.health])}  {finding.subject:9} {finding.text}")
    raise typer.Exit(any(finding.health is Severity.ILL for finding in findings))


def call(
    user: Annotated[str, typer.Argument(metavar="USER", help=WHO)],
    phone: Annotated[str, typer.Argument(help="The extension or telephone number to ring.")],
    access_point: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose language and vocabulary to use. Default: the first.")
    ] = None,
    top_up: Annotated[
        bool, typer.Option("--top-up", help="Add this handset. Whoever answers must prove to be the user.")
    ] = False,
    data: Data = DEFAULT_DATA,
) -> None:
    """Ring a user, through AMI, and enrol them."""
    import asyncio

    from ivr.access.records import Records
    from ivr.pbx.private_ami import private_ami
    from ivr.pbx.ringing import ring_to_enrol

    with Records.open(data) as service:
        points = service.settings.access_points
        point = (access_point or next(iter(points))).lower()
        if point not in points:
            raise InputError(f'There is no access point "{point}". The settings have: {", ".join(points)}.')
        person, ami = service.people.find(user), service.settings.ami or private_ami(data)
        typer.echo(f"Ringing {phone} for {person.name}.")
        asyncio.run(ring_to_enrol(service, ami, person.number, phone, point, top_up=top_up, actor=actor()))
    typer.echo("Answered. `voicelatch log` shows how the enrolment ends.")
