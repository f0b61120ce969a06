"""`voicelatch world`: training the models that scores are measured against."""

from pathlib import Path
from typing import Annotated

import typer

from ivr.cli.progress import shown_progress
from ivr.errors import InputError

app = typer.Typer(no_args_is_help=True, help="Train worlds, and fit one to this site.")

Corpora = Annotated[list[Path], typer.Argument(metavar="CORPUS.csv...", help="Manifests of recorded speech.")]


def _named_values(options: list[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for option in options:
        name, equals, value = (part.strip() for part in option.lower().partition("="))
        if not equals or name in values:
            raise InputError(f"--option {option}: give each option once, as NAME=VALUE")
        values[name] = value
    return values


@app.command()
def train(
    corpora: Corpora,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the world.")],
    words: Annotated[str | None, typer.Option(help='The vocabulary, as "a b c". Default: the corpus\'s words.')] = None,
    system: Annotated[str, typer.Option(help="The scoring system: fused, dtw, hmm or nodes.")] = "fused",
    option: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="One of the system's options. May be repeated.")
    ] = None,
    universal: Annotated[bool, typer.Option("--universal", help="One state for all speech; no texts needed.")] = False,
) -> None:
    """Train a world for any vocabulary."""
    from threadpoolctl import threadpool_limits

    from ivr.training.hmm.worlds import train_universal
    from ivr.training.manifest import read_manifest, split_words
    from ivr.training.trainers import TRAINERS

    if system not in TRAINERS:
        raise InputError(f"there is no scoring system {system!r}: choose from {', '.join(TRAINERS)}")
    trainer = TRAINERS[system](_named_values(option or []))
    if universal and (words or system != "fused"):
        raise InputError("a universal world has no words, and is for the system 'fused'")
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; a world is a folder")
    clips = [clip for corpus in corpora for clip in read_manifest(corpus, require_speaker=True)]
    with shown_progress() as progress, threadpool_limits(1):
        world = train_universal(clips, progress) if universal else trainer(clips, split_words(words or ""), progress)
    world.save(out)
    typer.echo(f"Wrote a {system} world to {out}" + (f", for: {' '.join(world.words.names)}" if world.words else ""))
