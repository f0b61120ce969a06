"""What follows an erasure: a record by which it can be applied again, and clearing SQLite's files.

The record is a set of keyed digests, which name nobody. It is kept in the database and also in a file beside it, since
a restore takes the database back to before the erasure.
"""

import logging
import re
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from sqlalchemy import Row, delete, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from ivr.errors import InputError
from ivr.store.database import Database, locked_row
from ivr.store.files import private_file
from ivr.store.tables import Base, Fact, User
from ivr.store.vault import Vault
from ivr.text import id_key

logger = logging.getLogger(__name__)

RECORD_FILE = "voicelatch.erasures"
REWRITE_UP_TO_BYTES = 256 << 20
"""Rewriting a larger SQLite file would keep calls waiting, so that is left to `voicelatch database compact`."""
UNFINISHED = (
    "Another program is reading the database, so old copies of the data are still in its files. The service clears "
    "them within a minute of that program's end; so does `voicelatch database compact`."
)

_HEADING = "# Voicelatch's record of erasures. It names nobody. A restore uses it to erase the same people again.\n"
_SCRUB_FACT, _RECORD_FACT = "scrub owed", "erasures"


class Erasure(Base):
    __tablename__ = "erasures"

    digest: Mapped[str] = mapped_column(primary_key=True)


class Erased:
    """Tells whether a row of a staff list is somebody who has been erased."""

    def __init__(self, session: Session, vault: Vault) -> None:
        self._vault, self._digests = vault, _recorded(session)

    def matches(self, details: Mapping[str, Any]) -> bool:
        """`details` are named as in a user's row."""
        if not self._digests:
            return False
        by_name = _name_digest(self._vault, details["folded_name"], details.get("phone")) in self._digests
        # With another ID and no phone to go by, it is a namesake.
        by_name = by_name and bool(details.get("phone") or not details.get("external_id"))
        return by_name or not self._digests.isdisjoint(_identifying(self._vault, details))


def note(session: Session, vault: Vault, user: User) -> None:
    """In the transaction that erases a user on request. `scrub` and `save_record` follow its commit."""
    if not user.trial:
        digests = [_user_digest(vault, user), _name_digest(vault, user.folded_name, user.phone)]
        details = {key: getattr(user, key) for key in ("folded_name", "external_id", "email", "directory_id")}
        _record(session, [*digests, *_identifying(vault, details)])
    owe_scrub(session)


def note_withdrawal(session: Session, vault: Vault, user: User) -> None:
    """As `note`, for a user whose voice alone goes. Each time has its own digest, since they may enrol again."""
    _record(session, [next(each for each in _withdrawals(vault, user) if not session.get(Erasure, each))])
    owe_scrub(session)


def owe_scrub(session: Session) -> None:
    """Stored, so that it is done later if it cannot be done now, or the process is killed."""
    locked_row(session, Fact, name=_SCRUB_FACT).value = secrets.token_hex(8)


def scrub(database: Database) -> bool:
    """If it is owed. False if another reader is in the way."""
    with database.reading() as session:
        owed = session.get(Fact, _SCRUB_FACT)
    if owed is None:
        return True
    # Rewriting is tried only when the journal can be emptied, which would otherwise grow with each try.
    small = database.file is not None and database.file.stat().st_size <= REWRITE_UP_TO_BYTES
    if not database.scrub(rewrite=False) or (small and not database.scrub(rewrite=True)):
        return False
    with database.writing() as session:
        session.execute(delete(Fact).filter_by(name=_SCRUB_FACT, value=owed.value))
    return True


def save_record(database: Database, data: Path) -> None:
    """Brings the file up to date. Each node does so for its own data folder."""
    with database.reading() as session:
        recorded = _recorded(session)
    try:
        if not recorded <= _kept(data):
            with database.writing() as session:
                locked_row(session, Fact, name=_RECORD_FACT)
                write_record(data, _recorded(session) | _kept(data))
    except InputError as error:
        logger.error("Erasures are recorded in the database alone, so a restore would undo them: %s", error)


def unapplied(database: Database, data: Path) -> set[str]:
    """What the file has and the database lacks."""
    if not (kept := _kept(data)):
        return kept
    with database.reading() as session:
        return kept - _recorded(session)


def adopt(session: Session, vault: Vault, digests: Collection[str]) -> tuple[list[User], list[User]]:
    """Records these. Returns the users whom the same transaction must erase, and those whose voice it must."""
    _record(session, digests)
    known = session.execute(select(User.id, User.number, User.created_at)).all()
    recorded, erased, withdrawn = _recorded(session), list[User](), list[User]()
    for row in known:
        if _user_digest(vault, row) in digests:
            erased.append(session.get_one(User, row.id, with_for_update=True))
        elif any(each in digests for each in takewhile(recorded.__contains__, _withdrawals(vault, row))):
            withdrawn.append(session.get_one(User, row.id, with_for_update=True))
    return erased, withdrawn


def read_record(path: Path) -> set[str]:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    return set(re.findall(r"^erased:([0-9a-f]{32})\b", text, re.MULTILINE))


def write_record(data: Path, digests: Iterable[str]) -> None:
    with private_file(data / RECORD_FILE) as draft:
        draft.write_text(_HEADING + "".join(f"erased:{digest}\n" for digest in sorted(digests)))


def _kept(data: Path) -> set[str]:
    return read_record(data / RECORD_FILE) if (data / RECORD_FILE).exists() else set()


def _recorded(session: Session) -> set[str]:
    return set(session.scalars(select(Erasure.digest)))


def _record(session: Session, digests: Iterable[str]) -> None:
    for digest in sorted(digests):
        locked_row(session, Erasure, digest=digest)


def _user_digest(vault: Vault, user: User | Row[int, str, datetime]) -> str:
    """Of what never changes in a user, and that no later user with the same number shares."""
    return vault.digest("erased user", user.number, user.created_at.isoformat())


def _withdrawals(vault: Vault, user: User | Row[int, str, datetime]) -> Iterator[str]:
    return (vault.digest("withdrawn voice", _user_digest(vault, user), str(time)) for time in count())


def _identifying(vault: Vault, details: Mapping[str, Any]) -> Iterator[str]:
    if external_id := details.get("external_id"):
        yield from {vault.digest("erased ID", each) for each in (external_id, id_key(external_id))}
    if email := details.get("email"):  # With the name, as an address may be a whole team's.
        yield vault.digest("erased address", details["folded_name"], email.lower())
    if directory_id := details.get("directory_id"):
        yield vault.digest("erased entry", directory_id)


def _name_digest(vault: Vault, folded_name: str, phone: str | None) -> str:
    return vault.digest("erased name", folded_name, phone or "")
