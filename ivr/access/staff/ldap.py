"""Talking to an LDAP directory, such as OpenLDAP or Active Directory. Nothing is ever written to it."""

import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import ldap3
from ldap3.core.exceptions import LDAPException
from ldap3.utils.conv import escape_filter_chars

from ivr.errors import InputError
from ivr.staff_settings import Directory

WAIT_SECONDS = 15
PAGE = 500
MOST_ENTRIES = 100_000

_PAGED_RESULTS = "1.2.840.113556.1.4.319"
_ADVICE = {
    "sizeLimitExceeded": " Let directory.username read more entries, or narrow directory.filter.",
    "noSuchObject": " Check directory.base and directory.group_base.",
}


class DirectoryError(InputError):
    """The directory is away, or its answer cannot be relied on."""


@dataclass(frozen=True)
class Found:
    dn: str
    attributes: dict[str, list[bytes]]
    """By name in lower case."""

    def texts(self, *names: str) -> list[str]:
        return [value.decode(errors="replace") for name in names for value in self.attributes.get(name.lower(), ())]

    def text(self, *names: str) -> str:
        return next(iter(self.texts(*names)), "")


def any_of(attributes: Sequence[str], values: Sequence[str]) -> str:
    """A filter, in which the values stay text."""
    return f"(|{''.join(f'({name}={escape_filter_chars(value)})' for name in attributes for value in values)})"


class _Tls(ldap3.Tls):  # type: ignore[misc]
    """ldap3 checks host names with old code of its own. This leaves them to the standard library."""

    def __init__(self, context: ssl.SSLContext) -> None:
        super().__init__()
        self._context = context

    def wrap_socket(self, connection: ldap3.Connection, do_handshake: bool = False) -> None:
        connection.socket.settimeout(WAIT_SECONDS)
        connection.socket = self._context.wrap_socket(connection.socket, server_hostname=connection.server.host)


class Link:
    def __init__(self, connection: ldap3.Connection) -> None:
        self._connection = connection

    def search(self, base: str, condition: str, attributes: Sequence[str]) -> list[Found]:
        """All that match, or an error: a part of them must never pass for the whole."""
        connection, found, cookie = self._connection, list[Found](), None
        while True:
            connection.search(base, condition, attributes=[*attributes], paged_size=PAGE, paged_cookie=cookie)
            if connection.result["result"]:
                cause = connection.result["description"]
                raise DirectoryError(f"The directory's answer about {base} is {cause}.{_ADVICE.get(cause, '')}")
            found += [
                Found(each["dn"], {name.lower(): values or [] for name, values in each["raw_attributes"].items()})
                for each in connection.response
                if each["type"] == "searchResEntry"
            ]
            if len(found) > MOST_ENTRIES:
                raise DirectoryError(f"More than {MOST_ENTRIES:,} entries match. Narrow directory.filter.")
            paging = connection.result.get("controls", {}).get(_PAGED_RESULTS)
            if not (cookie := paging and paging["value"]["cookie"]):
                return found


@contextmanager
def connected(settings: Directory, data: Path) -> Iterator[Link]:
    password = settings.password.get_secret_value() if settings.password else None
    with _opened(settings, data, settings.username, password) as connection:
        if not connection.bind():
            raise DirectoryError(
                f"The directory refuses directory.username and directory.password: {connection.result['description']}."
            )
        yield Link(connection)


def check_directory(settings: Directory, data: Path) -> None:
    """That the server answers and takes the sign-in. Nothing is read."""
    with connected(settings, data):
        pass


def is_password(settings: Directory, data: Path, dn: str, password: str) -> bool:
    if not password or "\0" in password:  # LDAP takes an empty one for an anonymous visit, and says yes.
        return False
    with _opened(settings, data, dn, password) as connection:
        return bool(connection.bind())


@contextmanager
def _opened(settings: Directory, data: Path, user: str | None, password: str | None) -> Iterator[ldap3.Connection]:
    url = urlsplit(settings.url)
    server = ldap3.Server(
        f"[{url.hostname}]" if ":" in (url.hostname or "") else url.hostname,
        url.port,
        use_ssl=url.scheme == "ldaps",
        tls=_Tls(settings.tls_context(data)),
        get_info=ldap3.NONE,
        connect_timeout=WAIT_SECONDS,
    )
    connection = ldap3.Connection(
        server,
        user,
        password and password.encode(errors="replace"),
        auto_referrals=False,  # They would take the password to a server that the settings do not name.
        auto_range=False,
        check_names=False,
        read_only=True,
        receive_timeout=WAIT_SECONDS,
        return_empty_attributes=False,
    )
    try:
        connection.open(read_server_info=False)
        if settings.tls and url.scheme == "ldap" and not connection.start_tls(read_server_info=False):
            raise DirectoryError(f"The directory {settings.url} does not offer StartTLS.")
        yield connection
    except (LDAPException, OSError) as error:
        advice = " If its certificate is from your own authority, set directory.ca_file." * ("CERTIF" in str(error))
        raise DirectoryError(f"The directory {settings.url} cannot be used: {error}.{advice}") from error
    finally:
        with suppress(LDAPException, OSError):
            connection.unbind()
