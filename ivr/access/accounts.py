"""Who may use the console and the API: accounts with passwords, their sessions, and tokens for programs."""

import hmac
import re
import secrets
import unicodedata
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from ivr import clock
from ivr.access.limits import SIGN_IN_RULES, spend_try
from ivr.errors import InputError
from ivr.roles import Role
from ivr.store.database import Session, add_rows
from ivr.store.folder import Store
from ivr.store.queries import credentials
from ivr.store.queries.audit import note
from ivr.store.queries.credentials import Credentials
from ivr.store.queries.facts import locked_fact
from ivr.store.queries.lockouts import forgive
from ivr.store.web_tables import Account, SignIn, Token
from ivr.text import printable

PASSWORD_LENGTHS = range(12, 257)
SESSION_LIFE = timedelta(hours=12)
INVITATION_LIFE = timedelta(hours=24)

# An account allows more failures than an address does, so that one stranger cannot quickly lock its owner out.
_FOR_AN_ADDRESS = SIGN_IN_RULES
_FOR_AN_ACCOUNT = _FOR_AN_ADDRESS.model_copy(update={"tries": 30})
_NOTE_USE_EVERY = timedelta(minutes=10)
_TOKEN_PREFIX = "vl_"
_SKEW = timedelta(minutes=10)
"""What has this much more than its life left was made while the clock was fast, and is void."""

_hasher = PasswordHasher(parallelism=1)


class TooManyTries(InputError):
    pass


@dataclass(frozen=True)
class Operator:
    """Whoever is behind a request."""

    name: str
    role: Role
    actor: str
    """How they appear in the record of administrators' actions."""
    csrf: str = ""

    @property
    def administers(self) -> bool:
        return self.role is Role.ADMIN


@dataclass(frozen=True)
class Credential:
    name: str
    role: Role
    created_at: datetime
    used_at: datetime | None


