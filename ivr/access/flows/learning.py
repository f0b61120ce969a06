"""What is taken from a call once its owner is proven: each word's health, new references, and the site's corpus."""

from collections.abc import Sequence
from dataclasses import dataclass

from ivr.access.flows.call import Call
from ivr.access.flows.proof import Proof
from ivr.scoring.answer import Answer
from ivr.scoring.checks.health import Health
from ivr.store.database import Session
from ivr.store.queries.references import Recorded, add_takes, keep_answer, take_of
from ivr.store.queries.voices import voice_by_id, write_health
from ivr.store.tables import Voice


@dataclass(frozen=True)
class Repair:
    """New takes, in place of the references that hold a spoiled word."""

    word: str
    answers: Sequence[Answer]


def note_answers(session: Session, call: Call, proof: Proof) -> Voice | None:
    """Part of the transaction that admits the caller. Returns the voice's row, locked."""
    if proof.voice is None or (voice := voice_by_id(session, proof.voice.id, for_update=True)) is None:
        return None
    write_health(voice, proof.health_after(voice.health))  # a word may have been repaired since the call began
    for answer, judgement in proof.judged if call.service.settings.privacy.keep_audio_days else ():
        if judgement.verdict.about_voice:
            keep_answer(session, call.service.vault, voice, call.record.call, answer)
    return voice


def store_references(
    session: Session, call: Call, voice: Voice, learnt: Sequence[Answer], repair: Repair | None
) -> None:
    """In the same transaction, so that neither load nor a crash loses them. The voiceprint follows later."""
    vault, origin = call.service.vault, call.record.origin
    phone = vault.digest("phone", origin.peer, origin.caller_id)
    takes = [take_of(answer, call.record.call, Recorded.LEARNT, phone) for answer in learnt]
    if repair:
        takes = [*(take_of(answer, call.record.call, Recorded.REPAIR) for answer in repair.answers), *takes]
        others = {word: health for word, health in voice.health.items() if word != repair.word}
        write_health(voice, Health(call.vocabulary.words, others))
    if takes:
        add_takes(session, vault, voice, takes, without=repair.word if repair else None)


def update_voiceprint_later(call: Call, voice: Voice, *, at_once: bool) -> None:
    """If this job is dropped, housekeeping finds the voice by its mark."""
    service, vocabulary = call.service, call.vocabulary
    service.background.submit(lambda: service.voices.refresh(voice, service.engines.of(vocabulary)), owed=at_once)
