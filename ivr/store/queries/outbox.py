"""The results and alerts that one webhook has yet to get. They wait in the database, and one node tries each."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, timedelta

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import Session

from ivr import clock
from ivr.outcomes import Kind
from ivr.store.database import locked_row
from ivr.store.folder import Store
from ivr.store.queries.log import SETTLED_AFTER, Entry, entry
from ivr.store.queries.watch.alerts import Alert, alert
from ivr.store.tables import Attempt, Fact
from ivr.store.watch_tables import AlertDelivery, StoredAlert
from ivr.store.web_tables import Delivery

RETRY_AFTER = tuple(timedelta(seconds=seconds) for seconds in (5, 30, 120, 600, 3600, 6 * 3600))
LEASE = timedelta(minutes=1)
"""How long a try may take before another node supposes that it was never made."""

_LOOK_BACK = timedelta(hours=1)


@dataclass(frozen=True)
class Due:
    subject: Entry | Alert
    tries: int
    """With this one."""

    @property
    def name(self) -> str:
        return f"{'alert' if isinstance(self.subject, Alert) else 'call'} {self.subject.id}"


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
        with self._database.writing() as session:
            newest = session.scalar(select(func.max(Attempt.id))) or 0
            self._after = int(locked_row(session, Fact, name=self._fact, value=str(newest)).value)

    def message_id(self, subject: Entry | Alert) -> str:
        """The same at each try. The time is in it because the log's ids come again after a restore."""
        name, at = (f"a{subject.id}", subject.at) if isinstance(subject, Alert) else (subject.id, subject.started_at)
        return f"{self.key[:8]}-{name}-{at.astimezone(UTC):%Y%m%d%H%M%S%f}"

    def add(self, attempts: Collection[int]) -> None:
        self._add(Attempt.id.in_(attempts))

    def add_missed(self) -> None:
        """The results that no node added: theirs died or lost the database, or they came through the Python API."""
        ended = Attempt.seconds.is_not(None) | (Attempt.started_at < clock.now() - SETTLED_AFTER)
        self._add((Attempt.started_at > clock.now() - _LOOK_BACK) & ended)

    def add_alerts(self) -> None:
        added = select(AlertDelivery).filter_by(webhook=self.key, alert_id=StoredAlert.id).exists()
        new = select(StoredAlert.id).where(StoredAlert.at > clock.now() - _LOOK_BACK, ~added)
        with self._database.reading() as session:
            if session.scalar(new.limit(1)) is None:
                return
        with self._database.writing() as session:
            locked_row(session, Fact, name=self._fact)
            session.add_all(
                AlertDelivery(alert_id=each, webhook=self.key, tries=0, due_at=clock.now())
                for each in session.scalars(new).all()
            )

    def take(self, most: int) -> list[Due]:
        """Alerts first."""
        with self._database.writing() as session:
            alerts = self._lease(session, AlertDelivery, StoredAlert, most)
            calls = self._lease(session, Delivery, Attempt, most - len(alerts))
            return [Due(alert(row), tries) for row, tries in alerts] + [Due(entry(row), tries) for row, tries in calls]

    def _lease[Queue: (Delivery, AlertDelivery), Subject: (Attempt, StoredAlert)](
        self, session: Session, table: type[Queue], subjects: type[Subject], most: int
    ) -> list[tuple[Subject, int]]:
        now, leased = clock.now(), []
        set_by_a_fast_clock = table.due_at > now + max(RETRY_AFTER) + LEASE
        due = select(table, subjects).join(subjects).where(table.webhook == self.key)
        due = due.where((table.due_at <= now) | set_by_a_fast_clock).order_by(table.due_at)
        for delivery, row in session.execute(due.limit(most).with_for_update(of=table, skip_locked=True)).all():
            delivery.tries += 1
            delivery.due_at = now + LEASE
            leased.append((row, delivery.tries))
        return leased

    def settle(self, due: Due, problem: str | None) -> None:
        again = clock.now() + RETRY_AFTER[due.tries - 1] if problem and due.tries <= len(RETRY_AFTER) else None
        with self._database.writing() as session:
            if isinstance(due.subject, Alert):
                that = update(AlertDelivery).filter_by(alert_id=due.subject.id)
            else:
                that = update(Delivery).filter_by(attempt_id=due.subject.id)
            session.execute(that.filter_by(webhook=self.key).values(due_at=again))
            locked_row(session, Fact, name=f"{self._fact} problem").value = problem or ""

    def backlog(self) -> Backlog:
        with self._database.reading() as session:
            waiting = sum(
                session.scalars(select(func.count()).where(table.webhook == self.key, table.due_at.is_not(None))).one()
                for table in (Delivery, AlertDelivery)
            )
            problem = session.scalar(select(Fact.value).filter_by(name=f"{self._fact} problem"))
        return Backlog(waiting, problem or None)

    def _add(self, which: ColumnElement[bool]) -> None:
        added = select(Delivery).filter_by(webhook=self.key, attempt_id=Attempt.id).exists()
        wanted = (Attempt.via != "browser") & (Attempt.kind != Kind.ADMINISTRATION)
        with self._database.writing() as session:
            locked_row(session, Fact, name=self._fact)
            session.add_all(
                Delivery(attempt_id=attempt, webhook=self.key, tries=0, due_at=clock.now())
                for attempt in session.scalars(select(Attempt.id).where(which, wanted, ~added)).all()
                if attempt > self._after
            )
