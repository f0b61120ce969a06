"""A node's listening port, which a reload may move without disturbing the connections that it has."""

import asyncio
import socket
from collections.abc import Awaitable, Callable

from ivr.pbx.gate import address_of, listen
from ivr.settings import Address

_LINGER_SECONDS = 10
"""A call that has just been told the old audio address must still find it."""


class Port:
    address: Address

    def __init__(self, setting: str, serve: Callable[[socket.socket], Awaitable[asyncio.Server]]) -> None:
        self._setting, self._serve = setting, serve
        self._wanted: Address | None = None
        self._servers: list[asyncio.Server] = []

    def bind(self, wanted: Address) -> socket.socket | None:
        """The half of a move that can fail. None if it listens there already."""
        return listen(wanted, self._setting) if wanted != self._wanted else None

    async def move(self, wanted: Address, listener: socket.socket | None) -> None:
        if listener:
            self._wanted, self.address = wanted, address_of(listener)
            if self._servers:
                asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._servers[-1].close)
            self._servers.append(await self._serve(listener))

    def close(self) -> None:
        for server in self._servers:
            server.close()
