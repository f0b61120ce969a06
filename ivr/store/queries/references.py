"""References and answers, on their way into and out of the database."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

import numpy as np
from sqlalchemy import ColumnElement, bindparam, delete, select, update
from sqlalchemy.orm import Session

from ivr import clock
from ivr.audio import Samples
from ivr.audio.conditioning import conditioned
from ivr.audio.files import from_pcm, to_pcm
from ivr.scoring.answer import Answer
from ivr.scoring.fingerprint import Fingerprint, fingerprint, is_outdated
from ivr.scoring.voiceprint import Reference, retained
from ivr.store.tables import HeardAnswer, KeptAnswer, StoredReference, User, Voice
from ivr.store.vault import Vault

# Answers of calls that failed are counted apart, so that an impostor cannot push the owner's out.
_PROVEN_ANSWERS_KEPT, _OTHER_ANSWERS_KEPT = 50, 12

_FINGERPRINTS = {
    table.fingerprint: select(table.fingerprint).where(table.user_id == bindparam("user"))
    for table in (StoredReference, HeardAnswer)
}
_NEWEST_HEARD = (
    select(HeardAnswer.id)
    .filter_by(user_id=bindparam("user"), proven=bindparam("kind"))
    .order_by(HeardAnswer.id.desc())
)
_FORGET_SURPLUS = delete(HeardAnswer).where(HeardAnswer.id.in_(_NEWEST_HEARD.offset(bindparam("kept"))))


class Recorded(StrEnum):
    """How a reference came to be."""

    ENROLMENT = "enrolment"
    TOP_UP = "top_up"
    REPAIR = "repair"
    LEARNT = "learnt"


@dataclass(frozen=True, eq=False)
class Take:
    reference: Reference
    source: Recorded
    id: int | None = None
    """None until it is stored."""
    recorded_at: datetime | None = None
    fingerprint: Fingerprint | None = None
    """Where it has been worked out already."""


@dataclass(frozen=True)
class ReferenceFacts:
    id: int
    vocabulary: str
    words: str
    call: str
    source: str
    recorded_at: datetime


@dataclass(frozen=True, eq=False)
class Recording:
    number: str
    vocabulary: str
    words: str
    call: str
    recorded_at: datetime
    samples: Samples


def new_take(samples: Samples, words: Sequence[str], call: str, source: Recorded, phone: str = "") -> Take:
    """Rounded as it will be stored, so that a model rebuilt later is the same model."""
    return Take(
        Reference(from_pcm(to_pcm(samples)), tuple(words), call, source is Recorded.LEARNT, phone, _week(clock.now())),
        source,
    )


def take_of(answer: Answer, call: str, source: Recorded, phone: str = "") -> Take:
    return replace(new_take(answer.samples, answer.words, call, source, phone), fingerprint=answer.fingerprint)


def _week(moment: datetime) -> int:
    return moment.toordinal() // 7


def read_take(vault: Vault, row: StoredReference) -> Take:
    samples, source = from_pcm(vault.open(StoredReference.audio, row.user_id, row.audio)), Recorded(row.source)
    reference = Reference(
        samples, tuple(row.words.split()), row.call, source is Recorded.LEARNT, row.phone, _week(row.recorded_at)
    )
    return Take(reference, source, row.id, row.recorded_at)


def read_takes(session: Session, vault: Vault, voice: Voice) -> list[Take]:
    """Oldest first."""
    owned = select(StoredReference).filter_by(voice_id=voice.id, user_id=voice.user_id)
    return [read_take(vault, row) for row in session.scalars(owned.order_by(StoredReference.id))]


def write_takes(session: Session, vault: Vault, voice: Voice, takes: Sequence[Take]) -> None:
    """Make these the voice's references: add the new ones, and drop any that are not among them."""
    kept = [take.id for take in takes if take.id is not None]
    _delete(session, (StoredReference.voice_id == voice.id) & StoredReference.id.not_in(kept))
    _insert(session, vault, voice, [take for take in takes if take.id is None])


def add_takes(session: Session, vault: Vault, voice: Voice, takes: Sequence[Take], *, without: str | None) -> None:
    """Drops the references that these push out, and those with the word `without`. No audio is read."""
    row, no_audio = StoredReference, np.zeros(0, np.float32)
    query = select(row.id, row.words, row.source, row.phone, row.recorded_at).filter_by(voice_id=voice.id)
    old = {
        key: Reference(no_audio, tuple(words.split()), "", source == Recorded.LEARNT, phone, _week(at))
        for key, words, source, phone, at in session.execute(query.order_by(row.id))
    }
    keys = [key for key, reference in old.items() if without not in reference.words]
    places = retained([*(old[key] for key in keys), *(take.reference for take in takes)])
    if dropped := old.keys() - {keys[place] for place in places if place < len(keys)}:
        _delete(session, row.id.in_(dropped))
    _insert(session, vault, voice, [takes[place - len(keys)] for place in places if place >= len(keys)])
    voice.version, voice.model_behind = voice.version + 1, True


