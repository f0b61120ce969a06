"""The console's accounts: their passwords, one-time codes and sessions."""

import hmac
import logging
import re
import secrets
from datetime import timedelta

from ivr import clock
from ivr.access.limits import SIGN_IN_RULES, spend_try
from ivr.access.operators import one_time_codes
from ivr.access.operators.credentials import (
    Credential,
    Operator,
    actor_of,
    checked,
    delete,
    existing,
    folded,
    insert,
    listed,
)
from ivr.access.passwords import hash_password, is_password
from ivr.access.staff import directory
from ivr.access.staff.ldap import DirectoryError
from ivr.errors import InputError
from ivr.roles import Role
from ivr.store.database import Session, add_rows
from ivr.store.folder import Store
from ivr.store.queries import credentials
from ivr.store.queries.audit import note
from ivr.store.queries.facts import locked_fact, take_turn
from ivr.store.queries.lockouts import forgive
from ivr.store.web_tables import Account, SignIn
from ivr.text import printable

logger = logging.getLogger(__name__)

SESSION_LIFE = timedelta(hours=12)
INVITATION_LIFE = timedelta(hours=24)

# An account allows more failures than an address does, so that one stranger cannot quickly lock its owner out.
_FOR_AN_ADDRESS = SIGN_IN_RULES
_FOR_AN_ACCOUNT = _FOR_AN_ADDRESS.model_copy(update={"tries": 30})
_REVIEW_EVERY = timedelta(minutes=5)
_WRONG = "The name or the password is wrong."
_SKEW = timedelta(minutes=10)
"""What has this much more than its life left was made while the clock was fast, and is void."""


class TooManyTries(InputError):
    pass


