"""What it would take to bring the users into line with a list or a directory."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ivr.access.staff.entries import Entry
from ivr.access.staff.headings import Field
from ivr.access.staff.matching import Matching, is_same_phone
from ivr.store.erasures import Erased
from ivr.store.tables import User
from ivr.text import counted, id_key

FEW = 5
MASS_SHARE = 0.1
"""A change to more than `FEW` users, and to more than this share of them, waits for a person."""

_UNSHOWN = ("folded_name", "directory_id", "suspended")


@dataclass(frozen=True)
class Change:
    name: str
    after: dict[str, Any]
    before: dict[str, Any] = field(default_factory=dict)
    user_id: int | None = None
    """None for somebody new."""
    number: str | None = None
    note: str = ""

    @property
    def verb(self) -> str:
        if self.user_id is None:
            return "add"
        return {True: "suspend", False: "resume", None: "change"}[self.after.get("suspended")]

    @property
    def details(self) -> str:
        told = [
            f"{Field(key).label} " + (f"{_shown(self.before[key])} → " if self.user_id else "") + _shown(value)
            for key, value in self.after.items()
            if key not in _UNSHOWN and (self.user_id or (value and key != "name"))
        ]
        return "; ".join(filter(None, [*told, self.note]))


@dataclass
class Plan:
    changes: list[Change] = field(default_factory=list)
    unchanged: int = 0
    left_out: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    """Entries that cannot be told from another person. Nothing is planned for them, nor for whom they may be."""
    remarks: list[str] = field(default_factory=list)
    users: int = 0

    @property
    def counts(self) -> Counter[str]:
        return Counter(change.verb for change in self.changes)

    @property
    def digest(self) -> str:
        """Shows whether this is still the plan that somebody has seen."""
        return hashlib.sha256(repr(sorted(map(repr, self.changes))).encode()).hexdigest()[:20]

    def is_mass(self, count: int) -> bool:
        return count > max(FEW, MASS_SHARE * self.users)

    def summary(self, *, done: bool) -> str:
        counts = self.counts
        words = {"change": "changed", "suspend": "suspended", "resume": "resumed"}
        parts = [f"{past if done else verb} {counts[verb]:,}" for verb, past in words.items() if counts[verb]]
        told = ", ".join([f"{'Added' if done else 'Would add'} {counted(counts['add'], 'user')}", *parts]) + "."
        told += f" {self.unchanged:,} unchanged." if self.unchanged else ""
        return told + (f" {len(self.left_out):,} left out." if self.left_out else "")


def make_plan(
    entries: Sequence[Entry],
    users: Sequence[User],
    erased: Erased,
    country: str | None,
    *,
    covers: Callable[[User], bool] | None,
    watched: bool,
) -> Plan:
    """`covers` tells who would be among the entries if they were still here. None if the entries are only some."""
    matching = Matching(entries, users, country, watched=watched)
    plan = Plan(users=len(users))
    holders = {user.external_id: user.id for user in users}
    for entry in entries:
        who = f"{entry.place}: {entry['name']}"
        if question := matching.questions.get(entry.place):
            plan.questions.append(f"{entry.place}: {question}")
        elif earlier := matching.repeats.get(entry.place):
            plan.left_out.append(f"{who} is in {earlier} already.")
        elif user := matching.user_of.get(entry.place):
            after = _differences(entry, user, country)
            if "external_id" in after and holders.setdefault(after["external_id"], user.id) != user.id:
                plan.questions.append(
                    f'{entry.place}: The external ID "{after.pop("external_id")}" is another user\'s.'
                )
            if entry.active is False and not user.suspended:
                after["suspended"] = True
            elif entry.active is not False and user.left_at and (entry.active or (covers and covers(user))):
                after["suspended"] = False
            elif entry.active is not False and user.suspended and watched:
                plan.remarks.append(f"{user.name} ({user.number}) is suspended, and stays so.")
            notes = ["matched by name alone"] * (entry.place in matching.by_name_alone)
            notes += ["marked as disabled"] * (after.get("suspended") is True)
            plan.changes.extend([_change(user, after, ", ".join(notes))] if after else [])
            plan.unchanged += not after
        elif entry.active is False:
            plan.left_out.append(f"{who} is marked as disabled.")
        elif erased.matches(entry.values):
            plan.left_out.append(f"{who} was erased. If they have come back, add them by hand.")
        elif entry["external_id"] and holders.setdefault(entry["external_id"], 0):
            plan.questions.append(f'{entry.place}: The external ID "{entry["external_id"]}" is another user\'s.')
        else:
            plan.changes.append(Change(entry["name"], entry.values))
    missing = [user for user in users if user.id not in matching.mentioned and not user.suspended]
    plan.changes += [
        _change(user, {"suspended": True}, "no longer listed") for user in missing if covers and covers(user)
    ]
    plan.remarks += _renamed(plan, missing)
    return plan


def _differences(entry: Entry, user: User, country: str | None) -> dict[str, Any]:
    """Zeros that a spreadsheet has dropped are no change."""
    after = {key: value for key, value in entry.values.items() if getattr(user, key) != value}
    if "external_id" in after and id_key(user.external_id or "") == after["external_id"].casefold():
        del after["external_id"]
    if is_same_phone(after.get("phone"), user.phone, country) and (user.phone or "").endswith(after["phone"]):
        del after["phone"]
    return after


def _change(user: User, after: dict[str, Any], note: str) -> Change:
    return Change(user.name, after, {key: getattr(user, key) for key in after}, user.id, user.number, note)


def _renamed(plan: Plan, missing: Sequence[User]) -> list[str]:
    """With no ID to go by, a new name looks like a new person."""
    unlisted = {user.phone: user for user in missing if user.phone and not user.external_id}
    return [
        f"{change.name} has the phone of {user.name} ({user.number}). If it is the same person, rename them first."
        for change in plan.changes
        if change.user_id is None and (user := unlisted.get(change.after.get("phone", "")))
    ]


def _shown(value: object) -> str:
    return (", ".join(value) if isinstance(value, list) else str(value or "")) or "none"
