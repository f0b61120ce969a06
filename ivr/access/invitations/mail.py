"""Sending the invitations and reminders that are due. Any number of nodes and commands may do so at once."""

import smtplib
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from email.header import Header
from email.mime.text import MIMEText
from email.utils import format_datetime, formataddr, make_msgid
from pathlib import Path

from ivr import clock
from ivr.access.invitations.inviting import Invitations
from ivr.access.invitations.letters import Letter
from ivr.access.records import Records
from ivr.errors import InputError
from ivr.staff_settings import Mail
from ivr.store.queries import invitations
from ivr.store.queries.invitations import Invited
from ivr.store.staff_tables import Invitation
from ivr.text import printable

WAIT_SECONDS = 20

_A_CONNECTION = 20
"""Servers limit the mails in one connection; Exchange's default is this."""
_LEASE = timedelta(minutes=15)
"""If a sender dies, another takes its mails over after this."""
_FIRST_RETRY, _LONGEST_RETRY = timedelta(minutes=1), timedelta(hours=1)


class MailError(InputError):
    """The mail server takes no mail at all, for now."""


@dataclass(frozen=True)
class _Failure:
    text: str
    lasting: bool = False


@dataclass
class Sent:
    count: int = 0
    refused: list[str] = field(default_factory=list)
    stopped_by: str | None = None


class Mailer:
    def __init__(self, records: Records) -> None:
        self._records, self._settings = records, records.settings
        self._invitations = Invitations(records)
        self.stopping = threading.Event()
        self.problem: str | None = None
        """Why the mail server could not be used, the last time that there was mail."""

    def send_due(self) -> Sent:
        sent = Sent()
        if not (mail := self._settings.mail) or not self._is_any_due():
            return sent
        letters = self._invitations.letters()
        while not (self.stopping.is_set() or sent.stopped_by) and (due := self._take()):
            results: dict[int, _Failure | None] = {}
            try:
                with _connected(mail, self._records.data) as server:
                    for row in due:
                        invitation, user, _ = row
                        letter = letters.to(self._invitations.invitee(row), reminder=invitation.mails > 0)
                        results[user.id] = failure = self._send(server, mail, user.email or "", letter)
                        sent.count += failure is None
                        sent.refused += [f"{user.name} ({user.email}): {failure.text}"] if failure else []
            except MailError as error:
                sent.stopped_by = str(error)
            finally:
                self._settle(due, results, _Failure(sent.stopped_by or "Sending was interrupted."))
            self.problem = sent.stopped_by
        return sent

    def _is_any_due(self) -> bool:
        with self._records.database.reading() as session:
            return invitations.is_mail_due(session)

    def _take(self) -> list[Invited]:
        with self._records.database.writing() as session:
            due = invitations.due_mails(session, _A_CONNECTION)
            for invitation, _, _ in due:
                invitation.due_at = clock.now() + _LEASE
        return due

    def _send(self, server: smtplib.SMTP, mail: Mail, address: str, letter: Letter) -> _Failure | None:
        """A failure is that of this mail alone."""
        local, _, domain = address.rpartition("@")
        try:
            address = f"{local.encode('ascii').decode()}@{domain.encode('idna').decode()}"
        except UnicodeError:
            local = ""
        if not local:
            return _Failure("They have no e-mail address that a mail server takes.", lasting=True)
        message = MIMEText(letter.text, "plain", "utf-8")
        message["From"] = formataddr((self._settings.organisation, mail.sender))
        message["To"] = address
        message["Subject"] = Header(
            letter.subject, None if letter.subject.isascii() else "utf-8", header_name="Subject"
        ).encode()
        message["Date"] = format_datetime(clock.now())
        message["Message-ID"] = make_msgid(domain=mail.sender.rpartition("@")[2])
        message["Auto-Submitted"] = "auto-generated"
        message["Content-Language"] = letter.language
        try:
            server.sendmail(mail.sender, [address], message.as_string())
        except smtplib.SMTPRecipientsRefused as error:
            status, reply = error.recipients[address]
        except smtplib.SMTPDataError as error:
            status, reply = error.smtp_code, bytes(error.smtp_error)  # type: ignore[arg-type]
        else:
            return None
        return _Failure(f"{status} {printable(reply.decode(errors='replace'), 300)}", lasting=status >= 500)

    def _settle(self, due: list[Invited], results: dict[int, _Failure | None], otherwise: _Failure) -> None:
        with self._records.database.writing() as session:
            for taken, user, _ in due:
                if invitation := invitations.invitation_of(session, user.id, taken.batch):
                    self._schedule(invitation, results.get(user.id, otherwise))

    def _schedule(self, invitation: Invitation, failure: _Failure | None) -> None:
        rules, now = self._settings.invitations, clock.now()
        if failure:
            wait = min(_FIRST_RETRY * 2 ** min(invitation.tries, 10), _LONGEST_RETRY)
            invitation.due_at = None if failure.lasting else now + wait
            invitation.tries, invitation.problem = invitation.tries + 1, failure.text
        else:
            more = invitation.mails < rules.reminders
            invitation.due_at = now + timedelta(days=rules.remind_every_days) if more else None
            invitation.mails, invitation.tries, invitation.problem = invitation.mails + 1, 0, None


def check_mail(mail: Mail, data: Path) -> None:
    """That the server answers and takes the sign-in. Nothing is sent."""
    with _connected(mail, data):
        pass


@contextmanager
def _connected(mail: Mail, data: Path) -> Iterator[smtplib.SMTP]:
    place, name = (mail.host, mail.port_in_use), mail.sender.rpartition("@")[2]
    try:
        with ExitStack() as stack:
            if mail.security == "tls":
                server: smtplib.SMTP = smtplib.SMTP_SSL(
                    *place, name, timeout=WAIT_SECONDS, context=mail.tls_context(data)
                )
            else:
                server = smtplib.SMTP(*place, name, timeout=WAIT_SECONDS)
            stack.enter_context(closing(server))
            if mail.security == "starttls":
                server.starttls(context=mail.tls_context(data))
            if mail.username and mail.password:
                server.login(mail.username, mail.password.get_secret_value())
            yield server
            with suppress(OSError):
                server.quit()
    except (OSError, UnicodeError) as error:
        raise MailError(f"The mail server {mail.host}:{mail.port_in_use} cannot be used: {error}") from error
