"""The results that one webhook has yet to get. They wait in the database, and one node at a time tries each."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, timedelta

from sqlalchemy import ColumnElement, func, select, update

from ivr import clock
from ivr.outcomes import Kind
from ivr.store.database import locked_row
from ivr.store.folder import Store
from ivr.store.queries.log import SETTLED_AFTER, Entry, entry
from ivr.store.tables import Attempt, Fact
from ivr.store.web_tables import Delivery

RETRY_AFTER = tuple(timedelta(seconds=seconds) for seconds in (5, 30, 120, 600, 3600, 6 * 3600))
LEASE = timedelta(minutes=1)
"""How long a try may take before another node supposes that it was never made."""

_LOOK_BACK = timedelta(hours=1)


@dataclass(frozen=True)
class Due:
    call: Entry
    tries: int
    """With this one."""


@dataclass(frozen=True)
class Backlog:
    waiting: int
    problem: str | None
    """Why the latest result to be tried was not delivered."""


class Outbox:
    def __init__(self, store: Store, url: str) -> None:
        """A webhook gets the calls that begin after any node has first been started with it."""
        self._database = store.database
        self.key = store.vault.digest("webhook", url)
        self._fact = f"webhook {self.key}"
        self._ours = Delivery.webhook == self.key
        with self._database.writing() as session:
            newest = session.scalar(select(func.max(Attempt.id))) or 0
            self._after = int(locked_row(session, Fact, name=self._fact, value=str(newest)).value)

    def message_id(self, call: Entry) -> str:
        """The same at each try. The time is in it because the log's ids come again after a restore."""
        return f"{self.key[:8]}-{call.id}-{call.started_at.astimezone(UTC):%Y%m%d%H%M%S%f}"

    def add(self, attempts: Collection[int]) -> None:
        self._add(Attempt.id.in_(attempts))

    def add_missed(self) -> None:
        """The results that no node added: theirs died or lost the database, or they came through the Python API."""
        ended = Attempt.seconds.is_not(None) | (Attempt.started_at < clock.now() - SETTLED_AFTER)
        self._add((Attempt.started_at > clock.now() - _LOOK_BACK) & ended)

    def take(self, most: int) -> list[Due]:
        now = clock.now()
        set_by_a_fast_clock = Delivery.due_at > now + max(RETRY_AFTER) + LEASE
        due = select(Delivery, Attempt).join(Attempt).where(self._ours, (Delivery.due_at <= now) | set_by_a_fast_clock)
        due = due.order_by(Delivery.due_at).limit(most).with_for_update(of=Delivery, skip_locked=True)
        with self._database.writing() as session:
            rows = session.execute(due).all()
            for delivery, _ in rows:
                delivery.tries += 1
                delivery.due_at = now + LEASE
            return [Due(entry(attempt), delivery.tries) for delivery, attempt in rows]

    def settle(self, due: Due, problem: str | None) -> None:
        again = clock.now() + RETRY_AFTER[due.tries - 1] if problem and due.tries <= len(RETRY_AFTER) else None
        with self._database.writing() as session:
            that = update(Delivery).where(self._ours, Delivery.attempt_id == due.call.id)
            session.execute(that.values(due_at=again))
            locked_row(session, Fact, name=f"{self._fact} problem").value = problem or ""

    def backlog(self) -> Backlog:
        with self._database.reading() as session:
            waiting = session.scalars(select(func.count()).where(self._ours, Delivery.due_at.is_not(None))).one()
            problem = session.scalar(select(Fact.value).filter_by(name=f"{self._fact} problem"))
        return Backlog(waiting, problem or None)

    def _add(self, which: ColumnElement[bool]) -> None:
        added = select(Delivery).where(self._ours, Delivery.attempt_id == Attempt.id).exists()
        wanted = (Attempt.via != "browser") & (Attempt.kind != Kind.ADMINISTRATION)
        with self._database.writing() as session:
            locked_row(session, Fact, name=self._fact)
            session.add_all(
                Delivery(attempt_id=attempt, webhook=self.key, tries=0, due_at=clock.now())
                for attempt in session.scalars(select(Attempt.id).where(which, wanted, ~added)).all()
                if attempt > self._after
            )
