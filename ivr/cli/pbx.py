"""The commands that concern an existing PBX: `setup`, `reload`, `doctor` and `user call`."""

from contextlib import closing
from typing import Annotated

import typer

from ivr.cli.options import DEFAULT_DATA, Data
from ivr.cli.output import WHO, actor
from ivr.errors import InputError


def setup(
    data: Data = DEFAULT_DATA,
    asterisk: Annotated[
        str | None, typer.Option(metavar="VERSION", help="The PBX's version, as `asterisk -V` prints it.")
    ] = None,
    pbx: Annotated[str | None, typer.Option(metavar="ADDRESS", help="The PBX's IP address.")] = None,
    here: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="This machine's IP address, if not the one on the way there.")
    ] = None,
    freepbx: Annotated[bool | None, typer.Option("--freepbx/--plain", help="Whether the PBX is a FreePBX.")] = None,
    context: Annotated[
        str | None, typer.Option(metavar="NAME", help="The dialplan context of the PBX's telephones.")
    ] = None,
    dialplan: Annotated[bool, typer.Option("--dialplan", help="Print only the file voicelatch.conf.")] = False,
) -> None:
    """Print all that an existing Asterisk or FreePBX needs. Nothing is changed.

    What is not given comes from the settings, or else is Asterisk 22.4 on this machine, with from-internal.
    """
    from ivr.pbx.connection import Connection
    from ivr.pbx.setup import dialplan_file, instructions
    from ivr.settings import load_settings

    settings = load_settings(data)
    if (data / settings.storage.key_file).exists():  # a site, whose database may hold access points
        from ivr.store.folder import Store

        with closing((store := Store.open(data)).database):
            settings = store.settings
    connection = Connection.plan(
        settings, data, asterisk=asterisk, pbx=pbx, here=here, freepbx=freepbx, context=context
    )
    typer.echo(dialplan_file(connection) if dialplan else instructions(connection, data))


def reload(data: Data = DEFAULT_DATA) -> None:
    """Have every running node read its settings file again. No call is dropped, and a mistake changes nothing."""
    from ivr.access.records import Records
    from ivr.node.roll_call import reload_all

    try:
        site = Records.open(data)
    except InputError as error:
        raise InputError(f"{error}\nNothing was reloaded.") from error
    with site:
        for node in reload_all(site, actor=actor()):
            typer.echo(f"Reloaded {node}.")


def doctor(data: Data = DEFAULT_DATA) -> None:
    """Check the site and the PBX, with a test call to each access point, and say how to mend what is wrong."""
    import asyncio

    from ivr.node.doctor.examination import examine
    from ivr.node.doctor.findings import Severity
    from ivr.pbx.private_ami import private_ami

    colours = {Severity.WELL: "green", Severity.NOTE: "yellow", Severity.ILL: "red"}
    findings = asyncio.run(examine(data, private_ami(data)))
    for finding in findings:
        typer.echo(
            f"{typer.style(f'{finding.health:4}', colours[finding.health])}  {finding.subject:12} {finding.text}"
        )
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
