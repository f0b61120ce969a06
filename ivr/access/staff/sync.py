"""Following the directory: joiners are added, changes are taken over, and leavers are suspended."""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel

from ivr import clock
from ivr.access.people.users import Conflict
from ivr.access.staff.directory import Staff, read_staff
from ivr.access.staff.imports import MassChange, carry_out
from ivr.access.staff.plans import Plan, make_plan
from ivr.errors import InputError
from ivr.staff_settings import Directory
from ivr.store.database import Session
from ivr.store.erasures import Erased
from ivr.store.folder import Store
from ivr.store.queries.facts import fact, locked_fact, take_turn
from ivr.store.queries.imports import lock_users
from ivr.store.queries.users import real_users

logger = logging.getLogger(__name__)

_FACT = "directory sync"


class SyncState(BaseModel):
    """How the latest sync ended. It names nobody."""

    at: datetime
    end: Literal["done", "held", "failed"]
    text: str
    unsettled: int = 0


@dataclass(frozen=True)
class Sync:
    store: Store

    @property
    def _settings(self) -> Directory:
        if not self.store.settings.directory:
            raise InputError("No directory is set up. Add a [directory] table to the settings.")
        return self.store.settings.directory

    def state(self) -> SyncState | None:
        with self.store.database.reading() as session:
            stored = fact(session, _FACT) if self.store.settings.directory else None
        return SyncState.model_validate_json(stored) if stored else None

    def preview(self) -> Plan:
        staff = read_staff(self._settings, self.store.data)
        with self.store.database.reading() as session:
            return self._plan(session, staff)

    def run(self, *, seen: str | None = None, actor: str) -> Plan:
        """A mass change is made only if it is the plan whose digest somebody has `seen`."""
        settings = self._settings
        try:
            staff = read_staff(settings, self.store.data)
            with self.store.database.reading() as session:
                plan = self._plan(session, staff)
            if plan.changes:  # Most turns find none, and need not keep calls waiting for the lock.
                with self.store.database.writing() as session:
                    lock_users(session)
                    _require_approval(plan := self._plan(session, staff), seen)
                    carry_out(session, plan, "the directory", actor)
        except Conflict:
            raise
        except InputError as error:
            self._note(
                SyncState(at=clock.now(), end="held" if type(error) is MassChange else "failed", text=str(error))
            )
            raise
        self._note(SyncState(at=clock.now(), end="done", text=plan.summary(done=True), unsettled=len(plan.questions)))
        return plan

    def run_if_due(self) -> None:
        """For every node to call about once a minute."""
        settings = self.store.settings.directory
        every = timedelta(minutes=settings.sync_minutes if settings else 0)
        if every and take_turn(self.store.database, _FACT, every):
            try:
                self.run(actor="directory")
            except InputError as error:
                logger.error("The directory sync stopped. %s", error)

    def _plan(self, session: Session, staff: Staff) -> Plan:
        plan = make_plan(
            staff.entries,
            real_users(session),
            Erased(session, self.store.vault),
            self.store.settings.country,
            covers=lambda user: bool(user.directory_id) and user.directory_id not in staff.unreadable,
            watched=False,
        )
        plan.remarks += staff.remarks
        return plan

    def _note(self, state: SyncState) -> None:
        with self.store.database.writing() as session:
            locked_fact(session, _FACT).value = state.model_dump_json()


def _require_approval(plan: Plan, seen: str | None) -> None:
    if seen and seen != plan.digest:
        raise Conflict("Nothing was saved: the directory or the users have changed since the preview.")
    # Joiners do not count: they get nowhere until they are invited and enrol.
    affected = sum(bool(change.user_id and change.after.keys() - {"directory_id"}) for change in plan.changes)
    if not seen and plan.is_mass(affected):
        leavers = plan.counts["suspend"]
        raise MassChange(
            plan, f"the directory would change {affected:,} of {plan.users:,} users, suspending {leavers:,}"
        )
