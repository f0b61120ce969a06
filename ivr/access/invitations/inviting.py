"""Inviting people, and seeing how far they have got."""

import secrets
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from ivr import clock
from ivr.access.invitations.letters import Invitee, Letters
from ivr.access.people.users import draw_digits, mark_active
from ivr.access.records import Records
from ivr.access.steps import CODE_DIGITS
from ivr.errors import InputError
from ivr.store.database import add_rows
from ivr.store.queries import invitations
from ivr.store.queries.audit import note
from ivr.store.queries.imports import lock_users
from ivr.store.queries.invitations import Invited, Stage
from ivr.store.queries.users import matching
from ivr.store.staff_tables import Invitation
from ivr.store.tables import EnrolmentCode, User
from ivr.tables import format_table
from ivr.text import counted, printable

_WITHOUT_A_CODE = (Stage.NOT_INVITED, Stage.EXPIRED, Stage.UNDELIVERED)
_NEVER_INVITED = {Stage.ENROLLED: "enrolled", Stage.DECLINED: "declined", Stage.SUSPENDED: "suspended"}


class Way(StrEnum):
    MAIL = "mail"
    SLIPS = "slips"
    CSV = "csv"


@dataclass(frozen=True)
class Batch:
    id: str
    invited: int
    passed_over: Counter[str]
    """By the reason."""

    def __str__(self) -> str:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.passed_over.items())
        return f"Invited {counted(self.invited, 'user')}." + (f" Left out: {reasons}." if reasons else "")


@dataclass(frozen=True)
class Handout:
    """Slips or a table that can be fetched, now or again."""

    batch: str
    way: str
    at: datetime
    count: int


@dataclass(frozen=True)
class Progress:
    name: str
    number: str
    email: str | None
    stage: Stage
    way: str | None
    invited_at: datetime | None
    mails: int
    problem: str | None
    code_expires_at: datetime | None
    """Of any code that is still good."""


