"""Looking after the stored data: backups, the key, the database and the site's corpus."""

from pathlib import Path
from typing import Annotated

import typer

from ivr.cli.options import DEFAULT_DATA, Data
from ivr.cli.output import actor, open_records
from ivr.errors import InputError

key = typer.Typer(no_args_is_help=True, help="Change the encryption key.")
database = typer.Typer(no_args_is_help=True, help="Move or compact the database.")
corpus = typer.Typer(no_args_is_help=True, help="Export the site's recordings.")


def backup(file: Annotated[Path, typer.Argument(help="A new ZIP file.")], data: Data = DEFAULT_DATA) -> None:
    """Save the database, settings and the site's own files, but not the key. Calls go on."""
    from ivr.store.maintenance.backup import back_up

    with open_records(data) as site:
        keys = back_up(site.store, file)
        site.audit.note(actor(), "back up")
    typer.echo(f"Wrote {file}. The key is not in it, and it cannot be restored without the key.")
    typer.echo(f"Keep a copy of {site.vault.key_file} somewhere apart from your backups.")
    if len(keys) > 1:
        typer.echo(f"A key rotation is half done, so this backup needs each of the keys {' and '.join(keys)}.")


def restore(
    file: Annotated[Path, typer.Argument(help="Made by `voicelatch backup`.")],
    key_files: Annotated[
        list[Path], typer.Option("--key", metavar="FILE", help="The key file of that time. Repeat it for several.")
    ],
    record: Annotated[
        Path | None,
        typer.Option(
            "--erasures",
            metavar="FILE",
            help="The site's latest voicelatch.erasures, unless it is in the data folder or beside the key.",
        ),
    ] = None,
    undo_erasures: Annotated[
        bool, typer.Option("--undo-erasures", help="Bring back even those who were erased since the backup.")
    ] = False,
    keep_settings: Annotated[
        bool, typer.Option("--keep-settings", help="Keep the folder's settings, even if they lack the backup's rules.")
    ] = False,
    data: Data = DEFAULT_DATA,
) -> None:
    """Bring back a backup, into a data folder that has no site."""
    from ivr.store.maintenance import restore

    if record and undo_erasures:
        raise InputError("Give --erasures or --undo-erasures, not both.")
    done = restore.restore(
        file,
        key_files[0],
        data,
        more_keys=key_files[1:],
        record=record,
        keep_settings=keep_settings,
        undo_erasures=undo_erasures,
    )
    with open_records(data) as site:
        site.audit.note(actor(), "restore")
        typer.echo(f"Restored {site.people.count()} users to {site.database}.")
        for problem in site.storage_problems():
            typer.echo(problem)
    if done.damaged:
        typer.echo(
            f"{done.damaged} encrypted values were damaged before the backup. Their users may have to enrol anew."
        )
    if done.completed_settings:
        typer.echo(
            "The settings named no access point, so the backup's rules were added; not its [pbx], [ami] or [web]."
        )
    for path in done.set_aside:
        typer.echo(f"{path} belongs to the database that was here before. Delete it along with that.")
    if done.knows_erasures:
        typer.echo(f"Erased again, by the record of erasures: {site.erased_again} users.")
    elif not undo_erasures:
        typer.echo(
            f"No record of erasures was found. If anybody was erased since the backup, copy voicelatch.erasures from "
            f"the old data folder to {data}."
        )
    typer.echo("Suspensions, revoked tokens and other changes since the backup are undone: make them again.")


@key.command("add")
def add_key(data: Data = DEFAULT_DATA) -> None:
    """Add the next key to the key file, so that other nodes can have it before a rotation."""
    from ivr.store.maintenance import rotation

    with open_records(data) as site:
        added = rotation.add_key(site.database, site.vault)
    typer.echo(
        f"{site.vault.key_file} now also holds key {added}. Copy it to every node, then run `voicelatch key rotate`."
    )


@key.command()
def rotate(data: Data = DEFAULT_DATA) -> None:
    """Encrypt everything anew under a new key. Calls go on. With several machines, see `key add` first."""
    from ivr.store.maintenance.rotation import rotate_key

    with open_records(data) as site:
        count, retired = rotate_key(site.database, site.vault)
        site.audit.note(actor(), "rotate key")
    typer.echo(f"Encrypted {count} values under the new key in {site.vault.key_file}. Save a copy of it now.")
    for path in retired:
        typer.echo(f"Earlier backups need {path}. Take it off this machine, and destroy it along with them.")


@database.command()
def move(
    url: Annotated[str, typer.Argument(help="An empty database: postgresql://USER:PASSWORD@HOST/NAME")],
    data: Data = DEFAULT_DATA,
) -> None:
    """Move a site from SQLite to PostgreSQL, and point its settings there. Stop the service first."""
    from ivr.store.maintenance.transfer import move_to_postgres

    rows, old = move_to_postgres(data, url)
    with open_records(data) as site:
        site.audit.note(actor(), "move database")
    typer.echo(f"Copied {rows} rows to {site.database}, which the settings now name.")
    typer.echo(f"Delete {old} once you are content: erasing a user does not reach it.")


@database.command()
def compact(data: Data = DEFAULT_DATA) -> None:
    """Rewrite the SQLite file without its free space. Calls wait meanwhile."""
    from ivr.store.erasures import UNFINISHED, owe_scrub

    with open_records(data) as site:
        if not site.database.scrub(rewrite=True):
            with site.database.writing() as session:
                owe_scrub(session)
            raise InputError(UNFINISHED)
    file = site.database.file
    typer.echo(
        f"{file} is now {file.stat().st_size / 1e6:.1f} MB."
        if file
        else "PostgreSQL does this itself, or by VACUUM FULL."
    )


@corpus.command()
def export(
    folder: Annotated[Path, typer.Argument(help="A new folder.")],
    vocabulary: Annotated[str | None, typer.Option(help="Only this one.")] = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Write the references and any kept answers as a manifest, for `world train` and `evaluate`."""
    from ivr.training.manifest import Clip, write_manifest

    with open_records(data) as site:
        recordings = site.recordings.corpus(
            site.vocabulary(vocabulary).name if vocabulary else None, folder, actor=actor()
        )
        clips = (
            Clip(each.samples, each.number, tuple(each.words.split()), session=f"call-{each.call}")
            for each in recordings
        )
        count = write_manifest(folder / "corpus.csv", clips)
    typer.echo(
        f"Wrote {count} recordings to {folder / 'corpus.csv'}. They are not encrypted, and no erasure reaches them."
    )
