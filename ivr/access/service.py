"""The service: everything that a call, the API or a command can do to a site."""

import secrets
from collections.abc import Sequence
from functools import partial

from ivr.access.flows.call import LONGEST_ANSWER_SECONDS, Call, speech_of
from ivr.access.flows.challenges import Challenges
from ivr.access.flows.enrolment import enrol_by_administrator, enrol_by_code
from ivr.access.flows.registration import Registration
from ivr.access.flows.verification import verify
from ivr.access.people import pins
from ivr.access.resources import Resources
from ivr.access.steps import Conversation
from ivr.access.voiceprints.pairing import require_right_words
from ivr.access.watch.enrolments import compare_enrolment
from ivr.access.watch.watchlist import Watchlist
from ivr.audio import Samples
from ivr.errors import InputError
from ivr.outcomes import Kind, Origin
from ivr.scoring.voiceprint import Reference
from ivr.settings import DEFAULT_ACCESS_POINT, AccessPoint
from ivr.store.queries.audit import note
from ivr.store.queries.references import Recorded, new_take
from ivr.store.queries.users import user_row
from ivr.store.queries.watch.alerts import Alerts

_NOWHERE = Origin(via="python")


class Service(Resources):
    """Safe to share between threads. All state that matters is in the database, so any number may share one."""

    @property
    def challenges(self) -> Challenges:
        return Challenges(self)

    @property
    def alerts(self) -> Alerts:
        return Alerts(self.store)

    @property
    def watchlist(self) -> Watchlist:
        return Watchlist(self)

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
        pin: str = "",
        check_words: bool = False,
        actor: str = "python",
    ) -> None:
        """From recordings, in place of any earlier enrolment. Whoever calls this answers for the user's consent."""
        registration = Registration(
            self, self.vocabulary(vocabulary), consent="vouched for by whoever gave the recordings"
        )
        if pin and not pins.acceptable(pin):
            raise InputError(f"A PIN must be {pins.PIN_RULE}.")
        registration.pin_hash = pins.hash_pin(pin) if pin else None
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
        if not user.trial:
            compare_enrolment(self, user.id, registration.vocabulary, None)
