"""The script of a verification call."""

from ivr.access.flows.admission import admit, begin_try, require_open
from ivr.access.flows.call import Call, Refusal, Script, speech_of
from ivr.access.flows.identification import Claim, identify
from ivr.access.flows.learning import learn_later
from ivr.access.flows.proof import Proof
from ivr.access.flows.takes import TooManyRetakes, record_takes, takes_on_record
from ivr.access.limits import spend_try
from ivr.access.people import pins
from ivr.access.steps import KEY_FOR_PERSON, KEY_FOR_PIN, PIN_DIGITS, PROBLEM_OF, Topic
from ivr.outcomes import Outcome, Reason, Result
from ivr.scoring.answer import Answer
from ivr.scoring.verdicts import Flaw
from ivr.store.queries.lockouts import PIN_CLAIM, forgive
from ivr.store.queries.references import Recorded, reference_facts
from ivr.vocabulary import TAKES_A_WORD

_STRUGGLING_AFTER_ANSWERS = 3


def verify(call: Call, passed: str) -> Script[Outcome]:
    require_open(call)
    claim = yield from identify(call, passed)
    begin_try(call, claim)
    proof = Proof(call, claim)
    if not (yield from prove_by_voice(call, proof, pin_instead=call.point.pin_instead)):
        pin = yield from ask_pin(call)
        require_pin(call, claim, pin, alone=True)
        return admit(call, claim, None, Reason.PIN)
    return (yield from conclude(call, claim, proof, can_repair=True))


def conclude(call: Call, claim: Claim, proof: Proof, *, can_repair: bool) -> Script[Outcome]:
    """All that follows the answers, on a call and through the API alike."""
    proof.require()
    how = (yield from second_factor(call, claim)) if call.point.pin else Reason.VOICE
    spoiled = proof.health.failing[0] if can_repair and proof.confident and proof.health.failing else None
    repairs = (yield from _record_anew(call, proof, spoiled)) if spoiled and call.service.background.give_room() else []
    outcome = admit(call, claim, proof, how)
    if call.record.result is Result.ACCEPTED:
        learn_later(call, proof, spoiled, repairs)
    return outcome


def prove_by_voice(call: Call, proof: Proof, *, pin_instead: bool) -> Script[bool]:
    """True once the voice is decided, and False if the caller turns to their PIN.

    A phrase stays until it has been answered, so silence and bad audio bring no other.
    """
    call.be_brief(proof.expert)
    phrase, problem = proof.next_phrase(), None
    while not proof.decided:
        keys = int(call.point.keypad)
        reply = yield call.ask(
            Topic.CHALLENGE, phrase=phrase, problem=problem, speech=True, keys=keys, pin_instead=pin_instead
        )
        if isinstance(reply, str) and reply == KEY_FOR_PERSON:
            raise Refusal(Result.UNIDENTIFIED, Reason.ASKED_FOR_PERSON)
        if isinstance(reply, str) and reply == KEY_FOR_PIN and pin_instead:
            return False
        judgement = proof.judge(phrase, speech_of(reply))
        if judgement.verdict.about_voice:
            phrase, problem = proof.next_phrase(), None
        else:
            phrase, problem = proof.past_spoiled_word(phrase), PROBLEM_OF[judgement.flaw or Flaw.NOISY]
        if not proof.decided and (problem or len(proof.judged) >= _STRUGGLING_AFTER_ANSWERS):
            call.be_brief(False)
    return True


def second_factor(call: Call, claim: Claim) -> Script[Reason]:
    """What the caller has now proven. Without a PIN that is the voice alone, which will not be enough."""
    if not (claim.user and claim.user.pin):
        return Reason.VOICE
    pin = yield from ask_pin(call)
    require_pin(call, claim, pin)
    return Reason.VOICE_AND_PIN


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


def _record_anew(call: Call, proof: Proof, word: str) -> Script[list[Answer]]:
    """The enrolment's own phrases with that word, so that the other words in them lose nothing."""
    with call.service.database.reading() as session:
        own = reference_facts(session, proof.voice.user_id) if proof.voice else []
    texts = [each.words for each in own if each.vocabulary == call.vocabulary.name and each.source != Recorded.LEARNT]
    phrases = [call.vocabulary.phrase(text.split()) for text in texts if word in text.split()][:TAKES_A_WORD]
    phrases += [call.vocabulary.challenge(include=[word]) for _ in range(TAKES_A_WORD - len(phrases))]
    earlier = takes_on_record(call, proof.engine, proof.voice, without=word) if proof.voice else []
    try:
        return (
            yield from record_takes(
                call, proof.engine, Topic.REPAIR, phrases, retakes=1, earlier=earlier, other_handset=True
            )
        )
    except TooManyRetakes:
        return []
