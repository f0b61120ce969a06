"""What the directory says about people: who they are, their groups, and who may sign in to the console."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ivr import clock
from ivr.access.people.details import group_name
from ivr.access.staff.entries import Entry, checked
from ivr.access.staff.ldap import DirectoryError, Found, Link, any_of, connected, is_password
from ivr.errors import InputError
from ivr.roles import Role
from ivr.staff_settings import Directory
from ivr.text import printable

_LASTING_IDS = ("entryUUID", "nsUniqueId")
_STATE = ("userAccountControl", "accountExpires", "nsAccountLock", "pwdAccountLockedTime")
_MEMBERS = ("member", "uniqueMember")
_GROUPS = any_of(["objectClass"], ["group", "groupOfNames", "groupOfUniqueNames", "posixGroup"])
_ACCOUNT_DISABLED = 2
_LOCKED_FOR_GOOD = "000001010000Z"
_WINDOWS_EPOCH, _WINDOWS_TICKS = datetime(1601, 1, 1, tzinfo=UTC), 10**7
_MOST_GROUPS_DEEP = 10


@dataclass(frozen=True)
class Staff:
    entries: list[Entry]
    unreadable: set[str]
    """The IDs of those who are there, but have no usable name."""
    remarks: list[str]


@dataclass(frozen=True)
class Member:
    """Somebody who may sign in."""

    login: str
    dn: str
    role: Role


def read_staff(settings: Directory, data: Path) -> Staff:
    wanted = settings.attributes.model_dump(exclude={"login"})
    attributes = {*(name for names in wanted.values() for name in names), *_LASTING_IDS, "objectGUID", *_STATE}
    with connected(settings, data) as link:
        people = link.search(settings.base, settings.filter, [*attributes, "uid", "memberOf"])
        asked = ["cn", *_MEMBERS, "memberUid", "memberOf"]
        groups = link.search(settings.group_base or settings.base, _GROUPS, asked) if settings.groups else []
    if not people:
        raise DirectoryError("The directory lists nobody, so nothing was changed. Check directory.base and filter.")
    staff, membership = Staff([], set(), []), _Membership(groups)
    for person in people:
        texts = {key: person.text(*names) for key, names in wanted.items()}
        values, problems = checked(texts | ({"groups": membership.of(person)} if settings.groups else {}))
        place, values["directory_id"] = printable(person.dn, len(person.dn)), _lasting_id(person)
        if "name" not in values:
            staff.unreadable.add(values["directory_id"])
        else:
            staff.entries.append(Entry(place, values, _is_active(person)))
        staff.remarks.extend(f"{place}: {problem} That is left out." for problem in problems)
    staff.entries.sort(key=lambda entry: entry.place)
    return staff


def sign_in(settings: Directory, data: Path, login: str, password: str) -> Member | None:
    logins = settings.attributes.login
    with connected(settings, data) as link:
        found = link.search(settings.base, any_of(logins, [login]), [*logins, *_STATE, "uid", "memberOf"])
        role = _role(link, settings, found[0]) if len(found) == 1 else None
    # Only a member's password is tried, so that nobody else's account can be locked from here.
    if role and is_password(settings, data, found[0].dn, password):
        return Member(found[0].text(*logins), found[0].dn, role)
    return None


def roles(settings: Directory, data: Path, logins: Iterable[str]) -> dict[str, Member]:
    """Of those who may still sign in, by login."""
    members = {}
    with connected(settings, data) as link:
        for login in logins:
            found = link.search(settings.base, any_of(settings.attributes.login, [login]), [*_STATE, "uid", "memberOf"])
            if len(found) == 1 and (role := _role(link, settings, found[0])):
                members[login] = Member(login, found[0].dn, role)
    return members


def _role(link: Link, settings: Directory, person: Found) -> Role | None:
    if not _is_active(person):
        return None
    groups, latest = set(map(_dn_key, person.texts("memberOf"))), [person.dn, *person.texts("memberOf")]
    by_uid = any_of(["memberUid"], person.texts("uid")) if person.texts("uid") else ""
    for _ in range(_MOST_GROUPS_DEEP):
        holding = f"(&{_GROUPS}(|{any_of(_MEMBERS, latest)}{by_uid}))"
        found = link.search(settings.group_base or settings.base, holding, ["cn"])
        if not (latest := [group.dn for group in found if _dn_key(group.dn) not in groups]):
            break
        groups.update(map(_dn_key, latest))
    granting = (
        (Role.ADMIN, settings.admin_group),
        (Role.AGENT, settings.agent_group),
        (Role.VIEWER, settings.viewer_group),
    )
    return next((role for role, group in granting if group and _dn_key(group) in groups), None)


class _Membership:
    """Directories note it on the group, on the member, or on both. A group may be in a group."""

    def __init__(self, groups: Iterable[Found]) -> None:
        self._names: dict[str, str] = {}
        self._within: defaultdict[str, set[str]] = defaultdict(set)
        for group in groups:
            key = _dn_key(group.dn)
            with suppress(InputError):
                self._names[key] = group_name(group.text("cn"))
            self._within[key].update(map(_dn_key, group.texts("memberOf")))
            for member in [*map(_dn_key, group.texts(*_MEMBERS)), *(f"uid:{uid}" for uid in group.texts("memberUid"))]:
                self._within[member].add(key)

    def of(self, person: Found) -> list[str]:
        found = set(map(_dn_key, person.texts("memberOf")))
        waiting = [_dn_key(person.dn), *(f"uid:{uid}" for uid in person.texts("uid")), *found]
        while waiting:
            more = self._within.get(waiting.pop(), set()) - found
            found |= more
            waiting += more
        return [self._names[key] for key in found if key in self._names]


def _dn_key(dn: str) -> str:
    return re.sub(r"(?<!\\)\s*([,=])\s*", r"\1", dn.strip()).lower()


def _lasting_id(person: Found) -> str:
    """It survives a new name and a move to another department."""
    guid = b"".join(person.attributes.get("objectguid", []))
    return guid.hex() or person.text(*_LASTING_IDS) or _dn_key(person.dn)


def _is_active(person: Found) -> bool:
    flags, ticks = (int(text) if (text := person.text(name)).isdecimal() else 0 for name in _STATE[:2])
    expired = 0 < ticks < (clock.now() - _WINDOWS_EPOCH).total_seconds() * _WINDOWS_TICKS
    locked = person.text("nsAccountLock").lower() == "true" or person.text("pwdAccountLockedTime") == _LOCKED_FOR_GOOD
    return not (flags & _ACCOUNT_DISABLED or expired or locked)
