"""Voices that are kept as a vector alone: those of refused calls, the watched ones, and each user's."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from sqlalchemy import bindparam, delete, distinct, func, select, update
from sqlalchemy.orm import Session

from ivr import clock
from ivr.audio import Floats
from ivr.outcomes import Result
from ivr.scoring.checks.likeness import HeardVoice
from ivr.store.tables import ID_WORD, Attempt, User, Voice
from ivr.store.vault import Sealed, Vault
from ivr.store.watch_tables import RefusedVoice, VoiceVector, WatchedVoice

_MOST_COMPARED = 500
_RUNNING = WatchedVoice.until.is_(None) | (WatchedVoice.until > bindparam("now"))
_WATCHED = select(WatchedVoice).where(_RUNNING).order_by(WatchedVoice.id.desc())


@dataclass(frozen=True, eq=False)
class Refused:
    attempt: int
    claim: str
    voice: HeardVoice


@dataclass(frozen=True, eq=False)
class Watched:
    id: int
    listed: bool
    vector: Floats


@dataclass(frozen=True, eq=False)
class UsersVector:
    user_id: int
    suspended: bool
    vector: Floats


def _sealed(session: Session, vault: Vault, column: Sealed, owner: object, vector: Floats) -> bytes:
    return vault.seal(session, column, owner, vector.astype("<f4").tobytes())


def _opened(vault: Vault, column: Sealed, owner: object, sealed: bytes) -> Floats:
    return np.frombuffer(vault.open(column, owner, sealed), "<f4")


def add_refusal(
    session: Session,
    vault: Vault,
    attempt: int,
    claim: str,
    user_id: int | None,
    stamp: str,
    voice: HeardVoice | None,
    *,
    grouped: bool,
) -> None:
    row = RefusedVoice(attempt_id=attempt, heard_at=clock.now(), claim=claim, user_id=user_id, grouped=grouped)
    row.stamp, row.claimed_likeness = stamp, voice.claimed_likeness if voice else 0
    row.vector = _sealed(session, vault, RefusedVoice.vector, attempt, voice.vector) if voice else None
    session.add(row)
    session.flush()


def ungrouped_refusals(session: Session, vault: Vault, stamp: str, since: datetime) -> list[Refused]:
    query = select(RefusedVoice).filter_by(stamp=stamp, grouped=False).where(RefusedVoice.heard_at > since)
    rows = session.scalars(query.order_by(RefusedVoice.heard_at.desc()).limit(_MOST_COMPARED))
    return [
        Refused(row.attempt_id, row.claim, HeardVoice(vector, row.claimed_likeness))
        for row in rows
        if (vector := _vector_of(vault, row)) is not None
    ]


def refused_vector(session: Session, vault: Vault, attempt: int) -> tuple[str, Floats] | None:
    """With its stamp."""
    row = session.get(RefusedVoice, attempt)
    return (row.stamp, vector) if row and (vector := _vector_of(vault, row)) is not None else None


def _vector_of(vault: Vault, row: RefusedVoice) -> Floats | None:
    return _opened(vault, RefusedVoice.vector, row.attempt_id, row.vector) if row.vector else None


def mark_grouped(session: Session, attempts: Sequence[int]) -> None:
    session.execute(update(RefusedVoice).where(RefusedVoice.attempt_id.in_(attempts)).values(grouped=True))


def claims_refused(session: Session, since: datetime) -> int:
    return session.scalars(select(func.count(distinct(RefusedVoice.claim))).where(RefusedVoice.heard_at > since)).one()


def calls_accepted(session: Session, since: datetime) -> int:
    # By time alone, so that no planner takes the index of results, which has nearly every call under this one.
    accepted = func.count().filter(Attempt.result == Result.ACCEPTED)
    return session.scalars(select(accepted).where(Attempt.started_at > since)).one()


def watched_rows(session: Session) -> Sequence[WatchedVoice]:
    return session.scalars(_WATCHED, {"now": clock.now()}).all()


def watched_voices(session: Session, vault: Vault, stamp: str | None) -> list[Watched]:
    return [
        Watched(row.id, row.until is None, _opened(vault, WatchedVoice.vector, row.stamp, row.vector))
        for row in watched_rows(session)
        if row.stamp == stamp
    ]


def watch(
    session: Session, vault: Vault, stamp: str, vector: Floats, attempt: int, until: datetime | None, note: str = ""
) -> None:
    row = WatchedVoice(created_at=clock.now(), until=until, attempt_id=attempt, note=note, stamp=stamp)
    row.vector = _sealed(session, vault, WatchedVoice.vector, stamp, vector)
    session.add(row)


def watched_row(session: Session, watched: int) -> WatchedVoice | None:
    return session.get(WatchedVoice, watched, with_for_update=True, populate_existing=True)


def add_to_watched(session: Session, vault: Vault, row: WatchedVoice, vector: Floats) -> None:
    total = _opened(vault, WatchedVoice.vector, row.stamp, row.vector) + vector
    row.vector = _sealed(session, vault, WatchedVoice.vector, row.stamp, total)


def stop_watching(session: Session, watched: int) -> None:
    session.execute(delete(WatchedVoice).filter_by(id=watched))


def voices_without_vector(session: Session, stamp: str) -> Sequence[Voice]:
    current = select(VoiceVector.voice_id).filter_by(stamp=stamp)
    query = select(Voice).join(User).where(~User.trial, Voice.vocabulary != ID_WORD, Voice.id.not_in(current))
    return session.scalars(query).all()


def write_vector(session: Session, vault: Vault, voice_id: int, stamp: str, vector: Floats) -> None:
    sealed = _sealed(session, vault, VoiceVector.vector, voice_id, vector)
    session.merge(VoiceVector(voice_id=voice_id, stamp=stamp, vector=sealed))


def users_vectors(session: Session, vault: Vault, stamp: str, *, besides: int) -> list[UsersVector]:
    query = select(VoiceVector.voice_id, VoiceVector.vector, User.id, User.suspended).select_from(VoiceVector)
    query = query.join(Voice).join(User).where(VoiceVector.stamp == stamp, User.id != besides)
    return [
        UsersVector(user_id, suspended, _opened(vault, VoiceVector.vector, voice_id, sealed))
        for voice_id, sealed, user_id, suspended in session.execute(query)
    ]
