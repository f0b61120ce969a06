"""The script of a verification call."""

from ivr.access.flows.admission import admit, begin_try, refuse_if_declined, require_open
from ivr.access.flows.call import Call, Refusal, Script, speech_of
from ivr.access.flows.doubts import phone_of
from ivr.access.flows.identification import Claim, identify
from ivr.access.flows.keyed_pins import ask_pin, choose_pin, require_pin
from ivr.access.flows.learning import Repair
from ivr.access.flows.proof import Proof
from ivr.access.flows.takes import TooManyRetakes, record_takes, takes_on_record
from ivr.access.steps import KEY_FOR_PERSON, KEY_FOR_PIN, PROBLEM_OF, Notice, Topic
from ivr.outcomes import Doubt, Outcome, Reason, Result
from ivr.scoring.answer import Answer
from ivr.scoring.verdicts import Flaw
from ivr.store.queries.references import Recorded, reference_facts
from ivr.store.queries.watch.alerts import is_under_attack
from ivr.store.queries.watch.phones import has_passed_from
from ivr.vocabulary import TAKES_A_WORD

_STRUGGLING_AFTER_ANSWERS = 3


def verify(call: Call, passed: str) -> Script[Outcome]:
    require_open(call)
    claim = yield from identify(call, passed)
    user = claim.user
    by_pin = user and user.declined_at and user.pin and user.pin_instead and call.point.pin_instead
    if not by_pin:
        refuse_if_declined(call, claim)
    begin_try(call, claim)
    if not by_pin:
        proof = Proof(call, claim)
        if (yield from prove_by_voice(call, proof, pin_instead=call.point.pin_instead)):
            return (yield from conclude(call, claim, proof, can_ask_more=True))
    pin = yield from ask_pin(call)
    require_pin(call, claim, pin, alone=True)
    return admit(call, claim, None, Reason.PIN)


def conclude(call: Call, claim: Claim, proof: Proof, *, can_ask_more: bool) -> Script[Outcome]:
    """All that follows the answers, on a call and through the API alike."""
    if doubt := proof.doubt:
        how = yield from _settle_doubt(call, claim, proof, doubt)
        proof.require(with_pin=True)
    else:
        proof.require()
        how = (yield from second_factor(call, claim)) if call.point.pin else Reason.VOICE
    spoiled = proof.health.failing[0] if can_ask_more and proof.beyond_doubt and proof.health.failing else None
    repairs = (yield from _record_anew(call, proof, spoiled)) if spoiled else []
    first_pin = None
    if can_ask_more and _may_choose_first_pin(call, claim, proof):
        call.tell(Notice.FIRST_PIN)
        first_pin = yield from choose_pin(call, optional=True)
    repair = Repair(spoiled, repairs) if spoiled and repairs else None
    return admit(call, claim, proof, how, first_pin, learning=call.service.settings.scoring.adaptation, repair=repair)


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


def _settle_doubt(call: Call, claim: Claim, proof: Proof, doubt: Doubt) -> Script[Reason]:
    call.record.note_doubt(doubt)
    if not (pin := (yield from ask_pin(call))):
        raise Refusal(Result.REJECTED, Reason.PIN_NOT_GIVEN)
    # A voice that is like the stand-in's proves nothing, even with the PIN of a user who has not enrolled.
    require_pin(call, claim if proof.voice else Claim(claim.key, None), pin)
    return doubt.resolved


def _may_choose_first_pin(call: Call, claim: Claim, proof: Proof) -> bool:
    """Whoever chooses it can pass from anywhere, so nothing about the call may be doubtful."""
    user = claim.user
    if not (user and not user.pin and call.point.pin_when_in_doubt and proof.beyond_doubt and phone_of(call)):
        return False
    with call.service.database.reading() as session:
        return not is_under_attack(session) and has_passed_from(session, user.id, call.record.origin)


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
