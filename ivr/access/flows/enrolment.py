"""The scripts of an enrolment, begun by a code or by an administrator."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from ivr.access.flows.admission import admit, begin_try, refuse_if_declined, require_open
from ivr.access.flows.call import Call, Refusal, Script
from ivr.access.flows.doubts import phone_of
from ivr.access.flows.identification import by_keypad, claim_by_number, take_language
from ivr.access.flows.keyed_pins import choose_pin
from ivr.access.flows.proof import Proof
from ivr.access.flows.registration import Overtaken, Registration
from ivr.access.flows.takes import record_takes, takes_on_record
from ivr.access.flows.top_ups import prove_owner, require_own_voice
from ivr.access.flows.verification import prove_by_voice, second_factor
from ivr.access.limits import Source
from ivr.access.people.details import is_user_number
from ivr.access.steps import CODE_DIGITS, KEY_FOR_NO, KEY_FOR_YES, NUMBER_DIGITS, Notice, Problem, Topic
from ivr.access.watch.enrolments import compare_enrolment
from ivr.outcomes import Kind, Outcome, Reason, Result
from ivr.scoring.answer import Answer
from ivr.store.queries.audit import identity, note, voice_actor
from ivr.store.queries.codes import live_code, spend_code
from ivr.store.queries.consent import mark_declined
from ivr.store.queries.references import Recorded, Take, new_take
from ivr.store.queries.users import user_by_id
from ivr.store.queries.voices import vocabularies_of, voice_of
from ivr.store.queries.watch.phones import remember_phone
from ivr.store.tables import ID_WORD, EnrolmentCode, User
from ivr.vocabulary import TAKES_A_WORD, Phrase, family_of, vocabulary_for

_CHOICES_OF_ID_WORD = 3
_TRIES_AT_TOP_UP = 2
_SECONDS_BESIDE_TAKES, _SECONDS_A_TAKE, _SECONDS_A_WORD = 40, 1.5, 1.3
_YES_OR_NO = (KEY_FOR_YES, KEY_FOR_NO)


@dataclass(frozen=True)
class Permit:
    """Leave to enrol one user: a code's digest, or the administrator who gave it."""

    user_id: int
    top_up: bool
    code: str | None = None
    administrator: str | None = None
    rung: bool = False
    """The code came with our own call, so whoever answered has not shown that they know it."""
    own_words: bool = True
    """The code names no vocabulary, so the user's language chooses among the access point's."""


def enrol_by_code(call: Call, given: str) -> Script[Outcome]:
    service, source = call.service, Source(call.service.store, call.record.access_point, call.record.origin, codes=True)
    found: list[EnrolmentCode] = []

    def look_up(digits: str) -> bool:
        with service.database.writing() as session:
            if source.throttled(session, hold=True):
                raise Refusal(Result.BUSY, Reason.THROTTLED)
            if code := live_code(session, service.people.code_digest(digits), trial=call.record.origin.trial):
                found.append(code)
            else:
                source.count_failure(session)
        return bool(found)

    if not (look_up(given) if given else (yield from call.ask_keys(Topic.CODE, CODE_DIGITS, look_up))):
        raise Refusal(Result.UNIDENTIFIED, Reason.WRONG_CODE)
    code = found[0]
    if code.vocabulary and code.vocabulary != call.vocabulary.name:
        call.switch_to(service.vocabularies[code.vocabulary])
    rung = bool(given) and not call.record.origin.trial
    return (
        yield from _enrol(
            call, Permit(code.user_id, code.top_up, code=code.digest, rung=rung, own_words=not code.vocabulary)
        )
    )


