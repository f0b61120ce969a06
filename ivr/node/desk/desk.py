"""A node's help desk: it follows the PBX's bridges, and makes and announces every change to a call."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Protocol

from ivr.access.desk.calls import RENEW_SECONDS, DeskCalls, NoSuchDeskCall
from ivr.access.desk.states import DeskCall, Listening, State
from ivr.access.service import Service
from ivr.errors import InputError
from ivr.node.desk.feed import Feed
from ivr.pbx.ami import AmiError
from ivr.pbx.bridges import Bridges
from ivr.settings import Ami

log = logging.getLogger(__name__)


USER_EVENT = "VoicelatchDesk"
_GATHER_SECONDS = 0.05
"""The channels of one call enter and leave their bridges within this."""
_PBX_AWAY = "The telephone system cannot be reached."


class Host(Protocol):
    """The node, whose service a reload replaces."""

    service: Service
    draining: bool

    @property
    def ami(self) -> Ami | None: ...


class Desk:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.feed = Feed(self._read)
        self.subscribers: list[Callable[[DeskCall], None]] = []
        """Called on the loop, on the node that has made the change."""
        self.verifying: set[str] = set()
        self.listening: set[str] = set()
        self._bridges: Bridges | None = None
        self._problem: str | None = None
        self._stirred = asyncio.Event()
        self._followed: set[str] = set()
        self._errands: set[asyncio.Task[None]] = set()
        # Of its own, so that a result never waits behind the scoring.
        self._threads = ThreadPoolExecutor(2, "voicelatch-desk")
        # One, so that advice never takes more than a core from the callers who wait for an answer.
        self._scoring = ThreadPoolExecutor(1, "voicelatch-listening")

    @property
    def calls(self) -> DeskCalls:
        return DeskCalls(self.host.service)

    @property
    def in_use(self) -> bool:
        return any(point.desk for point in self.host.service.settings.access_points.values())

    @property
    def problem(self) -> str | None:
        """In words for an agent. The log has the cause."""
        return self.feed.problem or (_PBX_AWAY if self._problem else None)

    @property
    def bridges(self) -> Bridges:
        if self._bridges is None or self._bridges.session.closed:
            raise AmiError(_PBX_AWAY)
        return self._bridges

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        chores = [asyncio.create_task(self.feed.run()), asyncio.create_task(self._watch())]
        try:
            yield
        finally:
            for task in (tasks := [*chores, *self._errands]):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            for threads in (self._threads, self._scoring):
                await asyncio.to_thread(threads.shutdown, cancel_futures=True)

    def may_be_talking(self, channel: str) -> bool:
        return self._bridges is None or self._bridges.session.closed or channel in self._bridges.talking

    async def score[Value](self, job: Callable[[], Value]) -> Value:
        return await asyncio.get_running_loop().run_in_executor(self._scoring, job)

    async def store[Value](self, job: Callable[[], Value]) -> Value:
        return await asyncio.get_running_loop().run_in_executor(self._threads, job)

    async def change[Value](self, call: str, job: Callable[[], Value]) -> Value:
        """Do something to a call's row, and tell everybody if that has made a difference."""
        before = self.feed.calls.get(call)
        value = await self.store(job)
        await self.feed.refresh()
        after = self.feed.calls.get(call)
        if after and (not before or _news(before) != _news(after)):
            self._announce([call])
        return value

    async def current(self, call: str) -> DeskCall:
        await self.feed.refresh()
        if call not in self.feed.calls:
            raise NoSuchDeskCall
        return self.feed.calls[call]

    async def name(self, call: str, who: str, *, actor: str) -> None:
        await self.change(call, partial(self.calls.name, call, who, actor=actor))
        self._stirred.set()

    async def verify(self, call: str, *, actor: str) -> None:
        """The button. It presses the feature code for the agent, whose own side then does the rest."""
        bridges = self.bridges
        asked = await self.change(call, partial(self.calls.ask, call, actor=actor))
        if asked.state is State.ASKED:
            try:
                await bridges.run_feature(asked.agent_channel)
            except AmiError as error:
                log.error("%s `voicelatch doctor` checks the account's rights.", error)
                await self.change(call, partial(self.calls.abandon, call))

    async def _read(self) -> list[DeskCall]:
        return await self.store(self.calls.all) if self.in_use else []

    async def _watch(self) -> None:
        while True:
            try:
                if self.in_use:
                    await self._follow(self.host.ami)
            except Exception as error:
                if self._problem != str(error):
                    log.error("The help desk has stopped: %s", error, exc_info=not isinstance(error, InputError))
                self._problem = str(error)
                self.feed.stir()
            await asyncio.sleep(RENEW_SECONDS)

    async def _follow(self, settings: Ami | None) -> None:
        if settings is None:
            raise AmiError("It needs the [ami] settings. `voicelatch setup` prints them.")
        bridges = await Bridges.open(settings, self._stirred)
        with contextlib.closing(bridges.session):
            self._bridges = bridges
            while self.in_use and self.host.ami == settings:
                self._stirred.clear()
                await self._catch_up(bridges)
                if self._problem:
                    self._problem = None
                    self.feed.stir()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._stirred.wait(), RENEW_SECONDS)
                await asyncio.sleep(_GATHER_SECONDS)

    async def _catch_up(self, bridges: Bridges) -> None:
        found, points = await bridges.connections(), self.host.service.settings.access_points
        connections = [each for each in found if each.access_point in points and points[each.access_point].desk]
        for each in found:
            if each not in connections and each.id not in self._followed:
                log.error("The dialplan joins %r to the help desk, but it has no `desk = true`.", each.access_point)
        present = {each.id for each in found}
        if present or self._followed:
            changed = await self.store(partial(self.calls.follow, connections, self._followed - present))
            await self.store(partial(self.calls.renew, [*self.verifying], [*self.listening]))
            self._followed = present
            await self.feed.refresh()
            self._announce(changed)
        waiting = [call.id for call in self.feed.calls.values() if call.listening is Listening.WAITING]
        if waiting and not self.host.draining:
            points_of = {each.id: each.access_point for each in connections}
            for call in await self.store(partial(self.calls.take_listening, points_of.keys() & waiting)):
                self._send(partial(bridges.spy_on, call, points_of[call]))

    def _announce(self, calls: Iterable[str]) -> None:
        for call in filter(None, map(self.feed.calls.get, calls)):
            for subscriber in self.subscribers:
                subscriber(call)
            self._send(partial(self._user_event, call))

    async def _user_event(self, call: DeskCall) -> None:
        await self.bridges.session.send("UserEvent", {"UserEvent": USER_EVENT, **_fields(call)})

    def _send(self, action: Callable[[], Awaitable[None]]) -> None:
        async def errand() -> None:
            try:
                await action()
            except AmiError as error:
                log.warning("%s", error)

        self._errands.add(task := asyncio.create_task(errand()))
        task.add_done_callback(self._errands.discard)


def _news(call: DeskCall) -> object:
    """The seconds heard are not news."""
    return call.user, call.state, call.attempt, call.advice, call.voice_changed


def _fields(call: DeskCall) -> dict[str, str]:
    user = call.user
    return {
        "DeskCall": call.id,
        "AccessPoint": call.access_point,
        "Extension": call.extension,
        "Connected": "yes" if call.connected else "no",
        "CallChannel": call.channel,
        "CallerID": call.caller_id,
        "State": call.state,
        "Reason": call.reason or "",
        "User": user.number if user else "",
        "Name": user.name if user else "",
        "ExternalID": (user.external_id or "") if user else "",
        "Advice": call.advice or "",
        "SecondsHeard": str(call.seconds_heard),
        "VoiceChanged": "yes" if call.voice_changed else "no",
    }
