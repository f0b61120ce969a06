"""Verification in two requests, for a platform that plays the prompts itself. Any node may get the second."""

import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from ivr import clock
from ivr.access.flows.admission import begin_try, refuse_if_declined, require_open
from ivr.access.flows.call import Call, Script, speech_of
from ivr.access.flows.identification import Claim, claim_by_number, take_language
from ivr.access.flows.proof import Proof
from ivr.access.flows.verification import conclude
from ivr.access.resources import Resources
from ivr.access.steps import Ask, Topic
from ivr.audio import Samples
from ivr.errors import InputError
from ivr.outcomes import Kind, Origin, Outcome, Reason, Result
from ivr.settings import DEFAULT_ACCESS_POINT
from ivr.store.database import add_rows
from ivr.store.queries.calls import attempt_row, take_challenge
from ivr.store.queries.log import CHALLENGE_LIFE
from ivr.store.tables import OpenChallenge
from ivr.text import printable
from ivr.vocabulary import Phrase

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

    def __init__(self, service: Resources) -> None:
        self._service = service

    def issue(
        self, number: str, access_point: str = DEFAULT_ACCESS_POINT, origin: Origin = _API
    ) -> Challenge | Outcome:
        """An outcome if the claim may not be tried now. A number that belongs to nobody gets a challenge too."""
        issued: list[Challenge] = []

        def script(call: Call) -> Script[Outcome]:
            require_open(call)
            claim = claim_by_number(call, printable(number))
            take_language(call, claim)
            refuse_if_declined(call, claim)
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
            challenge = take_challenge(session, service.vault.digest("challenge", token))
            row = attempt_row(session, challenge.attempt_id) if challenge else None
            user = row.user if row else None
        if challenge is None or row is None or challenge.expires_at <= clock.now():
            raise NoSuchChallenge("There is no such challenge: it has expired, or has been answered already.")
        claim, phrases = Claim(challenge.claim, user), challenge.phrases

        def script(call: Call) -> Script[Outcome]:
            call.switch_to(service.vocabulary(row.vocabulary or call.vocabulary.name))
            proof = Proof(call, claim)
            for words, samples in zip(phrases, recordings, strict=False):
                if not proof.decided:
                    proof.judge(call.vocabulary.phrase(words), speech_of(samples))
            return (yield from conclude(call, claim, proof, can_ask_more=False))

        call = Call(service, Kind.VERIFICATION, row.access_point, Origin(row.caller_id, row.channel, row.via), script)
        call.record.resume(row)
        step = call.start()
        while isinstance(step, Ask) and step.topic is Topic.PIN:
            step = call.reply(pin)
        return call.close(Result.ERROR)

    def _store(self, call: Call, claim: Claim) -> Challenge:
        proof, point, vocabulary = Proof(call, claim), call.point, call.vocabulary
        count = point.out_of if point.rule == "hits" else math.ceil(_WORDS / vocabulary.items)
        phrases = tuple(proof.next_phrase() for _ in range(count))
        token, expires_at = secrets.token_urlsafe(24), clock.now() + CHALLENGE_LIFE
        with self._service.database.writing() as session:
            attempt = attempt_row(session, call.record.id)
            attempt.result, attempt.reason = Result.HANGUP, Reason.NO_INPUT
            add_rows(
                session,
                OpenChallenge(
                    digest=self._service.vault.digest("challenge", token),
                    attempt_id=attempt.id,
                    claim=claim.key,
                    phrases=[phrase.words for phrase in phrases],
                    expires_at=expires_at,
                ),
            )
        needs_pin = bool(point.pin or proof.expected_doubt)
        language = point.language if point.language and vocabulary.name == point.vocabulary else vocabulary.language
        return Challenge(token, attempt.id, phrases, language, needs_pin, expires_at)
