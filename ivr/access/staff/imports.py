"""Carrying out a plan, all of it or none, and undoing it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ivr import clock
from ivr.access.people.users import Conflict, insert_users, mark_active
from ivr.access.staff.lists import StaffList
from ivr.access.staff.plans import Plan, make_plan
from ivr.errors import InputError
from ivr.store.database import Session, add_rows
from ivr.store.erasures import Erased
from ivr.store.folder import Store
from ivr.store.queries import imports
from ivr.store.queries.audit import note
from ivr.store.queries.users import real_users
from ivr.store.staff_tables import Import, ImportedChange
from ivr.store.tables import User
from ivr.text import counted, printable


class MassChange(InputError):
    """So many users would be affected that somebody has to confirm it."""

    def __init__(self, plan: Plan, effect: str) -> None:
        super().__init__(f"Nothing was saved: {effect}.")
        self.plan = plan


@dataclass(frozen=True)
class Imported:
    plan: Plan
    id: int | None
    """None if there was nothing to do."""
    added: list[User]


@dataclass(frozen=True)
class PastImport:
    id: int
    at: datetime
    actor: str
    source: str
    summary: str
    undone_at: datetime | None


class Imports:
    def __init__(self, store: Store) -> None:
        self._database, self._vault, self._country = store.database, store.vault, store.settings.country

    def preview(self, staff: StaffList, *, complete: bool = False) -> Plan:
        """A `complete` list has everybody, but for those who follow the directory, so the others have left."""
        with self._database.reading() as session:
            return self._plan(session, staff, complete)

    def apply(
        self, staff: StaffList, source: str, *, complete: bool = False, seen: str | None = None, actor: str
    ) -> Imported:
        """`seen` is the digest of the plan that somebody has confirmed."""
        with self._database.writing() as session:
            imports.lock_users(session)
            plan = self._plan(session, staff, complete)
            if problems := [*staff.questions, *staff.mistakes, *plan.questions]:
                raise InputError("\n".join(["Nothing was saved.", *(f"{source}, {each}" for each in problems)]))
            if seen and plan.changes and seen != plan.digest:
                raise Conflict("Nothing was saved: the users or your choices have changed since the preview.")
            if not seen and plan.is_mass(leavers := plan.counts["suspend"]):
                raise MassChange(plan, f"this would suspend {leavers:,} of {plan.users:,} users")
            return carry_out(session, plan, source, actor)

    def recent(self, limit: int = 10) -> list[PastImport]:
        with self._database.reading() as session:
            rows = imports.latest(session, limit)
        return [PastImport(row.id, row.at, row.actor, row.source, row.summary, row.undone_at) for row in rows]

    def undo(self, import_id: int | None = None, *, actor: str) -> str:
        """That one, or else the latest. What has happened to a user since then is kept. Returns what was done."""
        with self._database.writing() as session:
            imports.lock_users(session)
            if not (row := imports.undoable(session, import_id)):
                raise InputError("There is no such import to undo. One can be undone once, within 30 days.")
            changes = imports.changes_of(session, row.id)
            added = [user for change, user in changes if change.before is None]
            removed = imports.remove_unused(session, row.id)
            taken = {user.external_id for user in real_users(session)}
            restored = [_restore(change, user, taken) for change, user in changes if change.before is not None]
            imports.mark_undone(session, row)
            told = f"Removed {counted(removed, 'user')} and restored {sum(restored):,}."
            if kept := len(added) - removed + restored.count(False):
                told += f" Kept {kept:,} who have enrolled, called or been changed since."
            note(session, actor, "undo import", detail=f"import {row.id}: {told}")
        return told

    def _plan(self, session: Session, staff: StaffList, complete: bool) -> Plan:
        # A row with a mistake may be anybody, so nobody counts as missing until all can be read.
        whole = complete and not staff.mistakes and not staff.questions
        covers = (lambda user: not user.directory_id) if whole else None
        users, erased = real_users(session), Erased(session, self._vault)
        return make_plan(staff.entries, users, erased, self._country, covers=covers, watched=True)


def carry_out(session: Session, plan: Plan, source: str, actor: str) -> Imported:
    """In the transaction that made the plan, under `lock_users`."""
    if not plan.changes:
        return Imported(plan, None, [])
    row = Import(at=clock.now(), actor=actor, source=printable(source), summary=plan.summary(done=True))
    add_rows(session, row)
    added = insert_users(session, [change.after for change in plan.changes if change.user_id is None])
    record: list[Mapping[str, Any]] = [{"user_id": user.id, "before": None, "after": None} for user in added]
    known = [change for change in plan.changes if change.user_id is not None]
    users = {user.id: user for user in real_users(session)} if known else {}
    for change in known:
        user = users[change.user_id or 0]
        _set(user, change.after)
        record.append({"user_id": user.id, "before": change.before, "after": change.after})
        if "suspended" in change.after:
            note(session, actor, change.verb, user.id, f"import {row.id}")
    imports.record_changes(session, row.id, record)
    note(session, actor, "import", detail=f"import {row.id}: {row.summary}")
    return Imported(plan, row.id, added)


def _set(user: User, values: Mapping[str, Any]) -> None:
    for key, value in values.items():
        setattr(user, key, value)
    if "suspended" in values:
        user.left_at = clock.now() if user.suspended else None
    mark_active(user)


def _restore(change: ImportedChange, user: User, external_ids: set[str | None]) -> bool:
    """False if some of it has to stay."""
    before, after = change.before or {}, change.after or {}
    untouched = {key: value for key, value in before.items() if getattr(user, key) == after[key]}
    if user.suspended and not user.left_at:  # Somebody has suspended them on purpose since.
        untouched.pop("suspended", None)
    if untouched.get("external_id") and untouched["external_id"] in external_ids:
        del untouched["external_id"]
    _set(user, untouched)
    return len(untouched) == len(before)