def enrol_by_administrator(call: Call) -> Script[Outcome]:
    require_open(call)
    claim = yield from by_keypad(call)
    take_language(call, claim)
    refuse_if_declined(call, claim)
    begin_try(call, claim)
    proof = Proof(call, claim)
    yield from prove_by_voice(call, proof, pin_instead=False)
    proof.require()
    outcome = admit(call, claim, proof, (yield from second_factor(call, claim)))
    if outcome.result is not Result.ACCEPTED:
        return outcome

    call.begin_again(Kind.ENROLMENT)
    number = yield from call.ask_keys(
        Topic.WHOM_TO_ENROL, NUMBER_DIGITS, lambda keys: is_user_number(keys) and claim_by_number(call, keys).user
    )
    if not (user := claim_by_number(call, number or "").user):
        raise Refusal(Result.UNIDENTIFIED, Reason.NO_INPUT)
    with call.service.database.reading() as session:
        names = vocabularies_of(session, user.id)
    usual = call.service.vocabularies[call.point.vocabulary]
    enrolled = vocabulary_for(call.service.vocabularies, usual, user.language, names).name in names
    top_up = enrolled and (yield from _choice(call, Topic.TOP_UP, _YES_OR_NO)) == KEY_FOR_YES
    yield from _choice(call, Topic.HAND_OVER, (KEY_FOR_YES,))
    call.forget_language()
    return (yield from _enrol(call, Permit(user.id, top_up, administrator=claim.key)))


def _enrol(call: Call, permit: Permit) -> Script[Outcome]:
    service, points = call.service, call.service.settings.access_points.values()
    with service.database.writing() as session:
        user = _enrollable(user_by_id(session, permit.user_id))
        enrolled = vocabularies_of(session, user.id) if permit.top_up else ()
        call.address(user, enrolled=enrolled if permit.own_words else None)
        vocabulary = call.vocabulary
        call.record.concern(session, user.id, vocabulary.name)
        voice = voice_of(session, user.id, vocabulary.name) if permit.top_up else None
        has_id_word = voice_of(session, user.id, ID_WORD) is not None
    registration = Registration(service, vocabulary)
    keeps_audio = service.settings.privacy.keep_audio_days > 0
    here = [
        each for each in points if vocabulary in family_of(service.vocabularies, service.vocabularies[each.vocabulary])
    ]
    script = vocabulary.short_script() if voice else vocabulary.script()
    if permit.rung:
        call.announce(user.number)
    call.tell(Notice.WELCOME, _duration(script))

    proven = not permit.rung
    if voice and not proven:
        proven = yield from prove_owner(call, user, has_id_word=has_id_word)
    if voice is None:
        listens = registration.may_listen = any(point.listen for point in here)
        if (
            yield from _choice(call, Topic.CONSENT, _YES_OR_NO, keeps_audio=keeps_audio, listens=listens)
        ) == KEY_FOR_NO:
            _note_declined(call, user)
            if not any(point.pin_instead for point in points):
                raise Refusal(Result.DENIED, Reason.NO_CONSENT)
            registration.pin_hash = yield from _choose_pin(call)
            return _store(call, permit, registration, Reason.PIN_ONLY)
        registration.consent = f"by key, in language {call.language}" + (", with answers kept" if keeps_audio else "")
        registration.wording = call.wording

    needs_id_word = any(point.identify == "id_word" for point in here) and not (voice and has_id_word)
    id_word = (yield from _choose_id_word(call, user)) if needs_id_word and not user.trial else []

    engine = service.engines.of(vocabulary)
    call.listen_with(engine)
    earlier = takes_on_record(call, engine, voice) if voice else []
    answers = yield from record_takes(call, engine, Topic.TAKE, script, earlier=earlier, other_handset=bool(voice))
    if voice:
        require_own_voice(call, engine, voice, answers, proven=proven)
    goat = voice is None and engine.is_goat(answers)
    if goat:
        answers += yield from record_takes(call, engine, Topic.TAKE, vocabulary.short_script(), earlier=answers)
    if not user.pin and (user.admin or user.pin_instead or any(point.pin or point.pin_when_in_doubt for point in here)):
        registration.pin_hash = yield from _choose_pin(call)

    if id_word:  # The models are built last, so that the caller waits only once.
        registration.id_word(id_word)
    if voice is None:
        registration.new_voice(engine, _takes(call, answers, Recorded.ENROLMENT), goat=goat)
        return _store(call, permit, registration, Reason.NEW_VOICE)
    for _ in range(_TRIES_AT_TOP_UP):
        registration.top_up(engine, voice, _takes(call, answers, Recorded.TOP_UP))
        with suppress(Overtaken):  # Adaptation from a call just before may get there first.
            return _store(call, permit, registration, Reason.TOP_UP)
    raise Refusal(Result.ERROR, Reason.FAULT)


