"""The two sides of a verification on demand. Each is an AGI call of its own, from a channel that has left the talk."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from functools import partial

from ivr.access.desk.calls import NotNow
from ivr.access.desk.states import DeskCall, State
from ivr.access.events import ResultEvent
from ivr.access.steps import Conversation
from ivr.dialog.desk import please_hold, report
from ivr.dialog.line import Line
from ivr.dialog.prompts import PromptBook
from ivr.errors import InputError
from ivr.node.desk.desk import Desk
from ivr.outcomes import Origin, Reason, Result
from ivr.pbx.call import REASON, RESULT, AgiCall

log = logging.getLogger(__name__)

AGENT, CALLER = "agent", "answer"
"""The dialplan's actions."""
_REASSURE_SECONDS, _LOOK_SECONDS = 30, 1


async def serve_agent(desk: Desk, agi: AgiCall, prompts: PromptBook) -> None:
    """Start the caller's side, hold the line, and say how it went."""
    service, call, channel = desk.host.service, agi.request.argument(3), agi.request.get("channel")
    point = service.settings.access_points.get(agi.request.argument(2).lower())
    language = (point.language or service.vocabularies[point.vocabulary].language) if point else "en"

    def in_progress() -> bool:
        return call in desk.feed.calls and desk.feed.calls[call].state.in_progress

    async def hold(line: Line) -> None:
        try:
            await _start(desk, call, channel)
        except InputError as error:
            log.warning("The agent on %r cannot verify the caller: %s", channel, error)
            await line.say(report(prompts, language, None))
            return
        while in_progress():
            line.play(please_hold(prompts, language).samples)
            for _ in range(_REASSURE_SECONDS // _LOOK_SECONDS):
                await line.wait(0)
                if await desk.feed.until(lambda: not in_progress(), _LOOK_SECONDS):
                    break
        await line.say(report(prompts, language, desk.feed.calls.get(call)))

    await agi.talk(hold)
    await agi.channel.set_variable(REASON, "")


async def _start(desk: Desk, call: str, channel: str) -> None:
    found = await desk.current(call)
    if not (found.connected and found.agent_channel == channel):
        raise NotNow("They are not talking to that caller.")
    if not found.state.in_progress:
        found = await desk.change(call, partial(desk.calls.ask, call, actor=f"extension:{found.extension}"))
    if found.state is State.ASKED:
        try:
            await desk.bridges.run_feature(found.channel)
        except InputError:
            await desk.change(call, partial(desk.calls.abandon, call))
            raise


async def serve_caller(desk: Desk, agi: AgiCall, take: Callable[[str, Origin, Conversation], Awaitable[None]]) -> None:
    """An ordinary verification, of whomever the agent has named. `take` conducts it."""
    call, origin = agi.request.argument(3), await agi.origin()
    found = await desk.change(call, partial(desk.calls.begin, call, origin.channel))
    if found is None:
        await agi.channel.set_variable(REASON, Reason.NO_INPUT)
        await agi.channel.set_variable(RESULT, Result.UNIDENTIFIED)
        return
    loop, service = asyncio.get_running_loop(), desk.host.service
    decided: asyncio.Future[ResultEvent] = loop.create_future()

    def note(event: ResultEvent) -> None:
        if event.origin is origin:
            loop.call_soon_threadsafe(decided.set_result, event)

    async def settle() -> None:
        """While the caller still hears the last prompt."""
        await desk.change(call, partial(desk.calls.settle, call, await asyncio.shield(decided)))

    with contextlib.ExitStack() as stack:
        stack.callback(service.events.subscribe(note))
        desk.verifying.add(call)
        stack.callback(desk.verifying.discard, call)
        settling = asyncio.create_task(settle())
        stack.callback(settling.cancel)
        await take(found.access_point, origin, await asyncio.to_thread(_verification, desk, found, origin))
        await settling


def _verification(desk: Desk, call: DeskCall, origin: Origin) -> Conversation:
    """It opens no door. A caller whom nobody has named keys their user number, or says their ID word."""
    service = desk.host.service
    service.follow()
    point = service.settings.access_points[call.access_point]
    identify = "passed_number" if call.user or point.identify != "id_word" else point.identify
    point = point.model_copy(update={"identify": identify, "door": None})
    return service.verification(call.access_point, origin, call.user.number if call.user else "", point)
