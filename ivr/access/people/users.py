"""Users, as administrators manage them. Every change is written to the audit log along with it."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Unpack

from ivr import clock
from ivr.access.people import pins
from ivr.access.people.details import Changes, Details, columns, user_number
from ivr.access.steps import CODE_DIGITS, NUMBER_DIGITS
from ivr.errors import InputError
from ivr.outcomes import Identity
from ivr.scoring.checks.health import Health, WordHealth
from ivr.store import erasures
from ivr.store.database import Session, add_rows
from ivr.store.folder import Store
from ivr.store.queries.audit import identity, note
from ivr.store.queries.codes import end_codes, end_other_codes, is_code_taken, latest_expiry, spend_code
from ivr.store.queries.consent import withdraw_voice
from ivr.store.queries.erasure import erase_user
from ivr.store.queries.lockouts import PIN_CLAIM, forgive
from ivr.store.queries.users import (
    Concern,
    Order,
    among,
    count_users,
    first_steps,
    forget_earlier_holders,
    group_sizes,
    matching,
    numbers_and_external_ids,
    others_with_phone,
    user_row,
    with_lockouts,
)
from ivr.store.queries.watch import phones
from ivr.store.tables import ID_WORD, EnrolmentCode, Lockout, User
from ivr.vocabulary import Vocabulary, vocabulary_named

MOST_USERS = 300_000
"""A third of the user numbers, so that a free one is quickly drawn."""


class Taken(InputError):
    """Another user has that number or external ID."""


class Conflict(InputError):
    """A detail has changed since it was shown to whoever is now changing it."""


@dataclass(frozen=True)
class Enrolled:
    vocabulary: str
    enrolled_at: datetime
    goat: bool
    """Whether the enrolment's takes suggest that this voice will often be rejected."""
    words: dict[str, WordHealth]


@dataclass(frozen=True)
class Person:
    id: int
    number: str
    name: str
    external_id: str | None
    phone: str | None
    email: str | None
    language: str | None
    groups: tuple[str, ...]
    admin: bool
    suspended: bool
    expert: bool
    pin_instead: bool
    trial: bool
    has_pin: bool
    has_id_word: bool
    enrolments: tuple[Enrolled, ...]
    successes: int
    failures: int
    locked_until: datetime | None
    consent_at: datetime | None
    consent: str | None
    consent_wording: str | None
    may_listen: bool
    declined_at: datetime | None
    left_at: datetime | None
    directory_id: str | None
    created_at: datetime
    active_at: datetime
    expires_at: datetime | None

    @property
    def status(self) -> str:
        if self.suspended:
            return "suspended"
        if self.locked_until:
            return "locked"
        if self.enrolments:
            return "enrolled"
        if self.has_pin and self.pin_instead:
            return "PIN only"
        return "declined" if self.declined_at else "not enrolled"


@dataclass(frozen=True)
class Code:
    digits: str
    expires_at: datetime


def mark_active(user: User) -> None:
    user.active_at, user.expires_at = clock.now(), None