def _duration(script: Sequence[Phrase]) -> Notice:
    seconds = _SECONDS_BESIDE_TAKES + sum(_SECONDS_A_TAKE + _SECONDS_A_WORD * len(each.words) for each in script)
    return Notice.ONE_MINUTE if seconds < 75 else Notice.TWO_MINUTES if seconds < 150 else Notice.SOME_MINUTES


def _note_declined(call: Call, user: User) -> None:
    """An earlier consent stands until it is withdrawn: a slip of the finger must not delete a voice."""
    with call.service.database.writing() as session:
        if (row := user_by_id(session, user.id, for_update=True)) and not vocabularies_of(session, user.id):
            mark_declined(row)
            note(session, voice_actor(user.number), "decline", user.id)


def _store(call: Call, permit: Permit, registration: Registration, how: Reason) -> Outcome:
    """The code is spent only here, so a call that breaks off can be made again."""
    with call.service.database.writing() as session:
        user = _enrollable(user_by_id(session, permit.user_id, for_update=True))
        if permit.administrator:
            note(session, voice_actor(permit.administrator), "enrol", user.id, f"{call.vocabulary.name}, {how}")
        elif not spend_code(session, permit.code):
            raise Refusal(Result.UNIDENTIFIED, Reason.WRONG_CODE)
        registration.write(session, user)
        if how is not Reason.PIN_ONLY and (phone := phone_of(call)):
            remember_phone(session, user.id, phone)
        user.pin_instead = user.pin_instead or how is Reason.PIN_ONLY
        call.record.finish(session, call.service.vault, Result.ENROLLED, how)
    if how is Reason.NEW_VOICE and not user.trial:
        compare = partial(compare_enrolment, call.service, user.id, call.vocabulary, call.record.id)
        call.service.background.submit(compare, owed=True)
    call.service.background.submit(call.service.refresh_caches)
    return Outcome(Result.ENROLLED, how, user=identity(user))


def _enrollable(user: User | None) -> User:
    if user is None:
        raise Refusal(Result.UNIDENTIFIED, Reason.WRONG_CODE)
    if user.suspended:
        raise Refusal(Result.DENIED, Reason.SUSPENDED)
    return user


def _choice(call: Call, topic: Topic, choices: tuple[str, ...], **how: Any) -> Script[str]:
    if key := (yield from call.ask_keys(topic, 1, choices.__contains__, **how)):
        return key
    raise Refusal(Result.DENIED, Reason.NO_CONSENT if topic is Topic.CONSENT else Reason.NO_INPUT)


def _choose_id_word(call: Call, user: User) -> Script[list[Take]]:
    engine, problem = call.service.engines.of_id_words(), None
    call.service.background.submit(call.service.id_words.index, owed=True)  # while the prompt plays
    for _ in range(_CHOICES_OF_ID_WORD):
        answers = yield from record_takes(call, engine, Topic.NEW_ID_WORD, [None] * TAKES_A_WORD, problem=problem)
        if not call.service.id_words.index().confusable(answers, user.id):
            return _takes(call, answers, Recorded.ENROLMENT)
        problem = Problem.CONFUSABLE
    raise Refusal(Result.REJECTED, Reason.CONFUSABLE_ID_WORD)


def _choose_pin(call: Call) -> Script[str]:
    if hashed := (yield from choose_pin(call)):
        return hashed
    raise Refusal(Result.DENIED, Reason.NO_PIN)


def _takes(call: Call, answers: list[Answer], source: Recorded) -> list[Take]:
    return [new_take(answer.samples, answer.words, call.record.call, source) for answer in answers]
