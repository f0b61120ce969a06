"""What is taken from a call once its owner is proven: each word's health, new references, and the site's corpus."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from ivr import clock
from ivr.access.call import Call
from ivr.access.health import Health
from ivr.access.proof import Proof
from ivr.access.references import Recorded, Take, new_take
from ivr.audio.files import to_pcm
from ivr.scoring.adaptation import retained
from ivr.scoring.engine import Answer
from ivr.store.tables import KeptAnswer, Voice


def note_answers(session: Session, call: Call, proof: Proof) -> None:
    """Part of the transaction that admits the caller."""
    if proof.voice is None or (voice := session.get(Voice, proof.voice.id, with_for_update=True)) is None:
        return
    voice.health = proof.health_after(voice.health).stored()  # a word may have been repaired since the call began
    if call.service.settings.privacy.keep_audio_days:
        session.add_all(
            KeptAnswer(
                user_id=voice.user_id,
                vocabulary=voice.vocabulary,
                words=" ".join(answer.words),
                call=call.draft.call,
                recorded_at=clock.now(),
                audio=call.service.vault.seal(session, KeptAnswer.audio, voice.user_id, to_pcm(answer.samples)),
            )
            for answer, judgement in proof.judged
            if judgement.verdict.about_voice
        )


def learn_later(call: Call, proof: Proof, spoiled: str | None = None, repairs: Sequence[Answer] = ()) -> None:
    """Add the call's lessons, and put `repairs` in the place of the references that hold the `spoiled` word."""
    service, voice, engine, words = call.service, proof.voice, proof.engine, call.vocabulary.words
    # A word in doubt is not learnt: that would hide a spoiled reference, and leave it in place.
    lessons = [each for each in proof.lessons if service.settings.scoring.adaptation and proof.health.sound(each.words)]
    new = [new_take(answer.samples, answer.words, call.draft.call, Recorded.REPAIR) for answer in repairs]
    new += [new_take(answer.samples, answer.words, call.draft.call, Recorded.LEARNT) for answer in lessons]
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
                row.health = Health(words, {word: old for word, old in row.health.items() if word != replaced}).stored()

    service.background.submit(learn, owed=bool(repairs))