class People:
    def __init__(self, store: Store, vocabularies: Mapping[str, Vocabulary]) -> None:
        self._settings, self._database, self._vault = store.settings, store.database, store.vault
        self._data, self._vocabularies = store.data, vocabularies

    def add(self, name: str, *, number: str | None = None, actor: str = "python", **details: Unpack[Details]) -> Person:
        return self.add_all([{"name": name, **details}], numbers=[number], actor=actor)[0]

    def add_all(
        self, people: Sequence[Changes], *, numbers: Sequence[str | None] = (), actor: str = "python"
    ) -> list[Person]:
        """All of them or none. `numbers` may choose the user numbers of the first few."""
        rows = [columns({"name": "", **details}) for details in people]
        for row, number in zip(rows, numbers, strict=False):
            row["number"] = number and user_number(number)
        with self._database.writing() as session:
            users = insert_users(session, rows)
            for user in users:
                note(session, actor, "add", user.id)
            added = _people(session, users)
        return sorted(added, key=lambda person: person.id)

    def get(self, number: str) -> Person:
        with self._database.reading() as session:
            return _people(session, [user_row(session, number)])[0]

    def find(self, who: str) -> Person:
        """By user number, external ID or name, as people type them."""
        with self._database.reading() as session:
            return _people(session, [user_row(session, who, any_kind=True)])[0]

    def search(
        self,
        text: str = "",
        concern: Concern | None = None,
        external_id: str | None = None,
        *,
        limit: int | None = None,
        offset: int = 0,
        order: Order = Order.NAME,
        descending: bool = False,
    ) -> list[Person]:
        """`text` is any parts of a name, number, external ID, phone or e-mail address, or `group:NAME`."""
        with self._database.reading() as session:
            rows = with_lockouts(session, matching(text, concern, external_id), limit, offset, order, descending)
            return [_person(*row) for row in rows]

    def count(self, text: str = "", concern: Concern | None = None, external_id: str | None = None) -> int:
        with self._database.reading() as session:
            return count_users(session, matching(text, concern, external_id))

    def groups(self) -> dict[str, int]:
        """With the number of users in each."""
        with self._database.reading() as session:
            return group_sizes(session)

    def first_steps(self) -> set[str]:
        with self._database.reading() as session:
            return first_steps(session)

    def known_phones(self, person: Person) -> Sequence[str]:
        """From which they are not asked for their PIN."""
        with self._database.reading() as session:
            return phones.known_phones(session, person.id)

    def forget_phones(self, number: str, *, actor: str = "python") -> None:
        with self._database.writing() as session:
            user = user_row(session, number, for_update=True)
            phones.forget_phones(session, user.id)
            note(session, actor, "forget phones", user.id)

    def sharing_phone(self, person: Person) -> list[Identity]:
        with self._database.reading() as session:
            return [*map(identity, others_with_phone(session, person.id, person.phone, self._settings.country))]

    def update(
        self, number: str, *, actor: str = "python", was: Changes | None = None, **changes: Unpack[Changes]
    ) -> Person:
        """Any update, even one that changes nothing, keeps an idle user from expiring.

        `was` holds the values that the changes were made to. If one of those is out of date, nothing is saved.
        """
        values, expected = columns(changes), columns(was or {})
        with self._database.writing() as session:
            user = user_row(session, number, for_update=True)
            changed = {key: value for key, value in values.items() if getattr(user, key) != value}
            if stale := [key for key in was or () if key in changed and getattr(user, key) != expected[key]]:
                now = "; ".join(f"{key.replace('_', ' ')}: {_shown(getattr(user, key))}" for key in stale)
                raise Conflict(f"Nothing was saved: this was changed meanwhile ({now}). Save again to replace it.")
            if changed.get("external_id") and count_users(session, matching("", None, changed["external_id"])):
                raise _taken(changed["external_id"])
            for key, value in changed.items():
                setattr(user, key, value)
            if "suspended" in values:
                user.left_at = None
            if changed.get("expert") is False:
                user.successes = 0
            mark_active(user)
            told = [
                f"{key} {'on' if value else 'off'}" if isinstance(value, bool) else key
                for key, value in changed.items()
                if key in changes
            ]
            note(session, actor, "update", user.id, ", ".join(told))
        return self.get(user.number)

    def unlock(self, number: str, *, actor: str = "python") -> None:
        with self._database.writing() as session:
            user = user_row(session, number)
            forgive(session, user.number, user.number + PIN_CLAIM)
            note(session, actor, "unlock", user.id)

    def set_pin(self, number: str, pin: str | None, *, actor: str = "python") -> None:
        """None removes it, and the user chooses a new one at their next enrolment or top-up."""
        if pin is not None and not pins.acceptable(pin):
            raise InputError(f"A PIN must be {pins.PIN_RULE}.")
        hashed = pins.hash_pin(pin) if pin else None
        with self._database.writing() as session:
            user = user_row(session, number, for_update=True)
            user.pin = None
            if hashed:
                pins.store_pin(session, self._vault, user, hashed)
            note(session, actor, "set PIN" if hashed else "remove PIN", user.id)

    def erase(self, number: str, *, actor: str = "python") -> bool:
        """False if old copies are still in SQLite's files, from which housekeeping will clear them."""
        with self._database.writing() as session:
            user = user_row(session, number, for_update=True)
            erasures.note(session, self._vault, user)
            erase_user(session, user, actor, country=self._settings.country)
        erasures.save_record(self._database, self._data)
        return erasures.scrub(self._database)

    def withdraw(self, number: str, *, actor: str = "python") -> None:
        """They decline. Their voice goes for good, and they stay a user who may pass by PIN."""
        with self._database.writing() as session:
            user = user_row(session, number, for_update=True)
            note(session, actor, "withdraw voice" if user.voices else "decline", user.id)
            erasures.note_withdrawal(session, self._vault, user)
            withdraw_voice(session, user)
        erasures.save_record(self._database, self._data)
        erasures.scrub(self._database)

    def code_ends(self, number: str) -> datetime | None:
        """When their enrolment code expires, if they have one."""
        with self._database.reading() as session:
            return latest_expiry(session, user_row(session, number).id)

    def cancel_code(self, number: str, *, actor: str = "python") -> None:
        with self._database.writing() as session:
            user = user_row(session, number, for_update=True)
            end_codes(session, user.id)
            note(session, actor, "cancel code", user.id)

    def settle_code(self, code: Code, *, used: bool) -> None:
        """A code that was issued `on_trial` now ends the others, or else ends itself."""
        with self._database.writing() as session:
            (end_other_codes if used else spend_code)(session, self.code_digest(code.digits))

    def issue_code(
        self,
        number: str,
        vocabulary: str | None = None,
        *,
        top_up: bool = False,
        minutes: int | None = None,
        on_trial: bool = False,
        actor: str = "python",
    ) -> Code:
        """Good for one enrolment, in `vocabulary` or else in that of the extension dialled. It ends all others.

        One that is `on_trial`, for a call that may not be answered, leaves the others until `settle_code`.
        """
        vocabulary = vocabulary_named(self._vocabularies, vocabulary).name if vocabulary else None
        life = timedelta(minutes=minutes) if minutes else timedelta(hours=self._settings.enrolment.code_hours)
        with self._database.writing() as session:
            user = user_row(session, number, for_update=True)
            if top_up and not any(vocabulary in (None, voice.vocabulary) for voice in user.voices):
                raise InputError(f"{user.name} is not enrolled yet, so there is nothing to top up.")
            if not on_trial:
                end_codes(session, user.id)
            while is_code_taken(session, digest := self.code_digest(digits := draw_digits(CODE_DIGITS))):
                pass
            code = Code(digits, clock.now() + life)
            add_rows(
                session,
                EnrolmentCode(
                    digest=digest, user_id=user.id, vocabulary=vocabulary, top_up=top_up, expires_at=code.expires_at
                ),
            )
            mark_active(user)
            note(session, actor, "issue top-up code" if top_up else "issue code", user.id, vocabulary or "")
        return code

    def code_digest(self, digits: str) -> str:
        return self._vault.digest("code", digits)


