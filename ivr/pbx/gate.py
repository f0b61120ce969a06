"""Who may connect to the AGI and audio ports, neither of which has any authentication of its own."""

import asyncio
import contextlib
import errno
import logging
import os
import socket
from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address

from ivr.errors import InputError
from ivr.settings import FREEPBX_PORT, NEW_AGI_PORT, Address

log = logging.getLogger(__name__)

MOST_UNGREETED = 256
BACKLOG = 512
_MOST_REMEMBERED = 100


class Gate:
    """Admits listed addresses, and bounds the connections that have not yet said which call they are."""

    def __init__(self, allowed: Sequence[IPv4Network | IPv6Network]) -> None:
        self.allowed = allowed
        self._ungreeted: dict[asyncio.WriteTransport, None] = {}
        self.refused: set[str] = set()

    def admit(self, transport: asyncio.WriteTransport) -> bool:
        peer = transport.get_extra_info("peername")
        if not peer:
            return False
        if not self.allows(peer[0]):
            if peer[0] not in self.refused and len(self.refused) < _MOST_REMEMBERED:
                self.refused.add(peer[0])
                log.warning("Refused a connection from %s. If that is your PBX, add it to pbx.allow.", peer[0])
            return False
        if len(self._ungreeted) >= MOST_UNGREETED:
            # A real call greets at once, so dropping the oldest keeps idle connections from crowding it out.
            oldest = next(iter(self._ungreeted))
            self.release(oldest)
            oldest.abort()
        self._ungreeted[transport] = None
        return True

    def release(self, transport: asyncio.WriteTransport) -> None:
        """The connection has greeted, or has gone."""
        self._ungreeted.pop(transport, None)

    def allows(self, host: str) -> bool:
        address = ip_address(host)
        if isinstance(address, IPv6Address) and address.ipv4_mapped:
            address = address.ipv4_mapped
        return any(address in network for network in self.allowed)

    def close(self) -> None:
        for transport in list(self._ungreeted):
            transport.abort()


def listen(address: Address, setting: str) -> socket.socket:
    try:
        listener = socket.create_server(address, family=_family(address), backlog=BACKLOG)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
        advice = "Is Voicelatch running already? If not, choose another in the settings."
        if address.port == FREEPBX_PORT:
            advice += f" FreePBX uses this port itself: beside it, use {address._replace(port=NEW_AGI_PORT)}."
        raise InputError(f"{setting}: cannot listen on {address}: {cause}. {advice}") from error
    # asyncio does this only for its own sockets. Without it a reply may wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> Address:
    return Address(*listener.getsockname()[:2])


def is_listening(address: Address) -> bool:
    """On this machine. Connecting would be logged as a stranger's call, and a bind that only tries hinders nobody."""
    try:
        with socket.socket(_family(address)) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(address)
    except OSError as error:
        return error.errno == errno.EADDRINUSE
    return False


def _family(address: Address) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address.host else socket.AF_INET


def reachable(address: Address) -> Address:
    """Where this machine reaches something that listens at this address."""
    with contextlib.suppress(ValueError):
        if (host := ip_address(address.host)).is_unspecified:
            return Address("127.0.0.1" if host.version == 4 else "::1", address.port)
    return address
