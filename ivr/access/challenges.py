"""Verification in two requests, for a platform that plays the prompts itself. Any node may get the second."""

import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from sqlalchemy import delete

from ivr import clock
from ivr.access.admission import admit, begin_try, require_open
from ivr.access.call import Call, Script, speech_of
from ivr.access.details import printable
from ivr.access.identification import Claim, claim_by_number
from ivr.access.learning import learn_later
from ivr.access.proof import Proof
from ivr.access.steps import Kind, Origin, Outcome, Reason, Result, Topic
from ivr.access.verification import require_pin
from ivr.audio import Samples
from ivr.errors import InputError
from ivr.settings import DEFAULT_ACCESS_POINT
from ivr.store.tables import Attempt, OpenChallenge
from ivr.vocabulary import Phrase

if TYPE_CHECKING:
    from ivr.access.service import Service

LIFE = timedelta(minutes=2)
_WORDS = 9
"""All phrases go out at once, so there must be enough for most decisions."""
_API = Origin(via="api")


class NoSuchChallenge(InputError):
    pass


@dataclass(frozen=True)
class Challenge:
    token: str
    attempt: int
    phrases: tuple[Phrase, ...]
    language: str
    needs_pin: bool
    expires_at: datetime


class Challenges:
    """The same lock-out, throttle and replay rules as a call. A challenge that is never answered is a failure."""

    def __init__(self, service: "Service") -> None:
        self._service = service

    def issue(
        self, number: str, access_point: str = DEFAULT_ACCESS_POINT, origin: Origin = _API
    ) -> Challenge | Outcome:
        """An outcome if the claim may not be tried now. A number that belongs to nobody gets a challenge too."""
        issued: list[Challenge] = []

        def script(call: Call) -> Script[Outcome]:
            require_open(call)
            claim = claim_by_number(call, printable(number))
            begin_try(call, claim)
            issued.append(self._store(call, claim))
            while True:
                yield call.ask(Topic.CHALLENGE)

        call = Call(self._service, Kind.VERIFICATION, access_point, origin, script)
        if isinstance(step := call.start(), Outcome):
            return step
        call.set_aside()
        return issued[0]

    def answer(self, token: str, recordings: Sequence[Samples], pin: str = "") -> Outcome:
        """One recording for each phrase, in order; any beyond those that decide are not used. Works once."""
        service = self._service
        with service.database.writing() as session:
            this = delete(OpenChallenge).filter_by(digest=service.vault.digest("challenge", token))
            challenge = session.scalar(this.returning(OpenChallenge))
            row = session.get(Attempt, challenge.attempt_id) if challenge else None
            user = row.user if row else None
        if challenge is None or row is None or challenge.expires_at <= clock.now():
            raise NoSuchChallenge("There is no such challenge: it has expired, or has been answered already.")
        claim, phrases = Claim(challenge.claim, user), challenge.phrases

        def script(call: Call) -> Script[Outcome]:
            yield from ()  # Everything was asked when the challenge went out.
            proof = Proof(call, claim)
            for words, samples in zip(phrases, recordings, strict=False):
                if not proof.decided:
                    proof.judge(call.vocabulary.phrase(words), speech_of(samples))
            proof.require()
            how = Reason.VOICE
            if call.point.pin and user and user.pin:
                require_pin(call, claim, pin)
                how = Reason.VOICE_AND_PIN
            outcome = admit(call, claim, proof, how)
            if call.draft.result is Result.ACCEPTED:
                learn_later(call, proof)
            return outcome

        call = Call(service, Kind.VERIFICATION, row.access_point, Origin(row.caller_id, row.channel, row.via), script)
        call.draft.id, call.draft.user_id, call.draft.started_at = row.id, row.user_id, row.started_at
        call.draft.guessing = True
        call.start()
        return call.close(Result.ERROR)

    def _store(self, call: Call, claim: Claim) -> Challenge:
        proof, point, vocabulary = Proof(call, claim), call.point, call.vocabulary
        count = point.out_of if point.rule == "hits" else math.ceil(_WORDS / vocabulary.items)
        phrases = tuple(proof.next_phrase() for _ in range(count))
        token, expires_at = secrets.token_urlsafe(24), clock.now() + LIFE
        with self._service.database.writing() as session:
            attempt = session.get_one(Attempt, call.draft.id)
            attempt.result, attempt.reason = Result.HANGUP, Reason.NO_INPUT
            session.add(
                OpenChallenge(
                    digest=self._service.vault.digest("challenge", token),
                    attempt_id=attempt.id,
                    claim=claim.key,
                    phrases=[phrase.words for phrase in phrases],
                    expires_at=expires_at,
                )
            )
        return Challenge(token, attempt.id, phrases, call.language, point.pin, expires_at)
