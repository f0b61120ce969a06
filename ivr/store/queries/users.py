"""Finding users. The commands, the console, both APIs and calls all ask here who is meant."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from enum import StrEnum
from functools import cache

from sqlalchemy import (
    ColumnElement,
    Select,
    Text,
    and_,
    bindparam,
    cast,
    delete,
    false,
    func,
    literal_column,
    or_,
    select,
    true,
)
from sqlalchemy.orm import InstrumentedAttribute, Session, aliased, selectinload

from ivr import clock
from ivr.errors import InputError
from ivr.outcomes import Result
from ivr.phones import plain_phone, same_phone
from ivr.store.queries.lockouts import PIN_CLAIM
from ivr.store.tables import Attempt, Lockout, User, Voice
from ivr.text import fold_name, plain, printable

REFUSALS_IN_A_ROW, REFUSALS_WITHIN = 3, timedelta(days=14)
"""With no success since, these mark a user as one who keeps failing."""

_LATEST_CALLS = 20_000
_MOST_LISTED = 10
_IN_ONE_QUERY = 500
_LAST_DIGITS = 5
"""No prefix reaches these, so every spelling ends in them."""
_COUNTRY_DIGITS, _INTERNATIONAL_DIGITS = 3, 10
_KINDS = {"number": "number", "external-id": "external ID", "name": "name"}
"""By the prefix that says which is meant, as in `external-id:482913`."""


class Concern(StrEnum):
    """Why an administrator may want to look at a user."""

    NOT_ENROLLED = "not_enrolled"
    NO_PIN = "no_pin"
    DECLINED = "declined"
    KEEPS_FAILING = "keeps_failing"
    LOCKED = "locked"
    SUSPENDED = "suspended"
    FAILING_WORDS = "failing_words"
    GOAT = "goat"
    EXPIRING = "expiring"
    TRIAL = "trial"


class Order(StrEnum):
    NAME = "name"
    NUMBER = "number"
    EXTERNAL_ID = "external_id"
    PHONE = "phone"
    ACTIVE_AT = "active_at"


class NoSuchUser(InputError):
    pass


def _stated(who: str) -> ColumnElement[bool] | None:
    """The condition for a text that says what kind of name it is. None for any other."""
    kind, text = _split(who)
    return _conditions(text)[kind] if kind else None


def user_row(session: Session, who: str, *, any_kind: bool = False, for_update: bool = False) -> User:
    """Without a prefix `who` is a user number or, with `any_kind`, whatever fits one user and no other."""
    kind, text = _split(who)
    kinds = [kind] if kind else list(_KINDS) if any_kind else ["number"]
    query = select(User).where(or_(*map(_conditions(text).__getitem__, kinds))).order_by(User.id).limit(_MOST_LISTED)
    users = session.scalars(query.with_for_update() if for_update else query).all()
    if not users:
        what = _KINDS[kinds[0]] if len(kinds) == 1 else "number, external ID or name"
        raise NoSuchUser(f'No user has the {what} "{text}".')
    if len(users) > 1:
        choices = ", ".join(f"number:{user.number} ({user.name}{_by_external_id(user, text)})" for user in users)
        raise InputError(f'"{text}" could be any of several users. Say which: {choices}.')
    return users[0]


def user_by_id(session: Session, user_id: int | None, *, for_update: bool = False) -> User | None:
    return session.get(User, user_id, with_for_update=for_update)


def only_user(session: Session, *, trial: bool, **columns: str | int) -> User | None:
    users = session.scalars(_with_columns(*columns), {"trial": trial, **columns}).all()
    return users[0] if len(users) == 1 else None


@cache
def _with_columns(*columns: str) -> Select[User]:
    return select(User).filter_by(**{name: bindparam(name) for name in ("trial", *columns)}).limit(2)


def only_user_with_phone(session: Session, phone: str, country: str | None, *, trial: bool) -> User | None:
    query = select(User).where(is_phone(session, User.phone, phone, country)).filter_by(trial=trial)
    users = session.scalars(query.limit(2)).all()
    return users[0] if len(users) == 1 else None


def real_users(session: Session) -> Sequence[User]:
    """All but the trial users."""
    return session.scalars(select(User).where(~User.trial).order_by(User.id)).all()


def numbers_and_external_ids(session: Session) -> tuple[set[str], set[str | None]]:
    return set(session.scalars(select(User.number))), set(session.scalars(select(User.external_id)))


def matching(text: str, concern: Concern | None = None, external_id: str | None = None) -> ColumnElement[bool]:
    """`text` is any parts of a name, number, external ID, phone or e-mail address, or `group:NAME`."""
    if (condition := _stated(text)) is None:
        condition = _searched(printable(text))
    if external_id is not None:
        condition &= User.external_id == printable(external_id)
    return condition & _of_concern(concern) if concern else condition


def _searched(text: str) -> ColumnElement[bool]:
    if text.lower().startswith("group:"):
        quoted = json.dumps("-".join(plain(text.partition(":")[2]).split()))
        return cast(User.groups, Text).contains(quoted, autoescape=True)
    details, words = User.number + " " + User.search_text, plain(text).replace(",", " ").split()
    condition = and_(true(), *(details.contains(word, autoescape=True) for word in words))
    # However a phone is dialled, it ends the same.
    if dialled := re.fullmatch(r"(\+|00)?0*([0-9]{3,})", plain_phone(text.replace("(0)", ""))):
        abroad = dialled[1] and len(dialled[2]) >= _INTERNATIONAL_DIGITS
        condition |= User.phone.contains(dialled[2][_COUNTRY_DIGITS:] if abroad else dialled[2])
    return condition


def _keeps_failing() -> ColumnElement[bool]:
    refused, later = aliased(Attempt), aliased(Attempt)
    # The empty text keeps SQLite from going by the index of results, in which the successes are nearly everything.
    succeeded = (later.result + "").in_([Result.ACCEPTED, Result.ENROLLED])
    since = select(later.id).where(later.user_id == refused.user_id, later.id > refused.id, succeeded)
    query = select(refused.user_id + literal_column("0")).where(
        refused.result.in_([Result.REJECTED, Result.LOCKED, Result.DENIED]),
        refused.id > select(func.max(Attempt.id) - _LATEST_CALLS).correlate(None).scalar_subquery(),
        refused.started_at > clock.now() - REFUSALS_WITHIN,
        ~since.exists(),
    )
    failing = query.group_by(query.selected_columns[0]).having(func.count() >= REFUSALS_IN_A_ROW)
    return User.id.in_(failing) & ~User.suspended & ~User.trial


def _of_concern(concern: Concern) -> ColumnElement[bool]:
    if concern is Concern.KEEPS_FAILING:
        return _keeps_failing()
    owners = select(Voice.user_id).correlate(None)
    locked = select(Lockout.claim).where(Lockout.until > clock.now()).correlate(None)
    return {
        Concern.NOT_ENROLLED: User.id.not_in(owners) & User.declined_at.is_(None),
        Concern.NO_PIN: User.id.in_(owners) & User.pin.is_(None),
        Concern.DECLINED: User.declined_at.is_not(None),
        Concern.LOCKED: User.number.in_(locked),
        Concern.SUSPENDED: User.suspended.is_(True),
        Concern.FAILING_WORDS: User.id.in_(owners.where(Voice.failing)),
        Concern.GOAT: User.id.in_(owners.where(Voice.goat)),
        Concern.EXPIRING: User.expires_at.is_not(None),
        Concern.TRIAL: User.trial.is_(True),
    }[concern]


def first_steps(session: Session) -> set[str]:
    """Which of them the site has taken."""
    passed, real = User.successes > 0, ~User.trial
    signs = {
        "tried": User.trial & passed,
        "added": real,
        "enrolled": real & User.id.in_(select(Voice.user_id)),
        "accepted": real & passed,
    }
    return {step for step, sign in signs.items() if session.scalar(select(User.id).where(sign).limit(1))}


def count_users(session: Session, condition: ColumnElement[bool]) -> int:
    return session.scalars(select(func.count(User.id)).where(condition)).one()


def with_lockouts(
    session: Session,
    condition: ColumnElement[bool],
    limit: int | None = None,
    offset: int = 0,
    order: Order = Order.NAME,
    descending: bool = False,
) -> list[tuple[User, list[Lockout]]]:
    """With their voices loaded."""
    column = User.folded_name if order is Order.NAME else getattr(User, order)
    ordered = (column.desc() if descending else column.asc()).nulls_last()
    pin_lockout = aliased(Lockout)
    query = select(User, Lockout, pin_lockout).outerjoin(Lockout, Lockout.claim == User.number)
    query = query.outerjoin(pin_lockout, pin_lockout.claim == User.number + PIN_CLAIM).where(condition)
    query = query.options(selectinload(User.voices)).order_by(ordered, User.id).limit(limit).offset(offset)
    return [(user, list(filter(None, lockouts))) for user, *lockouts in session.execute(query)]


def group_sizes(session: Session) -> dict[str, int]:
    return Counter(group for groups in session.scalars(select(User.groups).where(~User.trial)) for group in groups)


def others_with_phone(session: Session, user_id: int, phone: str | None, country: str | None) -> Sequence[User]:
    sharing = is_phone(session, User.phone, phone, country) if phone else false()
    return session.scalars(select(User).where(sharing, User.id != user_id, ~User.trial).limit(_MOST_LISTED)).all()


def among(users: Sequence[User]) -> Iterator[ColumnElement[bool]]:
    """In as many conditions as the database needs."""
    for start in range(0, len(users), _IN_ONE_QUERY):
        yield User.id.in_([user.id for user in users[start : start + _IN_ONE_QUERY]])


def forget_earlier_holders(session: Session, users: Sequence[User]) -> None:
    """A number that was guessed at before anybody had it must not start out locked."""
    for condition in among(users):
        for claim in (User.number, User.number + PIN_CLAIM):
            unsynchronised = {"synchronize_session": False}
            claims = select(claim).where(condition)
            session.execute(delete(Lockout).where(Lockout.claim.in_(claims)), execution_options=unsynchronised)


def is_phone(
    session: Session,
    column: InstrumentedAttribute[str] | InstrumentedAttribute[str | None],
    phone: str,
    country: str | None,
) -> ColumnElement[bool]:
    """The condition that `column` holds this phone, in any spelling."""
    like = select(column).distinct().where(column.like("%" + "%".join(_likeable(plain_phone(phone))) + "%"))
    return column.in_([each for each in session.scalars(like) if each and same_phone(each, phone, country)])


def _likeable(phone: str) -> list[str]:
    """The last few signs, between which a caller ID may have spaces or dashes."""
    return re.findall(r"[0-9A-Za-z]", phone)[-_LAST_DIGITS:]


def _split(who: str) -> tuple[str | None, str]:
    prefix, colon, rest = who.strip().partition(":")
    return (prefix.lower(), printable(rest)) if colon and prefix.lower() in _KINDS else (None, printable(who))


def _conditions(text: str) -> dict[str, ColumnElement[bool]]:
    return {
        "number": User.number == text,
        "external-id": User.external_id == text,
        "name": User.folded_name == fold_name(text),
    }


def _by_external_id(user: User, text: str) -> str:
    return f", also external-id:{text}" if user.external_id == text else ""
