"""What accounts and tokens have in common."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime

from ivr.errors import InputError
from ivr.roles import Role
from ivr.store.database import Database, Session, add_rows
from ivr.store.queries import credentials
from ivr.store.queries.audit import note
from ivr.store.queries.facts import locked_fact
from ivr.store.web_tables import Account, Token
from ivr.text import printable


@dataclass(frozen=True)
class Operator:
    """Whoever is behind a request."""

    name: str
    role: Role
    actor: str
    """How they appear in the record of administrators' actions."""
    csrf: str = ""
    extension: str | None = None
    access_points: tuple[str, ...] = ()
    """The only ones that a token may use, if it is limited."""

    def may_use(self, access_point: str) -> bool:
        return not self.access_points or access_point in self.access_points

    @property
    def administers(self) -> bool:
        return self.role is Role.ADMIN


@dataclass(frozen=True)
class Credential:
    name: str
    role: Role
    created_at: datetime
    used_at: datetime | None
    from_directory: bool = False
    has_one_time_code: bool = False
    extension: str | None = None
    access_points: tuple[str, ...] = ()


def listed[Credentials: (Account, Token)](database: Database, table: type[Credentials]) -> list[Credential]:
    with database.reading() as session:
        return [_credential(row) for row in credentials.listed(session, table)]


def delete[Credentials: (Account, Token)](
    database: Database, table: type[Credentials], name: str, actor: str, action: str
) -> None:
    with database.writing() as session:
        row = existing(session, table, name)
        credentials.remove(session, table, name=row.name)
        note(session, actor, action, detail=row.name)


def _kind(table: type[Account | Token]) -> str:
    return table.__name__.lower()


def actor_of(row: Account | Token) -> str:
    return f"{_kind(type(row))}:{row.name}"


def insert[Row: (Account, Token)](session: Session, row: Row, actor: str) -> None:
    locked_fact(session, "credentials")
    if credentials.named(session, type(row), row.name):
        raise InputError(f'The {_kind(type(row))} "{row.name}" exists already.')
    add_rows(session, row)
    note(session, actor, f"add {_kind(type(row))}", detail=f"{row.name}, {row.role}")


def existing[Credentials: (Account, Token)](session: Session, table: type[Credentials], name: str) -> Credentials:
    if row := credentials.named(session, table, folded(name)):
        return row
    raise InputError(f'There is no {_kind(table)} "{printable(name)}".')


def _credential(row: Account | Token) -> Credential:
    common = row.name, Role(row.role), row.created_at, row.used_at
    if isinstance(row, Token):
        return Credential(*common, access_points=tuple(row.access_points.split()))
    return Credential(*common, not row.password_hash, bool(row.totp_secret), row.extension)


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", printable(name)).lower()


def checked(name: str) -> str:
    if not re.fullmatch(r"\w[\w.@-]{0,63}", folded(name)):
        raise InputError("A name is 1 to 64 letters, digits and the signs . @ _ -, with no spaces.")
    return folded(name)
