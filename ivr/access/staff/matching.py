"""Which user each entry is. A wrong match would give one person's rights to another's voice, so doubt is a question."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ivr.access.staff.entries import Entry
from ivr.phones import same_phone
from ivr.store.tables import User
from ivr.text import id_key, plain, spellings

_IDENTIFIERS = {"directory_id": "directory ID", "number": "user number", "external_id": "external ID"}
_MOST_NAMESAKES = 30


def is_same_phone(one: str | None, other: str | None, country: str | None) -> bool:
    if not one or not other:
        return False
    return one.lstrip("+0") == other.lstrip("+0") or same_phone(one, other, country)


def _words(name: str) -> list[str]:
    return re.findall(r"\w+", spellings(name)[-1])


def _name_key(name: str) -> str:
    """The same for "Müller, Jo" and "Jo Mueller"."""
    return " ".join(sorted(_words(name))) or name


def _by[Item](items: Iterable[Item], key: Callable[[Item], Any]) -> dict[Any, list[Item]]:
    grouped = defaultdict(list)
    for item in items:
        if value := key(item):
            grouped[value].append(item)
    return grouped


class Matching:
    """From the surest sign to the weakest. Each round works on the entries and users that are still free."""

    def __init__(self, entries: Sequence[Entry], users: Sequence[User], country: str | None, *, watched: bool) -> None:
        """Unless somebody has `watched` the result, a name alone is not enough."""
        self.user_of: dict[str, User] = {}
        """By the entry's place."""
        self.questions: dict[str, str] = {}
        self.repeats: dict[str, str] = {}
        """The earlier place that says just the same."""
        self.by_name_alone: set[str] = set()
        self.mentioned: set[int] = set()
        """Users who are, or may be, among the entries."""
        self._entries, self._users, self._country, self._watched = entries, users, country, watched
        self._holders = {key: {getattr(user, key): user for user in users} for key in _IDENTIFIERS}

        self._find_repeats()
        for key in _IDENTIFIERS:
            self._by_identifier(key)
        self._by_shared(lambda each: each and id_key(each), "external_id")
        self._by_shared(lambda each: each and each.lower(), "email")
        users_named = _by(self._free_users(), lambda user: _name_key(user.name))
        for name, namesakes in _by(self._free_entries(), lambda entry: _name_key(entry["name"])).items():
            self._among_namesakes(namesakes, users_named.get(name, []))

    def _free_entries(self) -> list[Entry]:
        settled = self.user_of.keys() | self.questions.keys() | self.repeats.keys()
        return [entry for entry in self._entries if entry.place not in settled]

    def _free_users(self) -> list[User]:
        return [user for user in self._users if user.id not in self.mentioned]

    def _find_repeats(self) -> None:
        first: dict[tuple[str, str], str] = {}
        for entry in self._entries:
            if (earlier := first.setdefault(("all", repr((entry.values, entry.active))), entry.place)) != entry.place:
                self.repeats[entry.place] = earlier
                continue
            for key, label in _IDENTIFIERS.items():
                if entry[key] and (earlier := first.setdefault((key, entry[key]), entry.place)) != entry.place:
                    self.questions[entry.place] = f'The {label} "{entry[key]}" is also in {earlier}.'
        for entry in self._entries:
            if entry.place in self.questions and (
                user := self._holders["directory_id"].get(entry["directory_id"] or "")
            ):
                del self.questions[entry.place]  # They are known for sure, and keep the ID that they have.
                self._pair(entry, user)

    def _by_identifier(self, key: str) -> None:
        for entry in self._free_entries():
            if not entry[key] or not (user := self._holders[key].get(entry[key])):
                continue
            held = f'The {_IDENTIFIERS[key]} "{entry[key]}" belongs to {user.name} ({user.number})'
            if user.id in self.mentioned:
                self._ask(entry, [user], f"{held}, who is listed elsewhere too.")
            elif key != "directory_id" and not self._is_alike(entry, user):
                self._ask(entry, [user], f"{held}, who has another name. If it is the same person, rename them first.")
            elif entry["number"] not in (None, user.number):
                self._ask(entry, [user], f"{held}, and a user number cannot be changed.")
            else:
                self._pair(entry, user)

    def _by_shared(self, simplified: Callable[[str | None], str | None], key: str) -> None:
        users = _by(self._free_users(), lambda user: simplified(getattr(user, key)))
        for value, entries in _by(self._free_entries(), lambda entry: simplified(entry[key])).items():
            if len(entries) == len(users.get(value, [])) == 1:
                entry, user = entries[0], users[value][0]
                if self._could_be(entry, user) and self._is_alike(entry, user):
                    self._pair(entry, user)

    def _among_namesakes(self, entries: list[Entry], users: list[User]) -> None:
        pairs = [(entry, user) for entry in entries for user in users[:_MOST_NAMESAKES] if self._could_be(entry, user)]
        scored = [(self._agreement(entry, user), entry, user) for entry, user in pairs]
        while scored:
            best, entry, user = max(scored, key=lambda each: each[0])
            rivals = [each for each in scored if each[0] == best and (each[1] is entry or each[2] is user)]
            contradicted = entry["email"] and user.email and best[:2] == (False, False)
            if len(rivals) > 1 or contradicted or not (self._watched or any(best[:2])):
                doubtful = [each[2] for each in scored if each[1] is entry]
                numbers = " or ".join(each.number for each in doubtful)
                advice = "Give both the same external ID, or different ones if they are different people."
                self._ask(entry, doubtful, f"Is {entry['name']} user {numbers}? {advice}")
                scored = [each for each in scored if each[1] is not entry]
                continue
            self._pair(entry, user)
            if not any(best[:2]):
                self.by_name_alone.add(entry.place)
            scored = [each for each in scored if each[1] is not entry and each[2] is not user]

    def _could_be(self, entry: Entry, user: User) -> bool:
        if entry["external_id"] and user.external_id:
            agree = id_key(entry["external_id"]) == id_key(user.external_id)
        else:  # A new entry with a leaver's name and address may well be their successor.
            agree = not (entry["directory_id"] and user.directory_id)
        return agree and entry["number"] in (None, user.number)

    def _agreement(self, entry: Entry, user: User) -> tuple[bool, bool, bool]:
        same_email = bool(entry["email"] and user.email and entry["email"].lower() == user.email.lower())
        return same_email, is_same_phone(entry["phone"], user.phone, self._country), entry["groups"] == user.groups

    def _is_alike(self, entry: Entry, user: User) -> bool:
        """A surname may change. With nothing of the name left, an ID has more likely been given to somebody else."""
        if entry["name"] == user.name:
            return True
        theirs = {*_words(user.name), *plain(user.name).split()}
        return not theirs.isdisjoint([*_words(entry["name"]), *plain(entry["name"]).split()])

    def _pair(self, entry: Entry, user: User) -> None:
        self.user_of[entry.place] = user
        self.mentioned.add(user.id)

    def _ask(self, entry: Entry, users: Sequence[User], question: str) -> None:
        self.questions[entry.place] = question
        self.mentioned.update(user.id for user in users)
