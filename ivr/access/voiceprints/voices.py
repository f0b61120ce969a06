"""Voiceprints: rebuilt from the references whenever those or the world change, and the site that they make up."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from ivr import clock
from ivr.errors import InputError
from ivr.scoring.engine import SITE_SAMPLE, Engine, Site
from ivr.scoring.voiceprint import Voiceprint
from ivr.store.database import DatabaseError, Session
from ivr.store.folder import Store
from ivr.store.queries.references import Take, read_takes, renew_fingerprints, write_takes
from ivr.store.queries.voices import longest_enrolled, read_model, stale_voices, voice_by_id, write_model
from ivr.store.tables import Voice
from ivr.store.vault import DamagedValue

logger = logging.getLogger(__name__)

_SITE_LIFE = timedelta(hours=1)


@dataclass(frozen=True)
class Revision:
    """New references and their voiceprint, worked out from one version of a voice while no lock was held."""

    voice: Voice
    takes: Sequence[Take]
    voiceprint: Voiceprint


@dataclass(frozen=True)
class _CachedSite:
    voices: Sequence[int]
    made_at: datetime
    site: Site


class Voices:
    def __init__(self, store: Store) -> None:
        self._database, self._vault = store.database, store.vault
        self._sites: dict[str, _CachedSite] = {}
        self._site_lock = threading.Lock()

    def voiceprint(self, voice: Voice, engine: Engine) -> Voiceprint:
        with self._database.reading() as session:
            stored = self._stored(session, voice, engine)
        return stored or self._rebuild(voice, engine)

    def prepare(self, voice: Voice, engine: Engine, change: Callable[[list[Take]], Sequence[Take]]) -> Revision:
        with self._database.reading() as session:
            voice = voice_by_id(session, voice.id) or voice
            takes, known = change(read_takes(session, self._vault, voice)), self._stored(session, voice, engine)
        return Revision(voice, takes, engine.enrol([take.reference for take in takes], known))

    def apply(self, session: Session, revision: Revision) -> Voice | None:
        """The voice's row; or None, with nothing written, if it has changed or gone in the meantime."""
        voice = voice_by_id(session, revision.voice.id, for_update=True)
        if voice is None or voice.version != revision.voice.version:
            return None
        voice.version += 1
        self.write(session, voice, revision.takes, revision.voiceprint)
        return voice

    def write(self, session: Session, voice: Voice, takes: Sequence[Take], voiceprint: Voiceprint) -> None:
        write_takes(session, self._vault, voice, takes)
        write_model(session, self._vault, voice, voiceprint.stamp, voiceprint.to_bytes())

    def site(self, vocabulary: str, engine: Engine, *, fresh: bool = False) -> Site:
        """From the longest-enrolled voices, so that on a large site the sample seldom changes.

        It is made anew when its members change. Only with `fresh`, which no call waits for, does it follow adaptation.
        """
        with self._site_lock, self._database.reading() as session:
            ids, cached = longest_enrolled(session, vocabulary, engine.stamp, SITE_SAMPLE), self._sites.get(vocabulary)
            aged = fresh and cached and abs(clock.now() - cached.made_at) >= _SITE_LIFE
            if not cached or aged or cached.site.stamp != engine.stamp or cached.voices != ids:
                voices = filter(None, (voice_by_id(session, voice) for voice in ids))
                voiceprints = [stored for voice in voices if (stored := self._stored(session, voice, engine))]
                cached = self._sites[vocabulary] = _CachedSite(ids, clock.now(), engine.site(voiceprints))
            return cached.site

    def stand_in(self, session: Session, vocabulary: str, choice: int) -> Voice | None:
        """Somebody's voice, for judging a claim that belongs to nobody. The same choice gives the same one."""
        cached = self._sites.get(vocabulary)
        return voice_by_id(session, cached.voices[choice % len(cached.voices)]) if cached and cached.voices else None

    def stale(self, vocabulary: str, engine: Engine) -> Sequence[Voice]:
        """Those that another world or release made, or whose references have changed since; the site's sample first."""
        with self._database.reading() as session:
            return stale_voices(session, vocabulary, engine.stamp)

    def refresh(self, voice: Voice, engine: Engine) -> None:
        """For working through the stale ones: one that cannot be rebuilt must not hold up the rest."""
        with self._database.reading() as session:
            row = voice_by_id(session, voice.id)
        try:
            if row and (row.model_behind or row.stamp != engine.stamp):
                self._rebuild(row, engine)
        except DatabaseError:
            raise
        except InputError as error:
            logger.warning("Voice %d cannot be rebuilt: %s", voice.id, error)

    def _rebuild(self, voice: Voice, engine: Engine) -> Voiceprint:
        revision = self.prepare(voice, engine, list)
        with self._database.writing() as session:
            if (row := voice_by_id(session, voice.id, for_update=True)) and row.version == revision.voice.version:
                if row.stamp != engine.stamp:
                    renew_fingerprints(session, self._vault, row, revision.takes)
                write_model(session, self._vault, row, engine.stamp, revision.voiceprint.to_bytes())
        return revision.voiceprint

    def _stored(self, session: Session, voice: Voice, engine: Engine) -> Voiceprint | None:
        try:
            model = read_model(session, self._vault, voice, engine.stamp)
            return Voiceprint.from_bytes(model) if model else None
        except DamagedValue as error:
            logger.warning("The model of voice %d will be rebuilt from its references: %s", voice.id, error)
            return None
