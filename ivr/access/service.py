"""The service: everything that a call, the API or a command can do to a site."""

import logging
import secrets
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

from sqlalchemy import delete

from ivr.access import housekeeping
from ivr.access.audit import note
from ivr.access.background import Background
from ivr.access.call import LONGEST_ANSWER_SECONDS, Call, speech_of
from ivr.access.challenges import Challenges
from ivr.access.directory import IdWords
from ivr.access.engines import Engines
from ivr.access.enrolment import enrol_by_administrator, enrol_by_code
from ivr.access.events import Events
from ivr.access.naming import user_row
from ivr.access.pairing import require_right_words
from ivr.access.records import Records
from ivr.access.references import Recorded, new_take
from ivr.access.registration import Registration
from ivr.access.steps import Conversation, Kind, Origin
from ivr.access.verification import verify
from ivr.access.voices import Voices
from ivr.audio import Samples
from ivr.errors import InputError
from ivr.scoring.voiceprint import Reference
from ivr.settings import DEFAULT_ACCESS_POINT, AccessPoint
from ivr.store.folder import Store
from ivr.store.tables import HeardAnswer, Lockout, Throttle
from ivr.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

_NOWHERE = Origin(via="python")
_REBUILD_EVERY, _REBUILD_SECONDS = timedelta(seconds=50), 20
_CLOSING_SECONDS = 5


class Service(Records):
    """Safe to share between threads. All state that matters is in the database, so any number may share one."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.events = Events()
        self.background = Background()
        self.engines = Engines(store)
        self.voices = Voices(store)
        self.id_words = IdWords(store, self.engines)
        self.challenges = Challenges(self)
        for vocabulary in self.vocabularies_in_use:
            self.engines.of(vocabulary)

    @property
    def vocabularies_in_use(self) -> list[Vocabulary]:
        names = dict.fromkeys(point.vocabulary for point in self.settings.access_points.values())
        return [self.vocabularies[name] for name in names]

    def verification(
        self,
        access_point: str = DEFAULT_ACCESS_POINT,
        origin: Origin = _NOWHERE,
        passed: str = "",
        point: AccessPoint | None = None,
    ) -> Conversation:
        """`passed` is the number or external ID that the dialplan hands over. `point` stands in for the settings."""
        return Call(self, Kind.VERIFICATION, access_point, origin, partial(verify, passed=passed), point)

    def enrolment(
        self,
        access_point: str = DEFAULT_ACCESS_POINT,
        origin: Origin = _NOWHERE,
        code: str = "",
        point: AccessPoint | None = None,
    ) -> Conversation:
        """`code` is given where we rang the user, who then need not key it."""
        return Call(self, Kind.ENROLMENT, access_point, origin, partial(enrol_by_code, given=code), point)

    def administration(self, access_point: str = DEFAULT_ACCESS_POINT, origin: Origin = _NOWHERE) -> Conversation:
        return Call(self, Kind.ADMINISTRATION, access_point, origin, enrol_by_administrator)

    def enrol(
        self,
        number: str,
        vocabulary: str,
        references: Sequence[Reference],
        id_word: Sequence[Samples] = (),
        *,
        check_words: bool = False,
        actor: str = "python",
    ) -> None:
        """From recordings, in place of any earlier enrolment. Whoever calls this answers for the user's consent."""
        registration = Registration(
            self, self.vocabulary(vocabulary), consent="vouched for by whoever gave the recordings"
        )
        engine, call = self.engines.of(registration.vocabulary), secrets.token_hex(4)
        if missing := set(registration.vocabulary.words).difference(*(reference.words for reference in references)):
            raise InputError(f"No recording has these words: {', '.join(sorted(missing))}.")
        answers = [engine.hear(speech_of(reference.samples), reference.words) for reference in references]
        for index, answer in enumerate(answers, 1):
            if not answer.quality.has_speech:
                raise InputError(
                    f"Recording {index} has no speech, or is longer than {LONGEST_ANSWER_SECONDS} seconds."
                )
        if check_words:
            require_right_words(engine, answers)
        takes = [new_take(each.samples, each.words, each.call or call, Recorded.ENROLMENT) for each in references]
        registration.new_voice(engine, takes, goat=False)
        if len(id_word):
            registration.id_word([new_take(samples, (), call, Recorded.ENROLMENT) for samples in id_word])
        with self.database.writing() as session:
            user = user_row(session, number, for_update=True)
            registration.write(session, user)
            note(session, actor, "enrol", user.id, f"{vocabulary}, from recordings")

    def warm_up(self) -> None:
        """Do now what the first call would otherwise wait for."""
        with ThreadPoolExecutor(1) as other_core:
            sites = other_core.submit(self._refresh_sites)
            for vocabulary in self.vocabularies_in_use:
                self.engines.of(vocabulary).warm_up()
            self._refresh_id_words()
            sites.result()

    def refresh_caches(self) -> None:
        """Calls notice a change themselves. This only spares the next one the work."""
        self._refresh_sites()
        self._refresh_id_words()

    def _refresh_sites(self) -> None:
        for vocabulary in self.vocabularies_in_use:
            self.voices.site(vocabulary.name, self.engines.of(vocabulary), fresh=True)

    def _refresh_id_words(self) -> None:
        if any(point.identify == "id_word" for point in self.settings.access_points.values()):
            self.id_words.directory()

    def keep_house(self) -> None:
        """For every node to call about once a minute. Each job is done by one of them; faults are only logged."""
        try:
            if housekeeping.take_turn(self.database, "expiry", housekeeping.EVERY):
                housekeeping.expire(self.store)
            if housekeeping.take_turn(self.database, "rebuild", _REBUILD_EVERY):
                self.background.submit(partial(self._rebuild_stale, time.monotonic() + _REBUILD_SECONDS))
            self.background.submit(self.refresh_caches)
        except InputError as error:
            logger.error("Housekeeping failed: %s", error)

    def _rebuild_stale(self, deadline: float) -> None:
        """After an upgrade, voiceprints are rebuilt ahead of their owners' calls, for a while in each minute."""
        for vocabulary in self.vocabularies_in_use:
            engine = self.engines.of(vocabulary)
            for voice in self.voices.stale(vocabulary.name, engine):
                if time.monotonic() > deadline or self.background.wanted_elsewhere:
                    return
                self.voices.refresh(voice, engine)

    def reset_limits(self) -> None:
        """Forget all failures and all earlier answers. For tests and benchmarks, between their rounds."""
        with self.database.writing() as session:
            for table in (Lockout, Throttle, HeardAnswer):
                session.execute(delete(table))
            note(session, "python", "reset limits")

    def drain(self) -> None:
        """Wait until the calls so far have been learnt from."""
        self.background.drain()

    def close(self) -> None:
        self.background.drain(_CLOSING_SECONDS)
        super().close()
