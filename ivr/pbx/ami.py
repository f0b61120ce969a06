"""The manager interface: announcing results, ringing a user, asking the PBX about itself.

panoramisk speaks the protocol. Its `Manager` is left out, because it replays old actions after a reconnect: here an
action is sent once, on a session that has logged in, or not at all.
"""

import asyncio
import contextlib
import logging
import re
import unicodedata
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, Self

from panoramisk.ami_protocol import AMIProtocol

from ivr.access.events import Events, ResultEvent
from ivr.errors import InputError
from ivr.settings import Ami

log = logging.getLogger(__name__)

USER_EVENT = "Voicelatch"
RING_CONTEXT = "voicelatch-ring"
RING_SECONDS = 40
REPLY_SECONDS = 4.0
_PING_SECONDS = 15
_MOST_WAITING_EVENTS = 1000
_WHY_UNANSWERED = {"1": "hung up", "3": "did not answer", "5": "is busy", "8": "cannot be reached"}

Fields = Mapping[str, str | list[str]]


class AmiError(InputError):
    """The PBX cannot be reached, or has refused."""


class _Protocol(AMIProtocol):  # type: ignore[misc]
    encoding = "utf-8"
    on_event: Callable[[Any], None] | None = None

    def handle_message(self, message: Any) -> None:
        if self.on_event and "event" in message:
            self.on_event(message)
        if message.action_id in self.responses:
            super().handle_message(message)

    def connection_lost(self, error: Exception | None) -> None:
        self.closed = True
        for action in self.responses.values():
            if not action.future.done():
                action.future.set_exception(ConnectionResetError("the PBX closed the connection"))


class Session:
    def __init__(self, protocol: _Protocol, settings: Ami) -> None:
        self._protocol = protocol
        self._address = settings.address

    @classmethod
    async def open(cls, settings: Ami, events: str = "off", on_event: Callable[[Any], None] | None = None) -> Self:
        try:
            async with asyncio.timeout(REPLY_SECONDS):
                _, protocol = await asyncio.get_running_loop().create_connection(_Protocol, *settings.address)
        except OSError as error:
            raise AmiError(
                f"AMI at {settings.address} cannot be reached ({str(error) or 'no answer'}). "
                "Check ami.address, and `enabled` and `bindaddr` in the PBX's manager.conf."
            ) from error
        protocol.on_event = on_event
        session = cls(protocol, settings)
        login = {"Username": settings.username, "Secret": settings.secret.get_secret_value(), "Events": events}
        if not (await session._exchange("Login", login, REPLY_SECONDS))[0].success:
            session.close()
            raise AmiError(
                f'AMI at {settings.address} refused the user "{settings.username}". '
                "ami.secret is wrong, or the account in manager.conf does not `permit` this machine."
            )
        return session

    @property
    def closed(self) -> bool:
        return bool(self._protocol.closed)

    async def send(self, action: str, fields: Fields, seconds: float | None = None) -> Any:
        """The PBX's last message about the action."""
        return (await self.listing(action, fields, seconds))[-1]

    async def listing(self, action: str, fields: Fields, seconds: float | None = None) -> list[Any]:
        replies = await self._exchange(action, fields, seconds or REPLY_SECONDS)
        if not replies[0].success:
            raise AmiError(f"AMI at {self._address} refused {action}: {replies[0].message}")
        return replies

    def close(self) -> None:
        self._protocol.closed = True
        self._protocol.transport.abort()

    async def _exchange(self, action: str, fields: Fields, seconds: float) -> list[Any]:
        safe = {
            key: _one_line(text) if isinstance(text, str) else [*map(_one_line, text)] for key, text in fields.items()
        }
        try:
            if self.closed:
                raise ConnectionResetError("the PBX closed the connection")
            async with asyncio.timeout(seconds):
                reply = await self._protocol.send({"Action": action, **safe}, as_list=None)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise AmiError(f"AMI at {self._address} failed in {action}: {str(error) or 'no answer'}") from error
            raise
        return reply if isinstance(reply, list) else [reply]


def _one_line(text: str) -> str:
    return "".join(" " if unicodedata.category(sign) in ("Cc", "Cs") else sign for sign in text[:200])


