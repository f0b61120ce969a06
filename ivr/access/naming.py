"""Which user a text means. The commands, the console and both APIs all ask here."""

from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import Session

from ivr.access.details import fold_name, printable
from ivr.errors import InputError
from ivr.store.tables import User

_MOST_LISTED = 10
_KINDS = {"number": "number", "external-id": "external ID", "name": "name"}
"""By the prefix that says which is meant, as in `external-id:482913`."""


class NoSuchUser(InputError):
    pass


def stated(who: str) -> ColumnElement[bool] | None:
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
