"""Each change of a help-desk call, sent to a webhook at once and once only: late news of a call would mislead."""

import asyncio
import logging
import secrets

from ivr.access.desk.states import DeskCall
from ivr.node.desk.desk import Desk
from ivr.web.desk.models import DeskMessage
from ivr.web.webhooks import REPLY_SECONDS, Sender

log = logging.getLogger(__name__)

_MOST_WAITING = 1000


async def send_changes(desk: Desk, sender: Sender) -> None:
    """In order, until cancelled."""
    from httpx2 import AsyncClient

    now = asyncio.get_running_loop().time
    waiting: asyncio.Queue[tuple[float, DeskCall]] = asyncio.Queue(_MOST_WAITING)

    def note(call: DeskCall) -> None:
        if not waiting.full():
            waiting.put_nowait((now() + REPLY_SECONDS, call))

    desk.subscribers.append(note)
    try:
        async with await asyncio.to_thread(AsyncClient, timeout=None, trust_env=False) as client:
            while True:
                expires, call = await waiting.get()
                body = DeskMessage.model_validate(call).model_dump_json().encode()
                if now() < expires and (problem := await sender.post(client, f"desk_{secrets.token_hex(16)}", body)):
                    log.warning("The webhook at %s %s, to a change at the help desk.", sender.host, problem)
    finally:
        desk.subscribers.remove(note)
