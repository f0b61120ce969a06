"""Finding out who a caller claims to be. Nothing here is proof."""

from dataclasses import dataclass

from ivr.access.flows import callbacks
from ivr.access.flows.call import Call, Refusal, Script, speech_of
from ivr.access.people.details import is_user_number
from ivr.access.steps import KEY_FOR_PERSON, KEY_FOR_YES, NUMBER_DIGITS, Problem, Topic
from ivr.outcomes import Reason, Result
from ivr.store.queries.users import only_user, only_user_with_phone
from ivr.store.queries.voices import some_user, vocabularies_of
from ivr.store.tables import User
from ivr.text import printable

_TRIES_AT_ID_WORD = 2


@dataclass(frozen=True)
class Claim:
    key: str
    """What the lock-out counts by: a user number, whether or not anybody has it."""
    user: User | None


def identify(call: Call, passed: str) -> Script[Claim]:
    """In the access point's way, and failing that by keypad."""
    claim = yield from _claim(call, passed)
    take_language(call, claim)
    return claim


def take_language(call: Call, claim: Claim) -> None:
    """A number that is nobody's gets the language of some user, or a language would show that a number exists."""
    if claim.user and not claim.user.language:
        return
    with call.service.database.reading() as session:
        user = claim.user or some_user(session, int(call.service.vault.digest("language", claim.key), 16))
        enrolled = vocabularies_of(session, user.id) if user and user.language else []
    call.address(user, enrolled=enrolled)


def _claim(call: Call, passed: str) -> Script[Claim]:
    way, passed = call.point.identify, printable(passed)
    if callbacks.is_id(passed):
        return (yield from _rung(call, passed))
    if way == "id_word":
        return (yield from _by_id_word(call))
    if way == "passed_number" and passed:
        return claim_by_number(call, passed)
    if way == "passed_external_id" and passed:
        user = _only_user(call, external_id=passed)
        return Claim(user.number if user else call.service.vault.digest("external id", passed), user)
    if way == "caller_id" and (user := _by_caller_id(call)):
        return Claim(user.number, user)
    if not call.point.keypad:
        raise Refusal(Result.UNIDENTIFIED, Reason.NO_INPUT)
    return (yield from by_keypad(call))


def claim_by_number(call: Call, number: str) -> Claim:
    user = _only_user(call, number=number) if is_user_number(number) else None
    if user or (is_user_number(number) and not call.record.origin.trial):
        return Claim(number, user)
    return Claim(call.service.vault.digest("number", number), None)


def by_keypad(call: Call, problem: Problem | None = None) -> Script[Claim]:
    keys = yield from call.ask_keys(Topic.NUMBER, NUMBER_DIGITS, str.isdigit, problem=problem)
    if keys is None:
        raise Refusal(Result.UNIDENTIFIED, Reason.NO_INPUT)
    return _keyed(call, keys)


def _rung(call: Call, call_back: str) -> Script[Claim]:
    """The user is at their own telephone, which must not be sent the door's tones.

    Voicemail answers too, but presses no key. Until one is pressed no try is spent, and no phrase is given away.
    """
    with call.service.database.writing() as session:
        user = callbacks.answer(session, call_back, call.record.id)
        if user is None:
            raise Refusal(Result.UNIDENTIFIED, Reason.NO_INPUT)
        call.record.concern(session, user.id, call.vocabulary.name)
    call.address(user, enrolled=None)
    call.announce()
    key = yield from call.ask_keys(Topic.CALL_BACK, 1, (KEY_FOR_YES, KEY_FOR_PERSON).__contains__)
    if key is None:
        raise Refusal(Result.UNIDENTIFIED, Reason.NO_INPUT)
    with call.service.database.writing() as session:
        callbacks.reached(session, call_back)
    if key == KEY_FOR_PERSON:
        raise Refusal(Result.UNIDENTIFIED, Reason.ASKED_FOR_PERSON)
    call.leave_door_shut()
    return claim_by_number(call, user.number)


def _by_caller_id(call: Call) -> User | None:
    origin, country = call.record.origin, call.service.settings.country
    with call.service.database.reading() as session:
        return only_user_with_phone(session, printable(origin.caller_id), country, trial=origin.trial)


def _keyed(call: Call, keys: str) -> Claim:
    if keys == KEY_FOR_PERSON:
        raise Refusal(Result.UNIDENTIFIED, Reason.ASKED_FOR_PERSON)
    return claim_by_number(call, keys)


def _by_id_word(call: Call) -> Script[Claim]:
    service, problem = call.service, None
    # While the prompt plays: after an enrolment or an erasure, a very large site needs half a second to catch up.
    service.background.submit(service.id_words.index, owed=True)
    for _ in range(_TRIES_AT_ID_WORD):
        reply = yield call.ask(Topic.ID_WORD, speech=True, keys=NUMBER_DIGITS * call.point.keypad, problem=problem)
        if isinstance(reply, str) and reply.isdigit():
            return _keyed(call, reply)
        problem = Problem.NO_SPEECH
        if len(samples := speech_of(reply)):
            owner = call.heard(samples, service.id_words.identify)
            if owner is not None and (user := _only_user(call, id=owner)):
                return Claim(user.number, user)
            problem = Problem.NOT_RECOGNISED
            with service.database.writing() as session:
                call.source.count_failure(session)
    if call.point.keypad:
        return (yield from by_keypad(call, problem))
    raise Refusal(Result.UNIDENTIFIED, Reason.NO_INPUT if problem is Problem.NO_SPEECH else Reason.UNKNOWN_ID_WORD)


def _only_user(call: Call, **columns: str | int) -> User | None:
    with call.service.database.reading() as session:
        return only_user(session, trial=call.record.origin.trial, **columns)
