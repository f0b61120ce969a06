"""Comparing a new enrolment with the other users and the watched voices. It is flagged, never refused: twins exist."""

import logging

import numpy as np

from ivr.access.resources import Resources
from ivr.errors import InputError
from ivr.scoring.checks.likeness import HeardVoice, same_person
from ivr.store.database import DatabaseError
from ivr.store.queries.users import user_by_id
from ivr.store.queries.voices import voice_by_id, voice_of
from ivr.store.queries.watch import voices
from ivr.store.queries.watch.alerts import AlertKind, raise_alert
from ivr.vocabulary import Vocabulary

logger = logging.getLogger(__name__)


def compare_enrolment(service: Resources, user_id: int, vocabulary: Vocabulary, attempt: int | None) -> None:
    engine = service.engines.of(vocabulary)
    if (stamp := engine.voice_stamp) is None:
        return
    _add_missing_vectors(service, stamp)
    with service.database.reading() as session:
        voice = voice_of(session, user_id, vocabulary.name)
        others = voices.users_vectors(session, service.vault, stamp, besides=user_id)
        watched = voices.watched_voices(session, service.vault, stamp)
    if voice is None or (vector := engine.voice_of(service.voices.voiceprint(voice, engine))) is None:
        return
    found: list[tuple[AlertKind, int | None]] = []
    # The suspended come first and apart, so that it takes less to match one of those few.
    for kind, suspended in ((AlertKind.SUSPENDED_VOICE, True), (AlertKind.SAME_VOICE, False)):
        group = [each for each in others if each.suspended == suspended]
        if (like := same_person(np.array([each.vector @ vector for each in group], np.float32))) is not None:
            found.append((kind, group[like].user_id))
    if any(HeardVoice(vector, -1).is_like(each.vector, listed=True) for each in watched):
        found.append((AlertKind.WATCHED_ENROLMENT, None))
    with service.database.writing() as session:
        for kind, other in found:
            if all(user_by_id(session, each, for_update=True) for each in (user_id, other) if each):
                raise_alert(session, kind, attempt, user_id, other)


def _add_missing_vectors(service: Resources, stamp: str) -> None:
    """A voiceprint that an upgrade has outdated waits for housekeeping, since rebuilding many would take hours."""
    with service.database.reading() as session:
        missing = voices.voices_without_vector(session, stamp)
    engines = {each.name: service.engines.of(each) for each in service.vocabularies_in_use}
    for voice in missing:
        engine = engines.get(voice.vocabulary)
        if engine is None or (engine.stamp, engine.voice_stamp) != (voice.stamp, stamp):
            continue
        try:
            vector = engine.voice_of(service.voices.voiceprint(voice, engine))
        except DatabaseError:
            raise
        except InputError as error:
            logger.warning("Voice %d cannot be compared with new enrolments: %s", voice.id, error)
            continue
        with service.database.writing() as session:
            if vector is not None and voice_by_id(session, voice.id, for_update=True):
                voices.write_vector(session, service.vault, voice.id, stamp, vector)
