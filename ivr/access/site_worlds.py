"""Switching a vocabulary to a world adapted to the site, and back."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import delete, func, select

from ivr import clock
from ivr.access.audit import note
from ivr.access.engines import pack_world
from ivr.access.references import read_takes
from ivr.access.service import Service
from ivr.errors import InputError
from ivr.store.tables import SiteWorld, User, Voice
from ivr.training.progress import Progress, silent, tracked
from ivr.vocabulary import Vocabulary

if TYPE_CHECKING:
    from ivr.training.site_world import Comparison

MOST_SPEAKERS = 300
"""Their audio is held in memory, and a world learns little from more."""


def adapt(
    service: Service, vocabulary: Vocabulary, progress: Progress = silent, *, actor: str = "python"
) -> "Comparison":
    """Switches only if the comparison says that the new world is better."""
    from ivr.training.site_world import adapt_world

    voices = select(Voice).filter_by(vocabulary=vocabulary.name).join(User).where(~User.trial)
    with service.database.reading() as session:
        references = {
            str(voice.id): [take.reference for take in read_takes(session, service.vault, voice)]
            for voice in session.scalars(voices.order_by(Voice.version.desc(), Voice.id).limit(MOST_SPEAKERS)).all()
        }
    with tempfile.TemporaryDirectory() as scratch:
        comparison = adapt_world(service.engines.of(vocabulary), references, Path(scratch, "world"), progress)
        if comparison.better:
            switch(service, vocabulary, Path(scratch, "world"), progress, actor=actor)
    return comparison


def switch(
    service: Service, vocabulary: Vocabulary, world: Path, progress: Progress = silent, *, actor: str = "python"
) -> None:
    service.engines.load(world)  # One that does not load must never reach the nodes.
    with service.database.writing() as session:
        archive = service.vault.seal(session, SiteWorld.archive, vocabulary.name, pack_world(world))
        session.add(SiteWorld(vocabulary=vocabulary.name, created_at=clock.now(), archive=archive))
        note(session, actor, "adapt world", detail=vocabulary.name)
    _rebuild(service, vocabulary, progress)


def undo(service: Service, vocabulary: Vocabulary, progress: Progress = silent, *, actor: str = "python") -> int:
    """Deletes the newest adapted world. Returns how many remain."""
    with service.database.writing() as session:
        newest, count = session.execute(
            select(func.max(SiteWorld.id), func.count()).where(SiteWorld.vocabulary == vocabulary.name)
        ).one()
        if not count:
            raise InputError(f"The world of {vocabulary.name} has not been adapted, so there is nothing to undo.")
        session.execute(delete(SiteWorld).filter_by(id=newest))
        note(session, actor, "undo world", detail=vocabulary.name)
    _rebuild(service, vocabulary, progress)
    return count - 1


def _rebuild(service: Service, vocabulary: Vocabulary, progress: Progress) -> None:
    """Calls need not wait for this: one that meets a stale voiceprint rebuilds it."""
    engine = service.engines.of(vocabulary)
    for voice in tracked(service.voices.stale(vocabulary.name, engine), "Rebuilding voice models", progress):
        service.voices.refresh(voice, engine)