class Invitations:
    def __init__(self, records: Records) -> None:
        self._records, self._settings = records, records.settings
        self._database, self._vault = records.database, records.vault

    def dial(self) -> str:
        """What the settings say that people dial, or else what the last invitation said."""
        with self._database.reading() as session:
            return self._settings.invitations.dial or invitations.latest_dial(session) or ""

    def invite(
        self, way: Way, numbers: Collection[str] | None = None, *, among: str = "", dial: str = "", actor: str
    ) -> Batch:
        """Those users, or else all who match `among` and have no code in hand. An open invitation keeps its code.

        Mail is only queued, for `Mailer` to send.
        """
        dial, now, batch = printable(dial) or self.dial(), clock.now(), secrets.token_hex(8)
        self._require_ready(way, dial)
        ends, passed_over = now + timedelta(days=self._settings.invitations.days), Counter[str]()
        with self._database.writing() as session:
            lock_users(session)
            chosen = []
            for user, stage, _, _ in invitations.with_stages(session, matching(among), None):
                if numbers is None or user.number in numbers:
                    reason = _reason_against(user, stage, way, named=numbers is not None)
                    passed_over.update([reason] if reason else [])
                    chosen += [] if reason else [user]
            kept = {row[1].id: self.invitee(row).code for row in invitations.open_invitations(session)}
            taken, rows = invitations.code_digests(session), list[Invitation | EnrolmentCode]()
            invitations.clear(session, [user.id for user in chosen])
            for user in chosen:
                mark_active(user)
                digits = kept.get(user.id) or self._draw(taken)
                digest = self._records.people.code_digest(digits)
                rows.append(EnrolmentCode(digest=digest, user_id=user.id, top_up=False, expires_at=ends))
                rows.append(
                    Invitation(
                        user_id=user.id,
                        batch=batch,
                        way=way,
                        dial=dial,
                        invited_at=now,
                        code_digest=digest,
                        code=self._vault.seal(session, Invitation.code, user.id, digits.encode()),
                        mails=0,
                        due_at=now if way is Way.MAIL else None,
                        tries=0,
                    )
                )
            add_rows(session, *rows)
            if chosen:
                only = chosen[0].id if len(chosen) == 1 else None
                note(session, actor, "invite", only, f"{counted(len(chosen), 'user')}, by {way}")
        return Batch(batch, len(chosen), passed_over)

    def handouts(self, most: int = 3) -> list[Handout]:
        with self._database.reading() as session:
            return [Handout(*row) for row in invitations.open_handouts(session, most)]

    def invitees(self, batch: str, *, actor: str) -> list[Invitee]:
        """Those of a batch whose codes are still good, with the codes."""
        with self._database.writing() as session:
            found = invitations.open_invitations(session, batch or "none")
            found = [row for row in found if row[0].way != Way.MAIL]
            if found:
                note(session, actor, "read codes", detail=counted(len(found), "invitation"))
        return [*map(self.invitee, found)]

    def invitee(self, row: Invited) -> Invitee:
        invitation, user, code = row
        digits = self._vault.open(Invitation.code, user.id, invitation.code or b"").decode()
        return Invitee(
            user.name,
            user.number,
            user.external_id,
            user.email,
            user.language,
            invitation.dial,
            digits,
            code.expires_at,
        )

    def letters(self) -> Letters:
        point = next(iter(self._records.settings.access_points.values()))
        language = point.language or self._records.vocabulary(point.vocabulary).language
        return Letters(self._records.data, self._settings.organisation, language, self._settings.timezone)

    def table(self, invitees: Sequence[Invitee]) -> str:
        """For a mail merge. The byte order mark has Excel read it as UTF-8."""
        columns = ("name", "external_id", "email", "language", "dial", "code")
        ends = [f"{each.expires_at.astimezone(self._settings.timezone):%Y-%m-%d %H:%M}" for each in invitees]
        rows = [
            [*(getattr(each, key) for key in columns), each.number, end]
            for each, end in zip(invitees, ends, strict=True)
        ]
        return "\ufeff" + format_table([*columns, "user_number", "good_until"], rows)

    def counts(self) -> dict[Stage, int]:
        with self._database.reading() as session:
            return invitations.count_stages(session)

    def progress(
        self, text: str = "", only: Stage | None = None, *, limit: int | None = None, offset: int = 0
    ) -> list[Progress]:
        with self._database.reading() as session:
            rows = invitations.with_stages(session, matching(text), only, limit, offset)
        return [_progress(*row) for row in rows]

    def _require_ready(self, way: Way, dial: str) -> None:
        if not dial:
            raise InputError("Say what users dial to enrol: here, or as invitations.dial in the settings.")
        if way is Way.MAIL and not self._settings.mail:
            raise InputError("To send mail, add a [mail] table to the settings. Slips and CSV need none.")
        if way is Way.MAIL and not self._settings.organisation:
            raise InputError("Set `organisation` in the settings first, so that users can tell who is writing to them.")
        self.letters()

    def _draw(self, taken: set[str]) -> str:
        while (digest := self._records.people.code_digest(digits := draw_digits(CODE_DIGITS))) in taken:
            pass
        taken.add(digest)
        return digits


def _reason_against(user: User, stage: Stage, way: Way, *, named: bool) -> str | None:
    if stage in _NEVER_INVITED:
        return _NEVER_INVITED[stage]
    if not named and stage not in _WITHOUT_A_CODE:
        return "invited already"
    return "without an e-mail address" if way is Way.MAIL and not user.email else None


def _progress(user: User, stage: Stage, sent: Invitation | None, end: datetime | None) -> Progress:
    way, at, mails, problem = (sent.way, sent.invited_at, sent.mails, sent.problem) if sent else (None, None, 0, None)
    end = end if end and end > clock.now() else None
    return Progress(user.name, user.number, user.email, stage, way, at, mails, problem, end)
