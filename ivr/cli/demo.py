"""`voicelatch demo`."""

import typer

from ivr.cli.options import Json


def demo(json: Json = False) -> None:
    """Watch simulated callers enrol, get in and be refused, through a throw-away Asterisk. Takes two minutes."""
    from dataclasses import asdict
    from json import dumps

    from ivr.node.process import run_loop
    from ivr.sandbox.demo import demonstrate

    calls, others = run_loop(demonstrate((lambda _: None) if json else typer.echo))
    surprises = [f"the {call.kind} call ended as {call.result}" for call in calls if not call.as_expected]
    typer.echo(dumps({"calls": calls, "other_voices": others}, default=asdict) if json else "")
    if surprises:
        typer.echo(f"The demo failed: {', and '.join(surprises)}.", err=True)
        raise typer.Exit(1)
    if not json:
        typer.echo("The owner got in, and the other voice did not. `voicelatch run` lets you try your own.")