def _delete(session: Session, which: ColumnElement[bool]) -> None:
    session.execute(delete(StoredReference).where(which))


def _insert(session: Session, vault: Vault, voice: Voice, takes: Sequence[Take]) -> None:
    for take in takes:
        reference, owner = take.reference, voice.user_id
        heard = _fingerprint_of(take)
        row = StoredReference(
            voice_id=voice.id,
            user_id=owner,
            words=" ".join(reference.words),
            call=reference.call,
            source=take.source,
            phone=reference.phone,
            recorded_at=clock.now(),
            fingerprint=vault.seal(session, StoredReference.fingerprint, owner, heard),
            audio=vault.seal(session, StoredReference.audio, owner, to_pcm(reference.samples)),
        )
        session.add(row)


def renew_fingerprints(session: Session, vault: Vault, voice: Voice, takes: Sequence[Take]) -> None:
    """Those from release 0.1 have no contour."""
    by_id = {take.id: take for take in takes}
    query = select(StoredReference.id, StoredReference.fingerprint).filter_by(voice_id=voice.id)
    for row, sealed in session.execute(query).all():
        if row in by_id and is_outdated(vault.open(StoredReference.fingerprint, voice.user_id, sealed)):
            renewed = vault.seal(session, StoredReference.fingerprint, voice.user_id, _fingerprint_of(by_id[row]))
            session.execute(update(StoredReference).filter_by(id=row).values(fingerprint=renewed))


def _fingerprint_of(take: Take) -> bytes:
    return (take.fingerprint or fingerprint(conditioned(take.reference.samples))).to_bytes()


def reference_facts(session: Session, user_id: int) -> list[ReferenceFacts]:
    row = StoredReference
    query = select(row.id, Voice.vocabulary, row.words, row.call, row.source, row.recorded_at).join(Voice)
    return [ReferenceFacts(*facts) for facts in session.execute(query.where(row.user_id == user_id).order_by(row.id))]


def reference_audio(session: Session, vault: Vault, user_id: int, reference: int) -> Samples | None:
    row = session.scalar(select(StoredReference).filter_by(id=reference, user_id=user_id))
    return read_take(vault, row).reference.samples if row else None


def recordings_of(session: Session, vault: Vault, user_id: int) -> list[Recording]:
    """Their references, then the answers that the site has kept, less those that became references."""
    found: dict[tuple[str, bytes], Recording] = {}
    number = session.scalar(select(User.number).filter_by(id=user_id)) or ""
    references = select(StoredReference, Voice.vocabulary).join(Voice).where(Voice.user_id == user_id)
    kept = select(KeptAnswer, KeptAnswer.vocabulary).filter_by(user_id=user_id)
    for table, query in ((StoredReference, references), (KeptAnswer, kept)):
        for row, vocabulary in session.execute(query.order_by(table.id)):
            pcm = vault.open(table.audio, user_id, row.audio)
            recording = Recording(number, vocabulary, row.words, row.call, row.recorded_at, from_pcm(pcm))
            found.setdefault((row.call, pcm), recording)
    return list(found.values())


def keep_answer(session: Session, vault: Vault, voice: Voice, call: str, answer: Answer) -> None:
    audio = vault.seal(session, KeptAnswer.audio, voice.user_id, to_pcm(answer.samples))
    facts = {"vocabulary": voice.vocabulary, "words": " ".join(answer.words), "call": call}
    session.add(KeptAnswer(user_id=voice.user_id, recorded_at=clock.now(), audio=audio, **facts))


def heard_before(session: Session, vault: Vault, user_id: int) -> list[Fingerprint]:
    """Of all the user's references, in any vocabulary, and of their latest answers."""
    return [
        Fingerprint.from_bytes(vault.open(column, user_id, sealed))
        for column, query in _FINGERPRINTS.items()
        for sealed in session.scalars(query, {"user": user_id})
    ]


def remember(session: Session, vault: Vault, user_id: int, heard: Sequence[Fingerprint], *, proven: bool) -> None:
    session.add_all(
        HeardAnswer(
            user_id=user_id,
            proven=proven,
            fingerprint=vault.seal(session, HeardAnswer.fingerprint, user_id, each.to_bytes()),
        )
        for each in heard
    )
    which = {"user": user_id, "kind": proven, "kept": _PROVEN_ANSWERS_KEPT if proven else _OTHER_ANSWERS_KEPT}
    session.execute(_FORGET_SURPLUS, which, execution_options={"synchronize_session": False})