async def ring(settings: Ami, phone: str, action: str, access_point: str, passed: str) -> None:
    """Ring a telephone, and return once it is answered.

    The call goes on as `Gosub(voicelatch,ACTION,1(ACCESS_POINT,PASSED))`, and its result is announced like any other.
    """
    number = re.sub(r"[ ()/.-]", "", phone) if re.fullmatch(r"[\d +()/.-]+", phone, re.ASCII) else phone
    if not re.fullmatch(r"[\w+*#-]{1,40}", number, re.ASCII):
        raise InputError(f'"{phone}" is not a telephone number or the name of an extension.')
    if not all(re.fullmatch(r"[\w.@+-]*", text) for text in (action, access_point, passed)):
        raise InputError(f'"{access_point}" and "{passed}" cannot be passed through the dialplan.')
    originate: dict[str, str | list[str]] = {
        "Channel": settings.dial.replace("{phone}", number),
        "Context": RING_CONTEXT,
        "Exten": action,
        "Priority": "1",
        "CallerID": settings.caller_id,
        "Timeout": str(RING_SECONDS * 1000),
        "Async": "true",
        "Variable": [f"VOICELATCH_RING_POINT={access_point}", f"VOICELATCH_RING_PASSED={passed}"],
    }
    with contextlib.closing(await Session.open(settings, events="call")) as session:
        reply = await session.send("Originate", originate, RING_SECONDS + REPLY_SECONDS)
    if reply.response != "Success":
        why = _WHY_UNANSWERED.get(reply.reason, f"cannot be rung as {originate['Channel']}; see ami.dial")
        raise AmiError(f"{phone} {why}.")


class Announcer:
    """Sends every result as a UserEvent. One that cannot be sent promptly is dropped: it might open a door late."""

    def __init__(self, settings: Ami) -> None:
        self.problem: str | None = None
        """Why the last attempt to reach the PBX failed, if it did."""
        self._settings = settings
        self._session: Session | None = None
        self._waiting: asyncio.Queue[tuple[float, dict[str, str]]] = asyncio.Queue(_MOST_WAITING_EVENTS)

    @contextlib.asynccontextmanager
    async def running(self, events: Events) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        unsubscribe = events.subscribe(lambda event: loop.call_soon_threadsafe(self._enqueue, event))
        sender = asyncio.create_task(self._send_all())
        try:
            yield
        finally:
            unsubscribe()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._waiting.join(), 1)
            sender.cancel()
            await asyncio.gather(sender, return_exceptions=True)
            if self._session:
                self._session.close()

    def _enqueue(self, event: ResultEvent) -> None:
        if event.origin.via != "browser" and not self._waiting.full():
            self._waiting.put_nowait((asyncio.get_running_loop().time() + REPLY_SECONDS, _user_event(event)))

    async def _send_all(self) -> None:
        now = asyncio.get_running_loop().time
        while True:
            try:
                async with asyncio.timeout(_PING_SECONDS if self._session or self.problem else 0):
                    expires, fields = await self._waiting.get()
            except TimeoutError:
                await self._send("Ping", {}, now() + 2 * REPLY_SECONDS)
            else:
                await self._send("UserEvent", fields, expires)
                self._waiting.task_done()

    async def _send(self, action: str, fields: dict[str, str], expires: float) -> None:
        now = asyncio.get_running_loop().time
        try:
            if now() < expires and (self._session is None or self._session.closed):
                self._session = await Session.open(self._settings)
            if now() < expires and self._session:
                await self._session.send(action, fields)
                self.problem = None
        except AmiError as error:
            if self.problem != str(error):
                log.error("%s Results are not announced until it is mended.", str(error).removesuffix(".") + ".")
            self.problem = str(error)


def _user_event(event: ResultEvent) -> dict[str, str]:
    user = event.outcome.user
    return {
        "UserEvent": USER_EVENT,
        "Kind": event.kind,
        "AccessPoint": event.access_point,
        "Result": event.outcome.result,
        "Reason": event.outcome.reason,
        "User": user.number if user else "",
        "Name": user.name if user else "",
        "ExternalID": (user.external_id or "") if user else "",
        "CallChannel": event.origin.channel,
        "CallerID": event.origin.caller_id,
    }
