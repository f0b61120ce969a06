"""Sending results and alerts to a webhook, signed as Standard Webhooks specifies. No call waits for this."""

import asyncio
import base64
import contextlib
import hmac
import logging
from typing import TYPE_CHECKING

from ivr import clock
from ivr.access.events import Events, ResultEvent
from ivr.errors import InputError
from ivr.settings import Webhook
from ivr.store.folder import Store
from ivr.store.queries.outbox import Due, Outbox
from ivr.store.queries.watch.alerts import Alert
from ivr.web.api.models import AlertMessage, ResultMessage

if TYPE_CHECKING:
    from httpx2 import AsyncClient

log = logging.getLogger(__name__)

REPLY_SECONDS = 10
_AT_ONCE = 16
_POLL_SECONDS, _SWEEP_SECONDS = 2.5, 60


def signature(key: bytes, message_id: str, timestamp: str, body: bytes) -> str:
    signed = f"{message_id}.{timestamp}.".encode() + body
    return "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()


class Sender:
    def __init__(self, store: Store, webhook: Webhook) -> None:
        self._webhook = webhook
        self.host = webhook.url.host
        """All that is shown of the URL, since the rest may be secret."""
        self.wants_desk = webhook.desk
        self.outbox = Outbox(store, str(webhook.url))
        self._ended: list[int] = []
        self._stirred = asyncio.Event()

    async def run(self, events: Events) -> None:
        """Until cancelled."""
        from httpx2 import AsyncClient  # Slow to import, and most sites have no webhook.

        loop = asyncio.get_running_loop()
        unsubscribe = events.subscribe(lambda event: loop.call_soon_threadsafe(self._note, event))
        try:
            # Making a client loads the system's certificates, which would make calls stutter.
            async with await asyncio.to_thread(AsyncClient, timeout=None, trust_env=False) as client:
                await self._send_for_ever(client)
        finally:
            unsubscribe()

    def _note(self, event: ResultEvent) -> None:
        if event.attempt is not None:
            self._ended.append(event.attempt)
            self._stirred.set()

    async def _send_for_ever(self, client: AsyncClient) -> None:
        now = asyncio.get_running_loop().time
        sweep_at = now()
        while True:
            self._stirred.clear()
            ended, self._ended = self._ended, []
            try:
                if ended:
                    await asyncio.to_thread(self.outbox.add, ended)
                if self._webhook.alerts:
                    await asyncio.to_thread(self.outbox.add_alerts)
                if now() >= sweep_at:
                    sweep_at = now() + _SWEEP_SECONDS
                    await asyncio.to_thread(self.outbox.add_missed)
                if batch := await asyncio.to_thread(self.outbox.take, _AT_ONCE):
                    await self._send_all(client, batch)
                    continue
            except Exception as error:
                log.error("Webhooks have to wait: %s", error, exc_info=not isinstance(error, InputError))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._stirred.wait(), _POLL_SECONDS)

    async def _send_all(self, client: AsyncClient, batch: list[Due]) -> None:
        problems = await asyncio.gather(*(self._post(client, due) for due in batch))
        for due, problem in zip(batch, problems, strict=True):
            if problem:
                log.warning("The webhook at %s %s, at try %d of %s.", self.host, problem, due.tries, due.name)
            await asyncio.to_thread(self.outbox.settle, due, problem)

    async def _post(self, client: AsyncClient, due: Due) -> str | None:
        news = due.subject
        message = AlertMessage.model_validate(news) if isinstance(news, Alert) else ResultMessage.of(news)
        return await self.post(client, self.outbox.message_id(news), message.model_dump_json().encode())

    async def post(self, client: AsyncClient, message_id: str, body: bytes) -> str | None:
        """What went wrong, if anything did."""
        from httpx2 import HTTPError

        timestamp = f"{clock.now().timestamp():.0f}"
        headers = {
            "Content-Type": "application/json",
            "User-Agent": "Voicelatch",
            "Webhook-Id": message_id,
            "Webhook-Timestamp": timestamp,
            "Webhook-Signature": signature(self._webhook.key, message_id, timestamp, body),
        }
        try:
            async with (
                asyncio.timeout(REPLY_SECONDS),
                client.stream("POST", str(self._webhook.url), content=body, headers=headers) as response,
            ):
                return None if response.is_success else f"answered {response.status_code}"
        except TimeoutError:
            return f"did not answer within {REPLY_SECONDS} s"
        except HTTPError as error:
            return f"cannot be reached ({str(error) or type(error).__name__})"
