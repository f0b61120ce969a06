"""`voicelatch directory`."""

import typer

from ivr.cli.options import DEFAULT_DATA, Data
from ivr.cli.output import actor, open_records
from ivr.cli.people.importing import DryRun, Yes, confirmed, print_plan
from ivr.errors import InputError

app = typer.Typer(no_args_is_help=True, help="Follow an LDAP directory or Active Directory.")


@app.command()
def sync(dry_run: DryRun = False, yes: Yes = False, data: Data = DEFAULT_DATA) -> None:
    """Add joiners, take over changes and suspend leavers now. The service also does so on a schedule."""
    from ivr.access.staff.imports import MassChange
    from ivr.access.staff.sync import Sync

    with open_records(data, create=True) as site:
        directory = Sync(site.store)
        if dry_run:
            plan = directory.preview()
            print_plan(plan, whole=True)
            return typer.echo(plan.summary(done=False))
        try:
            print_plan(plan := directory.run(actor=actor()), whole=False)
        except MassChange as error:
            print_plan(error.plan, whole=False)
            if not (seen := confirmed(error.plan, yes)):
                raise InputError(f"{error} If that is right, give --yes.") from None
            plan = directory.run(seen=seen, actor=actor())
    return typer.echo(plan.summary(done=True))
