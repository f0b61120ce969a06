"""The settings for the site's directory, its mail server and its invitations."""

import ssl
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from ivr.config_file import KeyMistake, Section, fold
from ivr.errors import InputError

Line = Annotated[str, Field(min_length=1, max_length=500, pattern=r"^[^\x00-\x1f\x7f]+$")]
Attributes = Annotated[
    tuple[Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9-]*$")], ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]


def _is_this_machine(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _ldap_url(text: str) -> str:
    url = urlsplit(text)
    if url.scheme not in ("ldap", "ldaps") or not url.hostname or url.path.strip("/") or url.username or url.port == 0:
        raise ValueError('must be of the form "ldaps://HOST" or "ldap://HOST:PORT"')
    return text


def _filter(text: str) -> str:
    return text if text.startswith("(") else f"({text})"


Filter = Annotated[Line, AfterValidator(_filter)]


def _distinguished(text: str) -> str:
    if "=" not in text:
        raise ValueError(f'"{text}" is not a distinguished name, such as "ou=People,dc=example,dc=org"')
    return text


Dn = Annotated[Line, AfterValidator(_distinguished)]


class _Server(Section):
    username: Line | None = None
    password: SecretStr | None = None
    ca_file: Path | None = None
    """Whose certificates to trust, in place of the system's."""

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        if bool(self.username) != bool(self.password and self.password.get_secret_value()):
            raise KeyMistake("password" if self.username else "username", "a username and a password go together")
        return self

    def tls_context(self, data: Path) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self.ca_file and data / self.ca_file)
        except OSError as error:
            raise InputError(f"The ca_file {data / (self.ca_file or '')} cannot be used: {error}") from error


class DirectoryAttributes(Section):
    """For each detail, the first of these that an entry has. The defaults suit OpenLDAP and Active Directory."""

    name: Attributes = Field(default=("cn",), min_length=1)
    external_id: Attributes = ("employeeID", "employeeNumber")
    phone: Attributes = ("ipPhone", "telephoneNumber", "mobile")
    email: Attributes = ("mail",)
    language: Attributes = ("preferredLanguage",)
    login: Attributes = Field(default=("sAMAccountName", "uid", "userPrincipalName"), min_length=1)


class Directory(_Server):
    url: Annotated[str, AfterValidator(_ldap_url)]
    tls: bool = True
    """With "ldap://", by StartTLS."""
    base: Dn
    filter: Filter = "(|(objectClass=inetOrgPerson)(sAMAccountType=805306368))"
    groups: bool = True
    """Whether the directory decides the users' groups."""
    group_base: Dn | None = None
    attributes: DirectoryAttributes = DirectoryAttributes()
    sync_minutes: int = Field(default=60, ge=0, le=7 * 24 * 60)
    """0 for never."""
    admin_group: Dn | None = None
    viewer_group: Dn | None = None
    agent_group: Dn | None = None

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        url = urlsplit(self.url)
        if not self.tls and (url.scheme == "ldaps" or not _is_this_machine(url.hostname or "")):
            raise KeyMistake("tls", 'can be false only for an "ldap://" server on this machine')
        return self

    @property
    def signs_in(self) -> bool:
        return bool(self.admin_group or self.viewer_group or self.agent_group)


class Mail(_Server):
    host: str = Field(pattern=r"^[\w.:-]+$")
    port: int | None = Field(default=None, ge=1, le=65535)
    security: Annotated[Literal["starttls", "tls", "none"], BeforeValidator(fold)] = "starttls"
    sender: str = Field(pattern=r"^[!#-'*+./0-9=?A-Z^-~-]+@[A-Za-z0-9.-]+$")
    """An address that people can reply to."""

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        if self.security == "none" and self.password and not _is_this_machine(self.host):
            raise KeyMistake("security", '"none" would send the password in the clear')
        return self

    @property
    def port_in_use(self) -> int:
        return self.port or {"starttls": 587, "tls": 465, "none": 25}[self.security]


def _as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


class InvitationRules(Section):
    dial: Annotated[Line | None, BeforeValidator(_as_text)] = None
    """What people dial to enrol."""
    days: int = Field(default=14, ge=1, le=90)
    remind_every_days: int = Field(default=5, ge=1, le=90)
    reminders: int = Field(default=2, ge=0, le=10)
