"""Invitations, and how far each user has got."""

from collections.abc import Collection, Sequence
from datetime import datetime
from enum import StrEnum

from sqlalchemy import ColumnElement, Row, Select, case, delete, exists, func, select, update
from sqlalchemy.orm import Session

from ivr import clock
from ivr.store.staff_tables import Invitation
from ivr.store.tables import ID_WORD, EnrolmentCode, User, Voice

_IN_ONE_QUERY = 500

Invited = tuple[Invitation, User, EnrolmentCode]


class Stage(StrEnum):
    NOT_INVITED = "not_invited"
    QUEUED = "queued"
    UNDELIVERED = "undelivered"
    INVITED = "invited"
    EXPIRED = "expired"
    ENROLLED = "enrolled"
    DECLINED = "declined"
    SUSPENDED = "suspended"


def stage() -> ColumnElement[str]:
    """Of a user. A code that was issued by hand counts as an invitation."""
    live = EnrolmentCode.expires_at > clock.now()
    unsent = select(Invitation.user_id).join(EnrolmentCode, EnrolmentCode.digest == Invitation.code_digest)
    unsent = unsent.where(live, Invitation.way == "mail", Invitation.mails == 0)
    cases = [
        (User.suspended, Stage.SUSPENDED),
        (exists().where(Voice.user_id == User.id, Voice.vocabulary != ID_WORD), Stage.ENROLLED),
        (User.declined_at.is_not(None), Stage.DECLINED),
        (User.id.in_(unsent.where(Invitation.problem.is_not(None)).correlate(None)), Stage.UNDELIVERED),
        (User.id.in_(unsent.correlate(None)), Stage.QUEUED),
        (User.id.in_(select(EnrolmentCode.user_id).where(live).correlate(None)), Stage.INVITED),
        (User.id.in_(select(Invitation.user_id).correlate(None)), Stage.EXPIRED),
    ]
    return case(*((condition, value.value) for condition, value in cases), else_=Stage.NOT_INVITED.value)


def count_stages(session: Session) -> dict[Stage, int]:
    stages = select(stage().label("stage")).select_from(User).where(~User.trial).subquery()
    counts = dict(session.execute(select(stages.c.stage, func.count()).group_by(stages.c.stage)).all())
    return {each: counts.get(each, 0) for each in Stage}


def with_stages(
    session: Session, condition: ColumnElement[bool], only: Stage | None, limit: int | None = None, offset: int = 0
) -> list[tuple[User, Stage, Invitation | None, datetime | None]]:
    """By name, each with the end of their code."""
    ends = select(func.max(EnrolmentCode.expires_at)).where(EnrolmentCode.user_id == User.id).scalar_subquery()
    query = select(User, stage(), Invitation, ends).outerjoin(Invitation).where(condition, ~User.trial)
    query = (query.where(stage() == only.value) if only else query).order_by(User.folded_name, User.id)
    rows = session.execute(query.limit(limit).offset(offset))
    return [(user, Stage(at), invitation, end) for user, at, invitation, end in rows]


def _open() -> Select[Invitation, User, EnrolmentCode]:
    query = select(Invitation, User, EnrolmentCode).join(User, User.id == Invitation.user_id)
    query = query.join(EnrolmentCode, EnrolmentCode.digest == Invitation.code_digest)
    wanted = ~User.suspended & User.declined_at.is_(None) & Invitation.code.is_not(None)
    return query.where(wanted, EnrolmentCode.user_id == User.id, EnrolmentCode.expires_at > clock.now())


def open_invitations(session: Session, batch: str | None = None) -> list[Invited]:
    query = _open().order_by(User.folded_name, User.id)
    return [(*row,) for row in session.execute(query.where(Invitation.batch == batch) if batch else query)]


def open_handouts(session: Session, most: int) -> Sequence[Row[str, str, datetime, int]]:
    """The latest batches that were not mailed: each one's id, way and time, and how many of it are open."""
    facts = Invitation.batch, Invitation.way, Invitation.invited_at
    query = _open().where(Invitation.way != "mail").with_only_columns(*facts, func.count()).group_by(*facts)
    return session.execute(query.order_by(Invitation.invited_at.desc()).limit(most)).all()


def is_mail_due(session: Session) -> bool:
    return session.scalar(_open().where(Invitation.due_at <= clock.now()).limit(1)) is not None


def due_mails(session: Session, most: int) -> list[Invited]:
    query = _open().where(Invitation.due_at <= clock.now()).order_by(Invitation.due_at, User.id).limit(most)
    return [(*row,) for row in session.execute(query.with_for_update(of=Invitation, skip_locked=True))]


def invitation_of(session: Session, user_id: int, batch: str) -> Invitation | None:
    return session.scalar(select(Invitation).filter_by(user_id=user_id, batch=batch).with_for_update())


def invitation_facts(session: Session, user_id: int) -> dict[str, object] | None:
    """All but the code."""
    row = session.get(Invitation, user_id)
    return {key: getattr(row, key) for key in ("way", "invited_at", "mails", "problem")} if row else None


def code_digests(session: Session) -> set[str]:
    return set(session.scalars(select(EnrolmentCode.digest)))


def clear(session: Session, user_ids: Collection[int]) -> None:
    """Their invitations and codes."""
    ids: Sequence[int] = [*user_ids]
    for start in range(0, len(ids), _IN_ONE_QUERY):
        for table in (Invitation, EnrolmentCode):
            session.execute(delete(table).where(table.user_id.in_(ids[start : start + _IN_ONE_QUERY])))


def latest_dial(session: Session) -> str | None:
    return session.scalar(select(Invitation.dial).order_by(Invitation.invited_at.desc()).limit(1))


def forget_dead_codes(session: Session) -> None:
    dead = Invitation.code.is_not(None) & Invitation.code_digest.not_in(select(EnrolmentCode.digest))
    session.connection().execute(update(Invitation).where(dead).values(code=None, due_at=None))
