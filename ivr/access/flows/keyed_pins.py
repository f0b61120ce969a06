"""Asking a caller for their PIN, and having them choose one."""

from ivr.access.flows.call import TRIES_AT_KEYS, Call, Refusal, Script
from ivr.access.flows.identification import Claim
from ivr.access.limits import spend_try
from ivr.access.people import pins
from ivr.access.steps import PIN_DIGITS, Problem, Topic
from ivr.outcomes import Reason, Result
from ivr.store.queries.lockouts import PIN_CLAIM, forgive


def ask_pin(call: Call) -> Script[str]:
    return (yield from call.ask_keys(Topic.PIN, PIN_DIGITS[-1], bool)) or ""


def require_pin(call: Call, claim: Claim, pin: str, *, alone: bool = False) -> None:
    """One guess for each try. The right PIN of a user who may not use it alone fails like a wrong one."""
    service = call.service
    user = claim.user if claim.user and (claim.user.pin_instead or not alone) else None
    if claim.user:
        call.record.conceal(None)
    with service.database.writing() as session:
        if not spend_try(session, claim.key + PIN_CLAIM, service.settings.lockout):
            raise Refusal(Result.LOCKED, Reason.TOO_MANY_FAILURES)
    if not pins.is_pin_of(service.vault, user, pin):
        raise Refusal(Result.REJECTED, Reason.WRONG_PIN)
    with service.database.writing() as session:
        forgive(session, claim.key + PIN_CLAIM)


def choose_pin(call: Call, *, optional: bool = False) -> Script[str | None]:
    """Its hash, or None if the caller chose none. An `optional` one is declined by keying nothing."""
    problem = None
    for _ in range(TRIES_AT_KEYS):
        pin = yield from call.ask_keys(
            Topic.NEW_PIN, PIN_DIGITS[-1], pins.acceptable, problem=problem, optional=optional
        )
        if pin is None:
            break
        if pin == (yield from call.ask_keys(Topic.REPEAT_PIN, PIN_DIGITS[-1], bool)):
            return pins.hash_pin(pin)
        problem = Problem.PINS_DIFFER
    return None
