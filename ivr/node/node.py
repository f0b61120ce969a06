"""A node: one loop that follows all calls, a few threads for everything that blocks, and a pacer for the audio."""

import asyncio
import contextlib
import ctypes
import logging
import math
import os
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from ipaddress import ip_address

from ivr.access.service import Service
from ivr.access.steps import Conversation
from ivr.dialog.dialogue import Dialogue
from ivr.dialog.line import HangUp, Line
from ivr.dialog.prompts import PromptBook
from ivr.errors import InputError
from ivr.node.answering import keep_answering
from ivr.node.desk.desk import Desk
from ivr.node.desk.listening import ADVISE, serve_listener
from ivr.node.desk.sides import AGENT, CALLER, serve_agent, serve_caller
from ivr.node.ports import Port
from ivr.node.reloading import reloaded
from ivr.node.supervisor import Supervision
from ivr.node.workers import Workers
from ivr.outcomes import Kind, Origin, Outcome, Reason, Result
from ivr.pbx.agi import LONGEST_LINE, AgiError, Channel
from ivr.pbx.ami import Announcer
from ivr.pbx.call import ECHO, AgiCall
from ivr.pbx.echo import echo
from ivr.pbx.gate import BACKLOG, Gate
from ivr.pbx.lines import Switchboard
from ivr.settings import DEFAULT_ACCESS_POINT, Address, Ami, Pbx
from ivr.store.live.questions import Questions

log = logging.getLogger(__name__)

LONGEST_CALL_SECONDS = 600
STUCK_SECONDS = 60
"""No step of a call takes so long, not even on a slow machine that has yet to compile it."""
_HOUSEKEEPING_SECONDS = 60
_KINDS = {"verify": Kind.VERIFICATION, "enrol": Kind.ENROLMENT, "admin": Kind.ADMINISTRATION}


@dataclass(frozen=True, eq=False)
class LiveCall:
    kind: Kind
    access_point: str
    origin: Origin
    began: float = field(default_factory=time.time)


