"""What is taken from a call once its owner is proven: each word's health, new references, and the site's corpus."""

from collections.abc import Sequence

from ivr.access.flows.call import Call
from ivr.access.flows.proof import Proof
from ivr.scoring.answer import Answer
from ivr.scoring.checks.health import Health
from ivr.scoring.voiceprint import retained
from ivr.store.database import Session
from ivr.store.queries.references import Recorded, Take, keep_answer, new_take
from ivr.store.queries.voices import voice_by_id, write_health


def note_answers(session: Session, call: Call, proof: Proof) -> None:
    """Part of the transaction that admits the caller."""
    if proof.voice is None or (voice := voice_by_id(session, proof.voice.id, for_update=True)) is None:
        return
    write_health(voice, proof.health_after(voice.health))  # a word may have been repaired since the call began
    for answer, judgement in proof.judged if call.service.settings.privacy.keep_audio_days else ():
        if judgement.verdict.about_voice:
            keep_answer(session, call.service.vault, voice, call.record.call, answer)


def learn_later(
    call: Call, proof: Proof, spoiled: str | None = None, repairs: Sequence[Answer] = (), *, with_pin: bool
) -> None:
    """Learn the call's best answers, and put `repairs` in place of the references that hold the `spoiled` word."""
    service, voice, engine, words = call.service, proof.voice, proof.engine, call.vocabulary.words
    to_learn = proof.to_learn(with_pin=with_pin) if service.settings.scoring.adaptation else []
    phone = service.vault.digest("phone", call.record.origin.peer, call.record.origin.caller_id)
    new = [new_take(answer.samples, answer.words, call.record.call, Recorded.REPAIR) for answer in repairs]
    new += [new_take(answer.samples, answer.words, call.record.call, Recorded.LEARNT, phone) for answer in to_learn]
    replaced = spoiled if repairs else None
    if voice is None or not new:
        return

    def change(old: list[Take]) -> list[Take]:
        takes = [take for take in old if replaced not in take.reference.words] + new
        return [takes[index] for index in retained([take.reference for take in takes])]

    def learn() -> None:
        revision = service.voices.prepare(voice, engine, change)
        with service.database.writing() as session:
            if (row := service.voices.apply(session, revision)) and replaced:
                write_health(row, Health(words, {word: old for word, old in row.health.items() if word != replaced}))

    service.background.submit(learn, owed=bool(repairs))
