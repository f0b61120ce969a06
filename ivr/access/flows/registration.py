"""Storing an enrolment. The slow work is done first, and then everything is written in one transaction."""

from collections.abc import Sequence
from dataclasses import dataclass

from ivr import clock
from ivr.access.people import pins
from ivr.access.people.users import mark_active
from ivr.access.resources import Resources
from ivr.access.voiceprints.voices import Revision
from ivr.scoring.checks.health import Health
from ivr.scoring.engine import Engine
from ivr.scoring.idword import IdWord
from ivr.scoring.voiceprint import Voiceprint
from ivr.store.database import Session
from ivr.store.queries.codes import end_codes
from ivr.store.queries.lockouts import forgive
from ivr.store.queries.references import Recorded, Take
from ivr.store.queries.voices import replace_voice, voice_of, write_health
from ivr.store.queries.watch.phones import forget_phones
from ivr.store.tables import User, Voice
from ivr.vocabulary import Vocabulary

MOST_TOP_UPS = 3


class Overtaken(Exception):
    """The voice that a top-up was made for has changed since."""


@dataclass
class Registration:
    service: Resources
    vocabulary: Vocabulary
    consent: str | None = None
    wording: str | None = None
    may_listen: bool = False
    pin_hash: str | None = None
    _new_voice: tuple[Sequence[Take], Voiceprint, bool] | None = None
    _top_up: Revision | None = None
    _id_word: tuple[Sequence[Take], IdWord] | None = None

    def new_voice(self, engine: Engine, takes: Sequence[Take], *, goat: bool) -> None:
        self._new_voice = takes, engine.enrol([take.reference for take in takes]), goat

    def top_up(self, engine: Engine, voice: Voice, takes: Sequence[Take]) -> None:
        def change(old: list[Take]) -> list[Take]:
            calls = list(dict.fromkeys(take.reference.call for take in old if take.source is Recorded.TOP_UP))
            dropped = calls[: 1 - MOST_TOP_UPS]
            return [take for take in old if take.reference.call not in dropped] + list(takes)

        self._top_up = self.service.voices.prepare(voice, engine, change)

    def id_word(self, takes: Sequence[Take]) -> None:
        self._id_word = takes, self.service.id_words.model(takes)

    def write(self, session: Session, user: User) -> None:
        service = self.service
        if self._new_voice:
            if voice_of(session, user.id, self.vocabulary.name):  # The old voice may have been somebody else's.
                forget_phones(session, user.id)
            voice = replace_voice(session, user.id, self.vocabulary.name)
            takes, voiceprint, voice.goat = self._new_voice
            write_health(voice, Health(self.vocabulary.words, {}))
            service.voices.write(session, voice, takes, voiceprint)
        if self._top_up and not service.voices.apply(session, self._top_up):
            raise Overtaken
        if self._id_word:
            service.id_words.write(session, user.id, *self._id_word)
        if self.pin_hash:
            pins.store_pin(session, service.vault, user, self.pin_hash)
        if self.consent:
            user.consent_at, user.consent, user.consent_wording = clock.now(), self.consent, self.wording
            user.may_listen = self.may_listen
            if user.declined_at:  # The PIN alone was their way in for want of a voice.
                user.declined_at, user.pin_instead = None, False
        end_codes(session, user.id)
        mark_active(user)
        forgive(session, user.number)
