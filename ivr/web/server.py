"""The web server, on the node's own loop."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from ipaddress import ip_address

import uvicorn
from anyio.to_thread import current_default_thread_limiter

from ivr.access.invitations.mail import Mailer
from ivr.access.staff.sync import Sync
from ivr.access.statistics import MOST_DAYS
from ivr.errors import InputError
from ivr.node.node import Node
from ivr.pbx.gate import address_of, listen
from ivr.settings import Address
from ivr.web.app import create_app
from ivr.web.backend import Backend
from ivr.web.desk.webhooks import send_changes
from ivr.web.rendering import compile_templates
from ivr.web.setup.connect import keep_checking

log = logging.getLogger(__name__)


_THREADS = 4
"""Apart from the calls' own, and few, so that a busy console cannot crowd those out."""
_MOST_CONNECTIONS = 500
_LONGEST_MESSAGE_BYTES = 2**16
_CLOSING_SECONDS = 2
_WARM_SECONDS = 15 * 60
_DIRECTORY_SECONDS = 60
_MAIL_SECONDS, _MAIL_PAUSE_SECONDS = 2, 60


@dataclass(frozen=True)
class Console:
    url: str
    invitation: str | None

    @property
    def greeting(self) -> str:
        if self.invitation:
            return f"Console: open this link to create your account.\n  {self.url}/sign-in?invitation={self.invitation}"
        return f"Console: sign in at {self.url}\n  `voicelatch account password NAME` replaces a lost password."


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The node decides when to stop.


@contextlib.asynccontextmanager
async def serving(node: Node) -> AsyncIterator[Console]:
    settings = node.service.settings.web
    async with contextlib.AsyncExitStack() as stack:
        listener = stack.enter_context(listen(settings.listen.of_node(node.index), "web.listen"))
        backend = await asyncio.to_thread(Backend, node)
        invitation = await asyncio.to_thread(backend.accounts.invitation)
        stack.callback(node.service.events.subscribe(backend.metrics.count))
        current_default_thread_limiter().total_tokens = _THREADS
        server = _Server(
            uvicorn.Config(
                create_app(backend),
                lifespan="off",
                log_config=None,
                log_level=logging.ERROR,
                access_log=False,
                server_header=False,
                forwarded_allow_ips=[str(network) for network in settings.proxies],
                limit_concurrency=_MOST_CONNECTIONS,
                ws_max_size=_LONGEST_MESSAGE_BYTES,
                ws_per_message_deflate=False,
                timeout_graceful_shutdown=_CLOSING_SECONDS,
            )
        )
        chores = await stack.enter_async_context(contextlib.AsyncExitStack())
        await chores.enter_async_context(_chores(backend))

        async def follow_reload() -> None:
            async with chores.pop_all():  # the old ones stop after the new ones have started
                backend.follow_node()
                await chores.enter_async_context(_chores(backend))

        node.on_reload.append(follow_reload)
        served = asyncio.create_task(server.serve([listener]))
        try:
            yield Console(_url(address_of(listener)), invitation)
        finally:
            server.should_exit = True
            await served


@contextlib.asynccontextmanager
async def _chores(backend: Backend) -> AsyncIterator[None]:
    """The console's work in the background, under the settings that the backend has now."""
    measuring, mailer = backend.measuring, backend.mailer
    chores = [_keep_warm(backend), *(webhook.run(backend.service.events) for webhook in backend.webhooks)]
    chores += [send_changes(backend.node.desk, webhook) for webhook in backend.webhooks if webhook.wants_desk]
    chores.append(keep_checking(backend.node))
    if backend.service.settings.mail:
        chores.append(_send_mail(mailer))
    if backend.service.settings.directory:
        chores += map(_each_minute, (Sync(backend.service.store).run_if_due, backend.accounts.follow_directory))
    tasks = [asyncio.create_task(chore) for chore in chores]
    try:
        yield
    finally:
        mailer.stopping.set()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.to_thread(measuring.close)


async def _send_mail(mailer: Mailer) -> None:
    while True:
        sent = await _logging_faults(mailer.send_due)
        if sent and sent.stopped_by:
            log.error("%s", sent.stopped_by)
        await asyncio.sleep(_MAIL_SECONDS if sent and not sent.stopped_by else _MAIL_PAUSE_SECONDS)


async def _each_minute(job: Callable[[], None]) -> None:
    while True:
        await _logging_faults(job)
        await asyncio.sleep(_DIRECTORY_SECONDS)


async def _logging_faults[Returned](job: Callable[[], Returned]) -> Returned | None:
    try:
        return await asyncio.to_thread(job)
    except Exception as error:
        log.error("Work in the background failed: %s", error, exc_info=not isinstance(error, InputError))
        return None


def _url(address: Address) -> str:
    return f"http://{address._replace(host='localhost') if ip_address(address.host).is_unspecified else address}"


async def _keep_warm(backend: Backend) -> None:
    """Does ahead of time what the first visitor would otherwise wait for."""
    await asyncio.to_thread(compile_templates)
    while True:
        try:
            await asyncio.to_thread(backend.statistics.by_day, MOST_DAYS)
            await asyncio.to_thread(backend.statistics.by_hour, 24)
        except InputError as error:
            log.debug("The log could not be counted: %s", error)
        await asyncio.sleep(_WARM_SECONDS)
