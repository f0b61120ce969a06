"""`voicelatch prompts`: the sounds that callers hear."""

from typing import Annotated

import typer

from ivr.cli.options import DEFAULT_DATA, Data

app = typer.Typer(no_args_is_help=True, help="Make the sounds that callers hear.")


@app.command()
def build(
    data: Data = DEFAULT_DATA,
    shipped: Annotated[bool, typer.Option("--shipped", help="Rebuild the product's own prompts instead.")] = False,
) -> None:
    """Synthesise the site's own prompts and the words of its own vocabularies."""
    from functools import partial

    from rich.progress import Progress

    from ivr.dialog.synthesis import plan
    from ivr.settings import load_settings

    planned = plan(None) if shipped else plan(data, load_settings(data).organisation)
    jobs = [job for job in planned if job.outdated or job.dropped]
    for job in jobs:
        count = len(job.outdated)
        with Progress(transient=True) as progress:
            job.build(partial(progress.advance, progress.add_task(job.voice, total=count)))
        typer.echo(f"Wrote {count} sounds to {job.folder} in the voice {job.voice}.")
    if not jobs:
        typer.echo(f"Nothing to build: every prompt and word in {data} has its sound.")
    elif not shipped:
        typer.echo("Reload or restart the service to use them.")
