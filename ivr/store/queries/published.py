"""What a published model made of each voice's references. It is derived, and made again when it is out of date."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from ivr.scoring.arrays import Arrays, deserialise, serialise
from ivr.store.tables import PublishedVectors, User, Voice
from ivr.store.vault import Vault


def unprepared_voices(session: Session, vocabulary: str, model: str, most: int) -> Sequence[Voice]:
    """The longest-enrolled first, since they are the site's cohort."""
    current = select(PublishedVectors.voice_id).where(
        PublishedVectors.model == model, PublishedVectors.version == Voice.version
    )
    query = select(Voice).filter_by(vocabulary=vocabulary).join(User).where(~User.trial)
    return session.scalars(
        query.where(~current.where(PublishedVectors.voice_id == Voice.id).exists()).order_by(Voice.id).limit(most)
    ).all()


def prepared_versions(session: Session, vocabulary: str, model: str, most: int) -> dict[int, int]:
    """By voice, of the longest-enrolled."""
    query = select(PublishedVectors.voice_id, PublishedVectors.version).filter_by(model=model).join(Voice)
    return dict(session.execute(query.where(Voice.vocabulary == vocabulary).order_by(Voice.id).limit(most)).all())


def read_vectors(session: Session, vault: Vault, voice_id: int, model: str) -> Arrays | None:
    row = session.scalar(select(PublishedVectors).filter_by(voice_id=voice_id, model=model))
    return (
        deserialise(vault.open(PublishedVectors.vectors, row.user_id, row.vectors), "a voice's vectors")
        if row
        else None
    )


def write_vectors(session: Session, vault: Vault, voice: Voice, model: str, arrays: Arrays) -> None:
    """Nothing is written for a voice that has been erased or replaced meanwhile."""
    if session.scalar(select(Voice.id).filter_by(id=voice.id).with_for_update()):
        sealed = vault.seal(session, PublishedVectors.vectors, voice.user_id, serialise(arrays))
        facts = {"voice_id": voice.id, "user_id": voice.user_id, "version": voice.version}
        session.merge(PublishedVectors(**facts, model=model, vectors=sealed))