class Node:
    def __init__(self, service: Service, ami: Ami | None = None, post: Supervision | None = None) -> None:
        """`ami` stands in for the settings' own, for a private Asterisk. `post` is from a supervisor."""
        self.index, self._post = post.index if post else 0, post
        self.draining = False
        self.service, self.prompts = service, _prompts_for(service)
        self._private_ami = ami
        self.on_reload: list[Callable[[], Awaitable[None]]] = []
        self.on_new_points: list[Callable[[], None]] = []
        self.name = f"node {self.index} on {socket.gethostname()} (process {os.getpid()})"
        self._reloading = asyncio.Lock()
        self._agi, self._audio = Port("pbx.agi", self._serve_agi), Port("pbx.audio", self._serve_audio)
        self.calls: set[LiveCall] = set()
        self.announcer = Announcer(self.ami) if self.ami else None
        self._announcing = contextlib.AsyncExitStack()
        self.work = Workers()
        self.desk = Desk(self)
        self._gate = Gate(self._settings.allow)
        self._switchboard = Switchboard(self._gate)
        self._handlers: set[asyncio.Task[None]] = set()
        self._awaited: dict[object, float] = {}

    @property
    def ami(self) -> Ami | None:
        return self._private_ami or self.service.settings.ami

    @property
    def has_private_pbx(self) -> bool:
        return self._private_ami is not None

    @property
    def agi_address(self) -> Address:
        return self._agi.address

    @property
    def audio_address(self) -> Address:
        return self._audio.address

    @property
    def refused_hosts(self) -> list[str]:
        return [host for host in self._gate.refused if not self._gate.allows(host)]

    @property
    def stuck(self) -> bool:
        """Whether a caller is waiting for a thread that will not come back."""
        return time.monotonic() - min(self._awaited.values(), default=math.inf) > STUCK_SECONDS

    @property
    def _settings(self) -> Pbx:
        return self.service.settings.pbx

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Take calls. Leaving ends those in progress with `error`; `drain` first to let them finish."""
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(asyncio.to_thread, self.work.close)
            await self.work(self.service.store.in_force.settle)
            await self.work(self.service.warm_up)
            self._remark()
            stack.push_async_callback(self._announcing.aclose)
            await self._announce()
            await stack.enter_async_context(self.desk.running())
            chores = [asyncio.create_task(self._switchboard.pacing.run()), asyncio.create_task(self._keep_house())]
            stack.push_async_callback(_cancel, chores)
            await self._switchboard.pacing.started.wait()

            stack.callback(self._audio.close)
            await self._listen(self._settings, self._post.agi if self._post else None)
            chores.append(asyncio.create_task(keep_answering(self)))
            try:
                yield
            finally:
                self._agi.close()
                self._gate.close()
                await _cancel(list(self._handlers))

    async def _listen(self, pbx: Pbx, shared: socket.socket | None = None) -> None:
        """Where the settings say. If either port cannot be had, neither moves."""
        audio_address = pbx.audio.of_node(self.index)
        with contextlib.ExitStack() as undo:
            if audio := self._audio.bind(audio_address):
                undo.enter_context(audio)
            agi = shared or self._agi.bind(pbx.agi)
            undo.pop_all()
        await self._audio.move(audio_address, audio)
        await self._agi.move(pbx.agi, agi)

    async def _serve_agi(self, listener: socket.socket) -> asyncio.Server:
        return await asyncio.start_server(self._accept, sock=listener, limit=LONGEST_LINE, backlog=BACKLOG)

    async def _serve_audio(self, listener: socket.socket) -> asyncio.Server:
        loop = asyncio.get_running_loop()
        return await loop.create_server(self._switchboard.connection, sock=listener, backlog=BACKLOG)

    async def try_reload(self) -> str | None:
        """The mistake, if there was one. The log has the outcome too."""
        try:
            await self.reload()
        except Exception as error:
            expected = isinstance(error, InputError)
            log.error(
                "The settings were not reloaded, and the old ones stay in force: %s", error, exc_info=not expected
            )
            return str(error) or repr(error)
        log.info("Reloaded the settings. Calls in progress finish under the old ones.")
        return None

    async def reload(self) -> None:
        """New calls get the settings and prompts that the data folder has now. After a mistake, nothing has changed."""
        async with self._reloading:
            await self._reload()

    async def _reload(self) -> None:
        owns_agi = not (self.has_private_pbx or (self._post and self._post.agi))
        service = await self.work(partial(reloaded, self.service, owns_agi=owns_agi))
        prompts, old_ami = await self.work(_prompts_for, service), self.ami
        if not self.draining:
            await self._listen(service.settings.pbx)
            await self.work(service.store.in_force.settle)
        self.service, self.prompts, self._gate.allowed = service, prompts, service.settings.pbx.allow
        if self.ami != old_ami:
            self.announcer = Announcer(self.ami) if self.ami else None
            await self._announce()
        for renew in self.on_reload:
            await renew()
        self._remark()

    def _remark(self) -> None:
        for remark in self.service.settings.remarks():
            log.warning("%s", remark)

    async def _announce(self) -> None:
        """The new announcer starts before the old one stops, so that no result falls between them."""
        async with self._announcing.pop_all():
            if self.announcer:
                await self._announcing.enter_async_context(self.announcer.running(self.service.events))

    async def drain(self) -> None:
        """Take no more calls from the PBX, and wait for those in progress."""
        self.draining = True
        self.desk.feed.stir()
        self._agi.close()
        if self._handlers:
            await asyncio.wait(self._handlers)

    async def converse(self, call: LiveCall, conversation: Conversation, line: Line) -> Outcome:
        """Run a conversation on a line that does not come from the PBX."""
        return await self._conduct(call, conversation, lambda dialogue: dialogue(line))

    async def _conduct(
        self,
        call: LiveCall,
        conversation: Conversation,
        connect: Callable[[Callable[[Line], Awaitable[object]]], Awaitable[object]],
    ) -> Outcome:
        work, prompts = self._work_for_caller, self.prompts
        if len(self.calls) >= self._settings.max_calls:
            return await work(conversation.refuse)
        self.calls.add(call)
        unfinished, cause = Result.ERROR, Reason.FAULT
        try:
            async with asyncio.timeout(LONGEST_CALL_SECONDS):
                await connect(lambda line: Dialogue(line, conversation, prompts, work).run())
        except HangUp:
            unfinished = Result.HANGUP
        except (AgiError, InputError, TimeoutError) as error:
            cause = error.reason if isinstance(error, AgiError) else cause
            log.error("The call on %r failed: %s", call.origin.channel, str(error) or "it timed out")
        except Exception:
            log.exception("The call on %r failed", call.origin.channel)
        finally:
            self.calls.remove(call)
            outcome = await asyncio.shield(work(conversation.close, unfinished, cause))
        return outcome

    async def _work_for_caller[Value](
        self, function: Callable[..., Value], /, *arguments: object, urgent: bool = False
    ) -> Value:
        self._awaited[job := object()] = time.monotonic()
        try:
            return await self.work(function, *arguments, urgent=urgent)
        finally:
            del self._awaited[job]

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if not self._gate.admit(writer.transport):
            writer.transport.abort()
            return
        handler = asyncio.create_task(self._serve(reader, writer))
        self._handlers.add(handler)
        handler.add_done_callback(self._handlers.discard)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        channel = Channel(reader, writer)
        try:
            request = await channel.request()
            self._gate.release(writer.transport)
            call = AgiCall(channel, request, self._switchboard, self._advertised(writer))
            if request.argument(1) in _KINDS:
                await self._take(call, *await self._conversation(call))
            elif request.argument(1) in (AGENT, CALLER, ADVISE):
                await self._serve_desk(call)
            elif request.argument(1) == ECHO:
                await self._take_test(call)
            elif script := request.get("network_script"):
                log.error(
                    "The PBX asked for the script %r, which is for another FastAGI server, such as FreePBX's. "
                    "Give pbx.agi another port, and install the include that `voicelatch setup` then prints.",
                    script,
                )
            else:
                log.error("The dialplan asked for %r. It must be one of %s.", request.argument(1), ", ".join(_KINDS))
        except (HangUp, AgiError, TimeoutError) as error:
            log.debug("An AGI connection named no call: %r", error)
        finally:
            self._gate.release(writer.transport)
            writer.transport.abort()

    async def _serve_desk(self, call: AgiCall) -> None:
        async def take(point: str, origin: Origin, conversation: Conversation) -> None:
            await self._take(call, LiveCall(Kind.VERIFICATION, point, origin), conversation)

        try:
            if call.request.argument(1) == AGENT:
                await serve_agent(self.desk, call, self.prompts)
            elif call.request.argument(1) == CALLER:
                await serve_caller(self.desk, call, take)
            else:
                await serve_listener(self.desk, call)
        except (AgiError, InputError) as error:
            log.error("The help desk's call on %r failed: %s", call.request.get("channel"), error)

    async def _take_test(self, call: AgiCall) -> None:
        tell = partial(self.work, Questions(self.service.database).answer, await call.test_token(), self.name)
        try:
            await tell(None)
            await self.work(self.service.follow)
            await tell(await echo(call) | {"known": call.request.argument(2) in self.service.settings.access_points})
        except InputError as error:
            log.error("A test call failed: %s", error)

    async def _take(self, call: AgiCall, live: LiveCall, conversation: Conversation) -> None:
        outcome = await self._conduct(live, conversation, call.talk)
        log.info(
            "%r: %s at %r: %s (%s)", live.origin.channel, live.kind, live.access_point, outcome.result, outcome.reason
        )
        try:
            await call.hand_back(outcome)
        except HangUp:
            pass
        except (AgiError, TimeoutError) as error:
            log.error(
                "The result for %r did not reach the dialplan: %s", live.origin.channel, str(error) or "no answer"
            )

    async def _conversation(self, call: AgiCall) -> tuple[LiveCall, Conversation]:
        request = call.request
        kind, passed = _KINDS[request.argument(1)], request.argument(3)
        point = request.argument(2).lower() or DEFAULT_ACCESS_POINT
        origin = await call.origin()
        match kind:
            case Kind.VERIFICATION:
                passed = passed and await call.passed_id()
                begin: Callable[[], Conversation] = partial(self.service.verification, point, origin, passed=passed)
            case Kind.ENROLMENT:
                begin = partial(self.service.enrolment, point, origin, code=passed)
            case Kind.ADMINISTRATION:
                begin = partial(self.service.administration, point, origin)
        return LiveCall(kind, point, origin), await self._work_for_caller(begin)  # it reads the access point

    def _advertised(self, writer: asyncio.StreamWriter) -> Address:
        if self._settings.advertise:
            return self._settings.advertise.of_node(self.index)
        if ip_address(self.audio_address.host).is_unspecified:
            return Address(writer.get_extra_info("sockname")[0], self.audio_address.port)
        return self.audio_address

    async def _keep_house(self) -> None:
        while True:
            try:
                await self.work(self.service.keep_house)
            except Exception:
                log.exception("Housekeeping failed, and will be tried again")
            await self.work(_return_free_memory)
            await asyncio.sleep(_HOUSEKEEPING_SECONDS)


def _prompts_for(service: Service) -> PromptBook:
    prompts = PromptBook.load(service.data)
    prompts.require(service.settings, service.vocabularies)
    service.speak(prompts.languages)
    return prompts


def _return_free_memory() -> None:
    """Arrays of every size leave holes in glibc's heaps, which would otherwise grow by some kilobytes a call."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
