"""Switching a vocabulary to a world adapted to the site, and back."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from ivr import clock
from ivr.access.resources import Resources
from ivr.access.voiceprints.engines import pack_world
from ivr.errors import InputError
from ivr.store.database import add_rows
from ivr.store.queries.audit import note
from ivr.store.queries.references import read_takes
from ivr.store.queries.voices import adapted_worlds, delete_world, most_revised
from ivr.store.tables import SiteWorld
from ivr.training.progress import Progress, silent, tracked
from ivr.vocabulary import Vocabulary

if TYPE_CHECKING:
    from ivr.training.site_world import Comparison

MOST_SPEAKERS = 300
"""Their audio is held in memory, and a world learns little from more."""


def adapt(
    service: Resources, vocabulary: Vocabulary, progress: Progress = silent, *, actor: str = "python"
) -> Comparison:
    """Switches only if the comparison says that the new world is better."""
    from ivr.training.site_world import adapt_world

    with service.database.reading() as session:
        references = {
            str(voice.id): [take.reference for take in read_takes(session, service.vault, voice)]
            for voice in most_revised(session, vocabulary.name, MOST_SPEAKERS)
        }
    with tempfile.TemporaryDirectory() as scratch:
        comparison = adapt_world(service.engines.of(vocabulary), references, Path(scratch, "world"), progress)
        if comparison.better:
            switch(service, vocabulary, Path(scratch, "world"), progress, actor=actor)
    return comparison


def switch(
    service: Resources, vocabulary: Vocabulary, world: Path, progress: Progress = silent, *, actor: str = "python"
) -> None:
    service.engines.load(world)  # One that does not load must never reach the nodes.
    with service.database.writing() as session:
        archive = service.vault.seal(session, SiteWorld.archive, vocabulary.name, pack_world(world))
        add_rows(session, SiteWorld(vocabulary=vocabulary.name, created_at=clock.now(), archive=archive))
        note(session, actor, "adapt world", detail=vocabulary.name)
    _rebuild(service, vocabulary, progress)


def undo(service: Resources, vocabulary: Vocabulary, progress: Progress = silent, *, actor: str = "python") -> int:
    """Deletes the newest adapted world. Returns how many remain."""
    with service.database.writing() as session:
        if not (worlds := adapted_worlds(session, vocabulary.name)):
            raise InputError(f"The world of {vocabulary.name} has not been adapted, so there is nothing to undo.")
        delete_world(session, worlds[-1])
        note(session, actor, "undo world", detail=vocabulary.name)
    _rebuild(service, vocabulary, progress)
    return len(worlds) - 1


def _rebuild(service: Resources, vocabulary: Vocabulary, progress: Progress) -> None:
    """Calls need not wait for this: one that meets a stale voiceprint rebuilds it."""
    engine = service.engines.of(vocabulary)
    for voice in tracked(service.voices.stale(vocabulary.name, engine), "Rebuilding voice models", progress):
        service.voices.refresh(voice, engine)