class Accounts:
    def __init__(self, store: Store) -> None:
        self._database, self._digest = store.database, store.vault.digest

    def add(self, name: str, password: str, role: Role, *, actor: str) -> None:
        account = _new_account(name, password, role)
        with self._database.writing() as session:
            _insert(session, account, actor)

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
            _insert(session, account, _actor(account))

    def set_password(self, name: str, password: str, *, actor: str) -> None:
        """Also unlocks the account, and ends its sessions."""
        hashed = _hash(password)
        with self._database.writing() as session:
            account = _existing(session, Account, name)
            account.password_hash = hashed
            credentials.remove(session, SignIn, account=account.name)
            forgive(session, self._digest("account", account.name))
            note(session, actor, "set password", detail=account.name)

    def remove(self, name: str, *, actor: str) -> None:
        self._delete(Account, name, actor, "remove account")

    def accounts(self) -> list[Credential]:
        return self._listed(Account)

    def sign_in(self, name: str, password: str, address: str) -> str:
        """The new session's secret. A try counts as a failure until it has succeeded, so haste gains nothing."""
        claims = self._digest("address", address), self._digest("account", _folded(name))
        with self._database.writing() as session:
            allowed = spend_try(session, claims[0], _FOR_AN_ADDRESS) and spend_try(session, claims[1], _FOR_AN_ACCOUNT)
            account = credentials.named(session, Account, _folded(name))
        if not allowed:
            raise TooManyTries("Too many sign-ins have failed. Try again in a while.")
        if not _is_password(account.password_hash if account else _stand_in(), password) or account is None:
            raise InputError("The name or the password is wrong.")
        secret, now = secrets.token_urlsafe(32), clock.now()
        with self._database.writing() as session:
            for claim in claims:
                forgive(session, claim)
            _existing(session, Account, name).used_at = now
            credentials.drop_sessions_outside(session, now, now + SESSION_LIFE + _SKEW)
            add_rows(session, SignIn(digest=self._digest(secret), account=account.name, expires_at=now + SESSION_LIFE))
            note(session, _actor(account), "sign in")
        return secret

    def sign_out(self, secret: str) -> None:
        with self._database.writing() as session:
            credentials.remove(session, SignIn, digest=self._digest(secret))

    def by_session(self, secret: str) -> Operator | None:
        now = clock.now()
        with self._database.reading() as session:
            account = credentials.signed_in(session, self._digest(secret), now, now + SESSION_LIFE + _SKEW)
        if account is None:
            return None
        return Operator(account.name, Role(account.role), _actor(account), self._digest("csrf", secret))

    def add_token(self, name: str, role: Role, *, actor: str) -> str:
        """The token itself, which cannot be had again."""
        secret = _TOKEN_PREFIX + secrets.token_hex(24)
        token = Token(name=_checked(name), role=role, digest=self._digest(secret), created_at=clock.now())
        with self._database.writing() as session:
            _insert(session, token, actor)
        return secret

    def revoke_token(self, name: str, *, actor: str) -> None:
        self._delete(Token, name, actor, "revoke token")

    def tokens(self) -> list[Credential]:
        return self._listed(Token)

    def by_token(self, secret: str) -> Operator | None:
        with self._database.reading() as session:
            token = credentials.token_with(session, self._digest(secret))
        if token and (token.used_at is None or abs(clock.now() - token.used_at) > _NOTE_USE_EVERY):
            with self._database.writing() as session:
                if row := credentials.named(session, Token, token.name):
                    row.used_at = clock.now()
        return Operator(token.name, Role(token.role), _actor(token)) if token else None

    def _invitation(self, expiry: str) -> str:
        return f"{expiry}-{self._digest('invitation', expiry)}"

    def _listed(self, table: type[Credentials]) -> list[Credential]:
        with self._database.reading() as session:
            rows = credentials.listed(session, table)
            return [Credential(row.name, Role(row.role), row.created_at, row.used_at) for row in rows]

    def _delete(self, table: type[Credentials], name: str, actor: str, action: str) -> None:
        with self._database.writing() as session:
            row = _existing(session, table, name)
            credentials.remove(session, table, name=row.name)
            note(session, actor, action, detail=row.name)


def _kind(table: type[Account | Token]) -> str:
    return table.__name__.lower()


def _actor(row: Account | Token) -> str:
    return f"{_kind(type(row))}:{row.name}"


def _insert(session: Session, row: Credentials, actor: str) -> None:
    locked_fact(session, "credentials")
    if credentials.named(session, type(row), row.name):
        raise InputError(f'The {_kind(type(row))} "{row.name}" exists already.')
    add_rows(session, row)
    note(session, actor, f"add {_kind(type(row))}", detail=f"{row.name}, {row.role}")


def _existing(session: Session, table: type[Credentials], name: str) -> Credentials:
    if row := credentials.named(session, table, _folded(name)):
        return row
    raise InputError(f'There is no {_kind(table)} "{printable(name)}".')


def _new_account(name: str, password: str, role: Role) -> Account:
    if role is Role.VERIFIER:
        raise InputError(f"The role {role} is for tokens. An account is {Role.ADMIN} or {Role.VIEWER}.")
    return Account(name=_checked(name), role=role, password_hash=_hash(password), created_at=clock.now())


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", printable(name)).lower()


def _checked(name: str) -> str:
    if not re.fullmatch(r"\w[\w.@-]{0,63}", _folded(name)):
        raise InputError("A name is 1 to 64 letters, digits and the signs . @ _ -, with no spaces.")
    return _folded(name)


def _hash(password: str) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        raise InputError(f"A password must have {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]} characters.")
    return _hasher.hash(unicodedata.normalize("NFKC", password))


def _is_password(hashed: str, password: str) -> bool:
    try:
        return _hasher.verify(hashed, unicodedata.normalize("NFKC", password))
    except VerifyMismatchError:
        return False


@cache
def _stand_in() -> str:
    """So that a name that has no account takes as long to refuse."""
    return _hash(secrets.token_hex(16))
