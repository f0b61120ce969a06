"""`voicelatch calibrate` and `voicelatch network`: the parts of scoring that all worlds share."""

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
        str | None, typer.Option(metavar="MODEL", help="Only say whether this model would be used on each enrolment.")
    ] = None,
    world: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="A world to use where it has the words. May be repeated.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The bundle.json to write.")] = None,
) -> None:
    """Fit the fusion and calibration of the built-in models. A published model calibrates itself."""
    from threadpoolctl import threadpool_limits

    from ivr.scoring.bundle import begin_refitting
    from ivr.scoring.hmm.world import WORLDS, World
    from ivr.scoring.systems import fused
    from ivr.training.calibrating import fit, gather_set
    from ivr.training.manifest import read_manifest

    if len(manifests) % 2:
        raise InputError("give the manifests in pairs: an enrolment, then its tests")
    if published_model:
        return _try_published(published_model, manifests[::2])
    if out is None:
        raise InputError("name a file for the result with --out")
    numbers = begin_refitting()
    worlds = [World.load(folder) for folder in (*(world or ()), WORLDS / "english", WORLDS / "german")]
    pairs = [
        (read_manifest(enrol, require_speaker=True), read_manifest(test, require_speaker=True))
        for enrol, test in zip(manifests[::2], manifests[1::2], strict=True)
    ]
    with shown_progress() as progress, threadpool_limits(1):
        trials = []
        for number, (enrolment, tests) in enumerate(pairs):
            progress("Scoring the sets", number, len(pairs))
            trials += gather_set(enrolment, tests, worlds, fused)
        progress("Scoring the sets", len(pairs), len(pairs))
        weights = fit(trials, fused(worlds[-1]).calibration).table()
    numbers.model_copy(update={"calibration": weights}).save(out)
    typer.echo(f"Wrote the calibration to {out}")
    return None


def _try_published(name: str, enrolments: list[Path]) -> None:
    from ivr.scoring.engine import Engine
    from ivr.scoring.speaker.published import PublishedModel
    from ivr.training.evaluation import enrol_all, self_calibrated, with_published
    from ivr.training.manifest import read_manifest

    engine, model = Engine.load(), PublishedModel.named(name)
    for path in enrolments:
        enrolled = with_published(model, enrol_all(engine, read_manifest(path, require_speaker=True)))
        typer.echo(f"On {path} the published model {self_calibrated(engine, model, enrolled)[1]}.")
    typer.echo("Nothing was written: a site calibrates the model from its own enrolments.")


@network.command()
def background(
    corpora: Corpora, out: Annotated[Path, typer.Option(metavar="FILE", dir_okay=False, help="The file to write.")]
) -> None:
    """Make the background population that scores are normalised against."""
    import numpy as np

    from ivr.scoring.bundle import begin_refitting
    from ivr.scoring.engine import Engine
    from ivr.training import background
    from ivr.training.manifest import read_manifest

    if not out.parent.is_dir():
        raise InputError(f"cannot write {out}: its folder does not exist")
    begin_refitting()
    clips = [clip for corpus in corpora for clip in read_manifest(corpus, require_speaker=True)]
    with shown_progress() as progress:
        np.save(out, background.background(Engine.load(), clips, progress).astype(np.float16))
    typer.echo(f"Wrote the background population to {out}. The calibration must be made again to match it.")


@network.command()
def train(
    corpora: Corpora,
    out: Annotated[Path, typer.Option(metavar="FILE", dir_okay=False, help="The ONNX file to write.")],
    noises: Folder = None,
    rooms: Folder = None,
    steps: Annotated[int, typer.Option(min=1, help="Of about 100 crops each.")] = 12_000,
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
