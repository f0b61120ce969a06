"""The table of commands. Their modules import the heavy libraries only when a command runs, so help is quick."""

import gc
import sys
from typing import Annotated

import typer

from ivr.cli import (
    accounts,
    demo,
    evaluate,
    log,
    models,
    pbx,
    prompts,
    serve,
    site_world,
    storage,
    world,
)
from ivr.cli.people import directory, importing, invitations, user
from ivr.errors import InputError

_OBJECTS_A_COLLECTION = 50_000
"""Loading the libraries makes many objects and no garbage, and the usual 700 would search them again and again."""

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(serve.run)
app.command()(serve.serve)
app.command()(demo.demo)
app.command()(pbx.setup)
app.command()(pbx.reload)
app.command()(pbx.doctor)
user.app.command()(pbx.call)
user.app.command("import")(importing.import_users)
user.app.command("imports")(importing.list_imports)
user.app.command("undo-import")(importing.undo_import)
app.add_typer(user.app, name="user")
app.command()(invitations.invite)
app.command()(invitations.invitations)
app.add_typer(directory.app, name="directory")
app.add_typer(accounts.account, name="account")
app.add_typer(accounts.token, name="token")
app.command()(log.log)
app.command()(log.audit)
app.command()(storage.backup)
app.command()(storage.restore)
app.add_typer(storage.key, name="key")
app.add_typer(storage.database, name="database")
app.add_typer(storage.corpus, name="corpus")
app.add_typer(prompts.app, name="prompts")
app.command()(evaluate.evaluate)
world.app.command()(site_world.adapt)
world.app.command()(site_world.undo)
app.add_typer(world.app, name="world")
app.command()(models.calibrate)
app.add_typer(models.network, name="network")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"voicelatch {version('voicelatch')}")
        raise typer.Exit


@app.callback()
def voicelatch(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Voice verification for Asterisk."""


def main() -> None:
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    try:
        app(prog_name="voicelatch")
    except InputError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
    finally:
        gc.freeze()  # or leaving would search all the libraries' objects for garbage
