"""The help desk's calls as this node last read them. One query serves every page and every waiting agent."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable

from ivr.access.desk.states import DeskCall
from ivr.errors import InputError

log = logging.getLogger(__name__)

_BUSY_SECONDS, _IDLE_SECONDS = 0.2, 2.0
"""Between looks for what other nodes have changed. This node's own changes are read at once."""


class Feed:
    def __init__(self, read: Callable[[], Awaitable[list[DeskCall]]]) -> None:
        self._read = read
        self.calls: dict[str, DeskCall] = {}
        """Newest first."""
        self.problem: str | None = None
        self._changed = asyncio.Event()
        self._reading = asyncio.Lock()

    async def run(self) -> None:
        while True:
            await self.refresh()
            await asyncio.sleep(_BUSY_SECONDS if any(each.connected for each in self.calls.values()) else _IDLE_SECONDS)

    async def refresh(self) -> None:
        """Without the database nothing is known, so that no result stays on show for the next caller."""
        async with self._reading:
            try:
                calls, problem = {call.id: call for call in await self._read()}, None
            except Exception as error:
                calls, problem = {}, "The database cannot be read."
                if not self.problem:
                    log.error("The help desk has stopped: %s", error, exc_info=not isinstance(error, InputError))
            if (calls, problem) != (self.calls, self.problem):
                self.calls, self.problem = calls, problem
                self.stir()

    def stir(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def until(self, condition: Callable[[], object], seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    await self._changed.wait()
        return bool(condition())
