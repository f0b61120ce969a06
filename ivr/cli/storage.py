"""Looking after the stored data: backups, the key, the database and the site's corpus."""

from pathlib import Path
from typing import Annotated

import typer

from ivr.cli.options import DEFAULT_DATA, Data
from ivr.cli.output import actor, open_records

key = typer.Typer(no_args_is_help=True, help="Change the encryption key.")
database = typer.Typer(no_args_is_help=True, help="Move or compact the database.")
corpus = typer.Typer(no_args_is_help=True, help="Export the site's recordings.")


def backup(file: Annotated[Path, typer.Argument(help="A new ZIP file.")], data: Data = DEFAULT_DATA) -> None:
    """Save the database, settings and the site's own files, but not the key. Calls go on."""
    from ivr.store.backup import back_up

    with open_records(data) as site:
        back_up(site.store, file)
        site.audit.note(actor(), "back up")
    typer.echo(f"Wrote {file}. The key is not in it, and it cannot be restored without the key.")
    typer.echo(f"Keep a copy of {site.vault.key_file} somewhere apart from your backups.")


def restore(
    file: Annotated[Path, typer.Argument(help="Made by `voicelatch backup`.")],
    key_file: Annotated[Path, typer.Option("--key", metavar="FILE", help="The key file of that time.")],
    data: Data = DEFAULT_DATA,
) -> None:
    """Bring back a backup, into a data folder that has no site."""
    from ivr.store import backup

    backup.restore(file, key_file, data)
    with open_records(data) as site:
        site.audit.note(actor(), "restore")
        typer.echo(f"Restored {site.people.count()} users to {site.database}.")
    typer.echo("Anybody erased or suspended since the backup was made is back as they were: do that again.")


@key.command("add")
def add_key(data: Data = DEFAULT_DATA) -> None:
    """Add the next key to the key file, so that other nodes can have it before a rotation."""
    from ivr.store import rotation

    with open_records(data) as site:
        added = rotation.add_key(site.vault)
    typer.echo(
        f"{site.vault.key_file} now also holds key {added}. Copy it to every node, then run `voicelatch key rotate`."
    )


@key.command()
def rotate(data: Data = DEFAULT_DATA) -> None:
    """Encrypt everything anew under a new key. Calls go on. With several machines, see `key add` first."""
    from ivr.store.rotation import rotate_key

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
    from ivr.store.transfer import move_to_postgres

    rows, old = move_to_postgres(data, url)
    with open_records(data) as site:
        site.audit.note(actor(), "move database")
    typer.echo(f"Copied {rows} rows to {site.database}, which the settings now name.")
    typer.echo(f"Delete {old} once you are content: erasing a user does not reach it.")


@database.command()
def compact(data: Data = DEFAULT_DATA) -> None:
    """Rewrite the SQLite file without its free space. Calls wait meanwhile."""
    with open_records(data) as site:
        site.database.scrub(rewrite=True)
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