class Accounts:
    def __init__(self, store: Store) -> None:
        self._database, self._vault, self._digest = store.database, store.vault, store.vault.digest
        self._data, settings = store.data, store.settings.directory
        self._directory = settings if settings and settings.signs_in else None

    def add(self, name: str, password: str, role: Role, *, extension: str = "", actor: str) -> None:
        account = _new_account(name, password, role)
        account.extension = _extension(extension)
        with self._database.writing() as session:
            insert(session, account, actor)

    def invitation(self) -> str | None:
        """A secret that makes the first account. None once there is an account."""
        return None if self.accounts() else self._invitation(f"{(clock.now() + INVITATION_LIFE).timestamp():.0f}")

    def is_invitation(self, invitation: str) -> bool:
        expiry = invitation.partition("-")[0]
        genuine = hmac.compare_digest(invitation.encode(), self._invitation(expiry).encode())
        left = int(expiry) - clock.now().timestamp() if genuine else 0
        return 0 < left <= (INVITATION_LIFE + _SKEW).total_seconds() and not self.accounts()

    def add_first(self, invitation: str, name: str, password: str) -> None:
        spent = InputError("This link has expired, or an account has been made already.")
        if not self.is_invitation(invitation):
            raise spent
        account = _new_account(name, password, Role.ADMIN)
        with self._database.writing() as session:
            locked_fact(session, "credentials")
            if credentials.listed(session, Account):
                raise spent
            insert(session, account, actor_of(account))

    def set_password(self, name: str, password: str, *, actor: str) -> None:
        """Also unlocks the account, and ends its sessions."""
        hashed = hash_password(password)
        with self._database.writing() as session:
            account = _local(session, name)
            account.password_hash = hashed
            credentials.remove(session, SignIn, account=account.name)
            forgive(session, self._digest("account", account.name))
            note(session, actor, "set password", detail=account.name)

    def remove(self, name: str, *, actor: str) -> None:
        delete(self._database, Account, name, actor, "remove account")

    def accounts(self) -> list[Credential]:
        return listed(self._database, Account)

    def sign_in(self, name: str, password: str, address: str, code: str = "") -> str:
        """The new session's secret. An account of the site's own goes before one of that name in the directory."""
        account = self._spend_try(name, address)
        # A name that is no account's may be a password typed into the wrong field.
        who = account.name if account else "an unknown name"
        try:
            member = None if account and account.password_hash else self._ask_directory(name, password)
            if member is None and not is_password(account.password_hash if account else None, password):
                raise InputError(_WRONG)
            with self._database.writing() as session:
                account = _of_member(session, member) if member else existing(session, Account, name)
                self._spend_code(account, code)
                self._forgive(session, name, address)
                account.used_at = clock.now()
                note(session, actor_of(account), "sign in", detail="through the directory" if member else "")
                return self._begin_session(session, account)
        except InputError:
            with self._database.writing() as session:
                note(session, "visitor", "fail to sign in", detail=f"as {who}, from {printable(address)}")
            raise

    def change_password(self, name: str, old: str, new: str, address: str) -> str:
        """One's own. Returns the secret of a new session, as all the others end."""
        self._confirm(name, old, address)
        self.set_password(name, new, actor=f"account:{name}")
        with self._database.writing() as session:
            return self._begin_session(session, existing(session, Account, name))

    def add_one_time_code(self, name: str, password: str, address: str, secret: str, code: str) -> None:
        """To one's own account. `code` shows that the app has the secret."""
        self._confirm(name, password, address)
        if (step := one_time_codes.step_of(secret, code, None)) is None:
            raise InputError("That is not the code that the app should show now. Check the phone's clock.")
        with self._database.writing() as session:
            account = _local(session, name)
            if account.totp_secret:
                raise InputError("This account has a one-time code already.")
            account.totp_secret = self._vault.seal(session, Account.totp_secret, account.name, secret.encode())
            account.totp_step = step
            note(session, actor_of(account), "add one-time code", detail=account.name)

    def remove_own_code(self, name: str, password: str, address: str, code: str) -> None:
        self._confirm(name, password, address, code)
        self.remove_one_time_code(name, actor=f"account:{name}")

    def remove_one_time_code(self, name: str, *, actor: str) -> None:
        with self._database.writing() as session:
            account = _local(session, name)
            account.totp_secret = account.totp_step = None
            note(session, actor, "remove one-time code", detail=account.name)

    def set_role(self, name: str, role: Role, *, actor: str) -> None:
        with self._database.writing() as session:
            account = _local(session, name)
            account.role = _account_role(role)
            note(session, actor, "set role", detail=f"{account.name}, {role}")

    def set_extension(self, name: str, extension: str, *, actor: str) -> None:
        """Never one's own choice, or an agent could watch a colleague's calls."""
        with self._database.writing() as session:
            account = existing(session, Account, name)
            if account.extension != (wanted := _extension(extension)):
                account.extension = wanted
                note(session, actor, "set extension", detail=f"{account.name}, {wanted or 'none'}")

    def follow_directory(self) -> None:
        """Whoever has left their group is signed out. For every node to call about once a minute."""
        names = [account.name for account in self.accounts() if account.from_directory]
        if not names or not take_turn(self._database, "account review", _REVIEW_EVERY):
            return
        members = directory.roles(self._directory, self._data, names) if self._directory else {}
        with self._database.writing() as session:
            for name in names:
                if name in members:
                    _of_member(session, members[name])
                else:
                    credentials.remove(session, Account, name=name, password_hash="")
                    note(session, "directory", "remove account", detail=name)

    def sign_out(self, secret: str) -> None:
        with self._database.writing() as session:
            credentials.remove(session, SignIn, digest=self._digest(secret))

    def by_session(self, secret: str) -> Operator | None:
        now = clock.now()
        with self._database.reading() as session:
            account = credentials.signed_in(session, self._digest(secret), now, now + SESSION_LIFE + _SKEW)
        if account is None or not (account.password_hash or self._directory):
            return None
        csrf = self._digest("csrf", secret)
        return Operator(account.name, Role(account.role), actor_of(account), csrf, account.extension)

    def _claims(self, name: str, address: str) -> tuple[str, str]:
        return self._digest("address", address), self._digest("account", folded(name))

    def _spend_try(self, name: str, address: str) -> Account | None:
        """A try counts as a failure until it has succeeded, so haste gains nothing."""
        claims = self._claims(name, address)
        with self._database.writing() as session:
            allowed = spend_try(session, claims[0], _FOR_AN_ADDRESS) and spend_try(session, claims[1], _FOR_AN_ACCOUNT)
            account = credentials.named(session, Account, folded(name))
        if not allowed:
            raise TooManyTries("Too many sign-ins have failed. Try again in a while.")
        return account

    def _forgive(self, session: Session, name: str, address: str) -> None:
        for claim in self._claims(name, address):
            forgive(session, claim)

    def _confirm(self, name: str, password: str, address: str, code: str | None = None) -> None:
        """That whoever has the session also knows its password."""
        account = self._spend_try(name, address)
        if not is_password(account.password_hash if account else None, password):
            raise InputError("The password is wrong.")
        with self._database.writing() as session:
            if code is not None:
                self._spend_code(_local(session, name), code)
            self._forgive(session, name, address)

    def _spend_code(self, account: Account, code: str) -> None:
        if account.totp_secret:
            secret = self._vault.open(Account.totp_secret, account.name, account.totp_secret).decode()
            if (step := one_time_codes.step_of(secret, code, account.totp_step)) is None:
                problem = "is wrong, or has been used" if code else "from your app is needed too"
                raise InputError(f"The one-time code {problem}.")
            account.totp_step = step

    def _ask_directory(self, name: str, password: str) -> directory.Member | None:
        if not self._directory or not folded(name):
            return None
        try:
            return directory.sign_in(self._directory, self._data, folded(name), password)
        except InputError as error:
            logger.error("A sign-in could not be checked. %s", error)  # Its details are not for a stranger.
            raise DirectoryError("The directory cannot be asked just now. The service's log has the cause.") from error

    def _begin_session(self, session: Session, account: Account) -> str:
        secret, now = secrets.token_urlsafe(32), clock.now()
        credentials.drop_sessions_outside(session, now, now + SESSION_LIFE + _SKEW)
        add_rows(session, SignIn(digest=self._digest(secret), account=account.name, expires_at=now + SESSION_LIFE))
        return secret

    def _invitation(self, expiry: str) -> str:
        return f"{expiry}-{self._digest('invitation', expiry)}"


def _extension(text: str) -> str | None:
    if not re.fullmatch(r"[\w.+@-]{0,64}", text.strip(), re.ASCII):
        raise InputError("An extension is the name of its endpoint in Asterisk, such as 1002, without PJSIP/.")
    return text.strip() or None


def _local(session: Session, name: str) -> Account:
    account = existing(session, Account, name)
    if not account.password_hash:
        raise InputError(f'"{account.name}" signs in through the directory, which has their password and role.')
    return account


def _of_member(session: Session, member: directory.Member) -> Account:
    locked_fact(session, "credentials")
    if not (account := credentials.named(session, Account, checked(member.login))):
        account = Account(name=checked(member.login), role=member.role, password_hash="", created_at=clock.now())
        add_rows(session, account)
    if account.password_hash:
        raise InputError(_WRONG)
    account.role = member.role
    return account


def _account_role(role: Role) -> Role:
    if role is Role.VERIFIER:
        raise InputError(f"The role {role} is for tokens. An account is {Role.ADMIN}, {Role.VIEWER} or {Role.AGENT}.")
    return role


def _new_account(name: str, password: str, role: Role) -> Account:
    return Account(
        name=checked(name), role=_account_role(role), password_hash=hash_password(password), created_at=clock.now()
    )