def insert_users(session: Session, rows: Sequence[Mapping[str, Any]]) -> list[User]:
    """From checked values. Those that have no number get one."""
    now = clock.now()
    users = [User(**row, created_at=now, active_at=now) for row in rows]
    taken, external_ids = numbers_and_external_ids(session)
    _give_numbers(users, taken, external_ids | {user.external_id for user in users})
    for external_id in filter(None, (user.external_id for user in users)):
        if external_id in external_ids:
            raise _taken(external_id)
        external_ids.add(external_id)
    add_rows(session, *users)
    forget_earlier_holders(session, users)
    return users


def _give_numbers(users: Sequence[User], taken: set[str], external_ids: set[str | None]) -> None:
    """Random, so that one user's number says nothing of another's, and never the same as an external ID."""
    if len(taken) + len(users) > MOST_USERS:
        raise InputError(f"A site can have at most {MOST_USERS:,} users.")
    for user in sorted(users, key=lambda user: not user.number):
        if user.number in taken:
            raise Taken(f"The number {user.number} belongs to another user.")
        while not user.number:
            drawn = draw_digits(NUMBER_DIGITS)
            user.number = "" if drawn in taken or drawn in external_ids else drawn
        taken.add(user.number)


def _taken(external_id: str) -> Taken:
    return Taken(f'The external ID "{external_id}" belongs to another user.')


def _people(session: Session, users: Sequence[User]) -> list[Person]:
    return [_person(*row) for condition in among(users) for row in with_lockouts(session, condition)]


def _person(user: User, lockouts: Sequence[Lockout]) -> Person:
    voices = [voice for voice in user.voices if voice.vocabulary != ID_WORD]
    return Person(
        id=user.id,
        number=user.number,
        name=user.name,
        external_id=user.external_id,
        phone=user.phone,
        email=user.email,
        language=user.language,
        groups=tuple(user.groups),
        admin=user.admin,
        suspended=user.suspended,
        expert=user.expert,
        pin_instead=user.pin_instead,
        trial=user.trial,
        has_pin=user.pin is not None,
        has_id_word=len(voices) < len(user.voices),
        enrolments=tuple(
            Enrolled(voice.vocabulary, voice.enrolled_at, voice.goat, Health(list(voice.health), voice.health).words)
            for voice in voices
        ),
        successes=user.successes,
        failures=max((lockout.failures for lockout in lockouts), default=0),
        locked_until=max((lockout.until for lockout in lockouts if lockout.until > clock.now()), default=None),
        consent_at=user.consent_at,
        consent=user.consent,
        consent_wording=user.consent_wording,
        may_listen=user.may_listen,
        declined_at=user.declined_at,
        left_at=user.left_at,
        directory_id=user.directory_id,
        created_at=user.created_at,
        active_at=user.active_at,
        expires_at=user.expires_at,
    )


def _shown(value: object) -> str:
    return (", ".join(value) if isinstance(value, list) else str(value or "")) or "none"


def draw_digits(digits: int) -> str:
    lowest: int = 10 ** (digits - 1)
    return str(lowest + secrets.randbelow(9 * lowest))
