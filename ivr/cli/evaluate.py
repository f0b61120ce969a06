"""`voicelatch evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from ivr.cli.progress import shown_progress
from ivr.errors import InputError

WorldOption = Annotated[Path | None, typer.Option(metavar="DIR", help="A trained world. Default: the English one.")]


def evaluate(
    enrol: Annotated[Path, typer.Argument(metavar="ENROL.csv", help="Manifest of the enrolments.")],
    test: Annotated[Path, typer.Argument(metavar="TEST.csv", help="Manifest of the answers to judge.")],
    world: WorldOption = None,
    system: Annotated[str | None, typer.Option(help="The scoring system. Default: the world's.")] = None,
    published_model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="An ONNX file or Hugging Face repository to add.")
    ] = None,
    scores: Annotated[Path | None, typer.Option(metavar="FILE", help="Write test,claimed,score,verdict.")] = None,
    calls: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write session,claimed,accepted,answers,with_pin.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="DIR", help="Write an HTML page with plots.")] = None,
    adapt: Annotated[bool, typer.Option("--adapt", help="Learn from accepted calls, in session order.")] = False,
    false_acceptance: Annotated[
        float, typer.Option(metavar="PERCENT", min=0.001, max=5, help="The security level, for each call.")
    ] = 0.1,
) -> None:
    """Measure error rates on recordings, with the code that judges calls."""
    from threadpoolctl import threadpool_limits

    from ivr.scoring.engine import Engine
    from ivr.scoring.speaker.published import PublishedModel
    from ivr.scoring.verification import Calibrated
    from ivr.training import evaluation
    from ivr.training.manifest import read_manifest
    from ivr.training.parallel import map_in_processes
    from ivr.training.summary import summarise

    for output in filter(None, (scores, calls)):
        if output.is_dir() or not output.parent.is_dir():
            raise InputError(f"cannot write {output}: it is a folder, or its folder does not exist")
        if output.resolve() in (enrol.resolve(), test.resolve()):
            raise InputError(f"{output} is one of the manifests, and would be overwritten")
    engine, rule = Engine.load(world, system), Calibrated(false_acceptance / 100)
    model = PublishedModel.named(published_model) if published_model and published_model != "none" else None
    enrolments, tests = read_manifest(enrol, require_speaker=True), read_manifest(test)
    with shown_progress() as progress, threadpool_limits(1):
        enrolled = evaluation.enrol_all(engine, enrolments, progress, map_in_processes)
        cohort = None
        if model:
            enrolled = evaluation.with_published(model, enrolled, progress, map_in_processes)
            cohort, trials = evaluation.self_calibrated(engine, model, enrolled)
            typer.echo(f"The published model {trials}.")
        results = evaluation.evaluate(
            engine, enrolled, tests, rule, adapt, progress, mapping=map_in_processes, cohort=cohort
        )
    if scores:
        results.write_scores(scores)
    if calls:
        results.write_calls(calls)
    summary = summarise(results, rule.false_acceptance)
    for name, value in summary.items():
        typer.echo(f"{name} {value}" if name == "EER" else f"{name}: {value}")
    if report:
        from ivr.training.report import write_report

        typer.echo(f"Report: {write_report(results, summary, report)}")
