"""Who may try, and who may pass once proven."""

from ivr import clock
from ivr.access.flows.call import Call, Refusal
from ivr.access.flows.doubts import phone_of
from ivr.access.flows.identification import Claim
from ivr.access.flows.learning import Repair, note_answers, store_references, update_voiceprint_later
from ivr.access.flows.proof import Proof
from ivr.access.limits import spend_try
from ivr.access.people.pins import store_pin
from ivr.access.people.users import mark_active
from ivr.outcomes import Kind, Outcome, Reason, Result
from ivr.store.database import Session
from ivr.store.queries.audit import identity, note, voice_actor
from ivr.store.queries.lockouts import forgive
from ivr.store.queries.users import user_by_id
from ivr.store.queries.watch.phones import known_phones, remember_phone
from ivr.store.tables import User


def require_open(call: Call) -> None:
    """What holds for everybody alike, and so can be said before anybody is identified."""
    hours, now = call.point.hours, clock.now().astimezone(call.service.settings.timezone)
    if call.record.kind is Kind.VERIFICATION and hours and not any(now in span for span in hours):
        raise Refusal(Result.DENIED, Reason.OUTSIDE_HOURS)
    with call.service.database.reading() as session:
        if call.source.throttled(session):
            raise Refusal(Result.BUSY, Reason.THROTTLED)


def refuse_if_declined(call: Call, claim: Claim) -> None:
    """No try is spent. The source is charged, since this shows that the number exists."""
    if claim.user and claim.user.declined_at:
        with call.service.database.writing() as session:
            call.record.concern(session, claim.user.id, call.vocabulary.name)
        call.record.mark_guessing(True)
        raise Refusal(Result.UNIDENTIFIED, Reason.DECLINED_VOICE)


def begin_try(call: Call, claim: Claim) -> None:
    with call.service.database.writing() as session:
        call.record.concern(session, claim.user.id if claim.user else None, call.vocabulary.name)
        allowed = spend_try(session, claim.key, call.service.settings.lockout)
    if not allowed:
        raise Refusal(Result.LOCKED, Reason.TOO_MANY_FAILURES)
    call.record.mark_guessing(True)


def admit(
    call: Call,
    claim: Claim,
    proof: Proof | None,
    how: Reason,
    first_pin: str | None = None,
    *,
    learning: bool = False,
    repair: Repair | None = None,
) -> Outcome:
    """For a proven claim. The user is read again, for they may have been suspended or erased during the call."""
    service, record = call.service, call.record
    if proof:
        proof.note_pass()
    with service.database.writing() as session:
        user = user_by_id(session, record.user_id, for_update=True)
        if user is None:
            raise Refusal(Result.REJECTED, Reason.WRONG_VOICE)
        record.mark_guessing(False)
        forgive(session, claim.key)
        voice = note_answers(session, call, proof) if proof else None
        result, reason = _objection(session, call, user, how) or (Result.ACCEPTED, how)
        if result is Result.ACCEPTED:
            if first_pin and not user.pin:
                store_pin(session, service.vault, user, first_pin)
                note(session, voice_actor(user.number), "set PIN", user.id)
            if proof and not proof.suspicious:
                _note_phone(session, call, user, with_pin=how is not Reason.VOICE or first_pin is not None)
            if proof and voice:
                learnt = proof.to_learn(with_pin=how is not Reason.VOICE) if learning else []
                store_references(session, call, voice, learnt, repair)
            mark_active(user)
            user.successes += 1
            user.expert = user.expert or user.successes >= service.settings.enrolment.expert_after
        record.finish(session, service.vault, result, reason)
    if result is not Result.ACCEPTED:
        return Outcome(result, reason)
    if voice and voice.model_behind:
        update_voiceprint_later(call, voice, at_once=repair is not None)
    if record.pilot:
        return Outcome(Result.DENIED, Reason.PILOT)
    return Outcome(result, reason, user=identity(user), dtmf=None if record.origin.trial else call.point.door)


def _note_phone(session: Session, call: Call, user: User, *, with_pin: bool) -> None:
    """The PIN makes a phone known. The voice alone only keeps it so."""
    if (phone := phone_of(call)) and (with_pin or phone in known_phones(session, user.id)):
        remember_phone(session, user.id, phone)


def _objection(session: Session, call: Call, user: User, how: Reason) -> tuple[Result, Reason] | None:
    """Only the proven owner hears these, so they tell a stranger nothing."""
    administering, groups = call.record.kind is Kind.ADMINISTRATION, call.point.groups
    if user.suspended:
        return Result.DENIED, Reason.SUSPENDED
    if administering and not user.admin:
        return Result.DENIED, Reason.NOT_ADMINISTRATOR
    if not administering and groups and set(groups).isdisjoint(user.groups):
        return Result.DENIED, Reason.NOT_IN_GROUP
    if how is Reason.VOICE and (administering or call.point.pin):
        return Result.DENIED, Reason.NO_PIN
    # Asked again here, or many calls at once would all slip in before the first had failed.
    if call.source.throttled(session):
        return Result.BUSY, Reason.THROTTLED
    return None
