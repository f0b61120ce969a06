"""`voicelatch world adapt` and `world undo`: the site's own world."""

from typing import TYPE_CHECKING, Annotated

import typer

from ivr.cli.options import DEFAULT_DATA, Data
from ivr.cli.output import actor
from ivr.cli.progress import shown_progress
from ivr.errors import InputError

if TYPE_CHECKING:
    from ivr.access.service import Service
    from ivr.vocabulary import Vocabulary

VocabularyName = Annotated[str | None, typer.Option(help="Needed if the access points use several.")]


def adapt(vocabulary: VocabularyName = None, data: Data = DEFAULT_DATA) -> None:
    """Retrain the world on the site's references, and switch to it if it is better. Calls go on."""
    from ivr.access import site_worlds
    from ivr.access.service import Service

    with Service.open(data) as service, shown_progress() as progress:
        comparison = site_worlds.adapt(service, _chosen(service, vocabulary), progress, actor=actor())
    if comparison.trials:
        typer.echo(
            f"Equal error rate on {comparison.speakers} speakers held out of the training ({comparison.trials} trials):"
        )
        typer.echo(f"  before  {comparison.before:.2f}%\n  after   {comparison.after:.2f}%")
    if comparison.better:
        typer.echo(f"Every node now uses the new world: {comparison.reason}. `voicelatch world undo` goes back.")
    else:
        typer.echo(f"Nothing was changed: {comparison.reason}.")


def undo(vocabulary: VocabularyName = None, data: Data = DEFAULT_DATA) -> None:
    """Delete the latest adapted world, and go back to the one before."""
    from ivr.access import site_worlds
    from ivr.access.service import Service

    with Service.open(data) as service, shown_progress() as progress:
        chosen = _chosen(service, vocabulary)
        remaining = site_worlds.undo(service, chosen, progress, actor=actor())
    world = "its previous adapted world" if remaining else f"the world {chosen.world}"
    typer.echo(f"The vocabulary {chosen.name} is back on {world}.")


def _chosen(service: Service, name: str | None) -> Vocabulary:
    in_use = service.vocabularies_in_use
    if name is None and len(in_use) > 1:
        raise InputError(f"Say which with --vocabulary: {', '.join(vocabulary.name for vocabulary in in_use)}.")
    return service.vocabulary(name) if name else in_use[0]
