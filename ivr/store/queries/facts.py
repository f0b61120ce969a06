"""The few things that are true of the whole site, by name."""

from datetime import datetime, timedelta

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from ivr import clock
from ivr.store.database import Database, locked_row
from ivr.store.tables import Fact

_VALUE = select(Fact.value).filter_by(name=bindparam("name"))


def fact(session: Session, name: str) -> str | None:
    return session.scalar(_VALUE, {"name": name})


def locked_fact(session: Session, name: str, first_value: str = "") -> Fact:
    """Held until the transaction ends, so it also serves as a lock across nodes."""
    return locked_row(session, Fact, name=name, value=first_value)


def take_turn(database: Database, job: str, every: timedelta) -> bool:
    """True for one caller in each period, across all nodes."""
    with database.writing() as session:
        last = locked_fact(session, f"last {job}")
        if last.value and timedelta() <= clock.now() - datetime.fromisoformat(last.value) < every:
            return False
        last.value = clock.now().isoformat()
        return True
