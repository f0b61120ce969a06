"""`voicelatch calibrate` and `voicelatch network`: the parts of scoring that all worlds share."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ivr.cli.progress import shown_progress
from ivr.cli.world import Corpora
from ivr.errors import InputError

network = typer.Typer(no_args_is_help=True, help="Rebuild the built-in embedding network.")

Folder = Annotated[Path | None, typer.Option(metavar="DIR", exists=True, file_okay=False, help="Recordings to add.")]


def calibrate(
    manifests: Annotated[list[Path], typer.Argument(metavar="ENROL.csv TEST.csv...", help="One or more pairs.")],
    published_model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="An ONNX file, or its Hugging Face repository.")
    ] = None,
    world: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="A world to use where it has the words. May be repeated.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: beside the published model.")] = None,
) -> None:
    """Fit the fusion and calibration, for a published model or for the built-in ones alone."""
    from threadpoolctl import threadpool_limits

    from ivr import shipped
    from ivr.scoring.bundle import Bundle
    from ivr.scoring.hmm.world import WORLDS, World
    from ivr.scoring.speaker.published import PublishedModel
    from ivr.scoring.systems import fused
    from ivr.training.calibrating import fit, gather_set
    from ivr.training.manifest import read_manifest

    if len(manifests) % 2:
        raise InputError("give the manifests in pairs: an enrolment, then its tests")
    published = PublishedModel(published_model) if published_model else None
    if (out := out or (published.calibration_path if published else None)) is None:
        raise InputError("name a model with --published-model, or a file for the result with --out")
    worlds = [World.load(folder) for folder in (*(world or ()), WORLDS / "english", WORLDS / "german")]
    pairs = [
        (read_manifest(enrol, require_speaker=True), read_manifest(test, require_speaker=True))
        for enrol, test in zip(manifests[::2], manifests[1::2], strict=True)
    ]
    numbers = Bundle.unchecked(shipped.MODELS)
    system_of = partial(fused, more=[published] if published else [], numbers=numbers)
    with shown_progress() as progress, threadpool_limits(1):
        trials = []
        for number, (enrolment, tests) in enumerate(pairs):
            progress("Scoring the sets", number, len(pairs))
            trials += gather_set(enrolment, tests, worlds, system_of)
        progress("Scoring the sets", len(pairs), len(pairs))
        weights = fit(trials, system_of(worlds[-1]).calibration).table()
    if published:
        out.write_text(json.dumps({"format": 1, "model": published.stamp, "weights": weights}, indent=1), "utf-8")
    else:
        numbers.model_copy(update={"calibration": weights}).save(out)
    typer.echo(f"Wrote the calibration to {out}")


@network.command()
def train(
    corpora: Corpora,
    out: Annotated[Path, typer.Option(metavar="FILE", dir_okay=False, help="The ONNX file to write.")],
    noises: Folder = None,
    rooms: Folder = None,
    steps: Annotated[int, typer.Option(min=1, help="Of 128 crops each.")] = 18_000,
) -> None:
    """Train the network on speakers' recordings. Needs the `train` extra."""
    from ivr.audio.files import read_audio
    from ivr.audio.simulation import Surroundings
    from ivr.training.manifest import read_manifest

    try:
        from ivr.training.network.build import build_network
    except ModuleNotFoundError as error:
        raise InputError(f'{error.name} is missing; install the "train" extra: pip install ".[train]"') from error
    if not out.parent.is_dir():
        raise InputError(f"cannot write {out}: its folder does not exist")
    clips = [clip for corpus in corpora for clip in read_manifest(corpus, require_speaker=True)]
    if len({clip.speaker for clip in clips if clip.samples.any()}) < 2:
        raise InputError("the network learns from differences between speakers, and the corpus has fewer than two")
    recordings = (
        [read_audio(path) for path in sorted(folder.iterdir())] if folder else [] for folder in (noises, rooms)
    )
    with shown_progress() as progress:
        build_network(clips, Surroundings(*recordings), steps, out, progress)
    typer.echo(f"Wrote the network to {out}. Worlds and the calibration must be made again to match it.")
