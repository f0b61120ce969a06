"""A SIP telephone for a simulated caller: one call, made or taken, over real RTP."""

import asyncio
import contextlib
import itertools
import re
import secrets
from collections import deque
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any

from ivr.audio import RATE
from ivr.audio.frames import FRAME, FRAME_SECONDS
from ivr.errors import InputError
from ivr.sandbox.caller import Caller, Leave, Response, SpokenAnswer
from ivr.sandbox.rtp import ALAW, EVENT_TYPE, Codec, KeyEvent, Packet, RtpDecoder
from ivr.sandbox.sip import SipMessage, authorisation, media_address, offer
from ivr.settings import Address

_KEY_FRAMES = 5
_RESEND_SECONDS = 0.5
_MOST_RESENDS = 20
_DEAD_LINE_SECONDS = 15


@dataclass(frozen=True)
class SipAccount:
    server: Address
    user: str
    password: str
    host: str = "127.0.0.1"
    """The telephone's own address."""


@dataclass(frozen=True)
class Tone:
    key: str
    began: float
    seconds: float


@dataclass
class CallRecord:
    """A call as the telephone saw it."""

    caller: Caller
    variables: dict[str, str] = field(default_factory=dict)
    """From the dialplan's text message."""
    seconds: float = 0.0
    """From pick-up to that message."""
    tones: list[Tone] = field(default_factory=list)
    invitation: SipMessage | None = None
    """If the telephone was rung."""

    @property
    def result(self) -> str | None:
        return self.variables.get("result")


class _Port(asyncio.DatagramProtocol):
    def __init__(self, receive: Callable[[bytes], None]) -> None:
        self._receive = receive

    def datagram_received(self, data: bytes, address: Any) -> None:
        self._receive(data)


class Telephone:
    def __init__(
        self,
        account: SipAccount,
        caller: Caller,
        codec: Codec = ALAW,
        *,
        caller_id: str = "",
        suppress_silence: bool = False,
    ) -> None:
        self.record = CallRecord(caller)
        self._account, self._caller, self._codec = account, caller, codec
        self._caller_id = caller_id or account.user
        self._suppress_silence = suppress_silence
        self._now = asyncio.get_running_loop().time
        self._responses: asyncio.Queue[SipMessage] = asyncio.Queue()
        self._rung: asyncio.Future[SipMessage] = asyncio.Future()
        self._sequence = itertools.count(1)
        self._dialog = {"Call-ID": secrets.token_hex(12)}
        self._outbox: deque[bytes | KeyEvent | Leave | Callable[[float], None]] = deque()
        self._decoder = RtpDecoder(codec)
        self._ended = False
        self._picked_up = self._last_packet = self._now()

    async def dial(self, extension: str) -> CallRecord:
        async with self._plugged_in():
            uri = f"sip:{extension}@{self._account.server}"
            self._dialog |= {"From": self._own_name(), "To": f"<{uri}>"}
            answer = await self._request("INVITE", uri, self._offer())
            if answer.status != 200:
                raise InputError(f"Asterisk answered a call to {extension} with {answer.first_line}")
            self._dialog["To"] = answer.headers["To"]
            return await self._talk(answer)

    async def pick_up(self, registered: asyncio.Event) -> CallRecord:
        """Register, and take the next call."""
        async with self._plugged_in():
            self._dialog |= {"From": self._own_name(), "To": f"<sip:{self._account.user}@{self._account.server}>"}
            await self._request("REGISTER", f"sip:{self._account.server}")
            registered.set()
            invite = self.record.invitation = await self._rung
            us = f"{invite.headers['To']};tag={secrets.token_hex(4)}"
            self._dialog = {"Call-ID": invite.headers["Call-ID"], "From": us, "To": invite.headers["From"]}
            self._send(invite.accepted({"To": us, **self._contact(), "Content-Type": "application/sdp"}, self._offer()))
            return await self._talk(invite)

    @contextlib.asynccontextmanager
    async def _plugged_in(self) -> AsyncIterator[None]:
        open_port, local = asyncio.get_running_loop().create_datagram_endpoint, (self._account.host, 0)
        self._sip, _ = await open_port(lambda: _Port(self._on_sip), local)
        with contextlib.closing(self._sip):
            self._rtp, _ = await open_port(lambda: _Port(self._on_rtp), local)
            with contextlib.closing(self._rtp):
                yield

    async def _talk(self, other_side: SipMessage) -> CallRecord:
        self._picked_up = self._last_packet = self._now()
        try:
            await self._speak(media_address(other_side.body))
        finally:
            if not self._ended:
                self._send(self._message("BYE", other_side.contact, next(self._sequence)))
        self._caller.take_in()
        return self.record

    async def _speak(self, peer: tuple[str, int]) -> None:
        room = itertools.cycle(self._codec.encode(self._caller.room(RATE)))
        source, sequence = secrets.randbits(32), itertools.count()
        for frame in itertools.count(_KEY_FRAMES):
            item = self._outbox.popleft() if self._outbox else None
            if self._ended or isinstance(item, Leave) or self._now() > self._last_packet + _DEAD_LINE_SECONDS:
                return
            if isinstance(item, KeyEvent):
                began = (frame + 1) * FRAME - item.samples
                packet = Packet(EVENT_TYPE, next(sequence), began, source, bytes(item), item.samples == FRAME)
                self._rtp.sendto(bytes(packet), peer)
            elif item or not self._suppress_silence:
                payload = item if item and isinstance(item, bytes) else next(room)
                self._rtp.sendto(
                    bytes(Packet(self._codec.payload_type, next(sequence), frame * FRAME, source, payload)), peer
                )
            if self._outbox and callable(mark := self._outbox[0]):
                self._outbox.popleft()
                mark(self._now())
            await asyncio.sleep(self._picked_up + (frame + 1 - _KEY_FRAMES) * FRAME_SECONDS - self._now())

    def _on_rtp(self, data: bytes) -> None:
        packet = Packet.parse(data)
        self._last_packet = self._now()
        if packet.payload_type == EVENT_TYPE:
            event, began = KeyEvent.parse(packet.payload), packet.timestamp / RATE
            if event.released and all(tone.began != began for tone in self.record.tones):
                self.record.tones.append(Tone(event.key, began, event.samples / RATE))
        elif packet.payload_type == self._codec.payload_type and len(packet.payload) == self._codec.frame_bytes:
            self.send(self._caller.hear(self._decoder.decode(packet.payload), self._now()))

    def send(self, response: Response) -> None:
        """After whatever is still to be said or keyed."""
        if isinstance(response, SpokenAnswer):
            payloads, speech = self._codec.encode(response.samples), response.last_speech_frame + 1
            self._outbox += [*payloads[:speech], self._caller.has_spoken, *payloads[speech:]]
        elif isinstance(response, str):
            for key in response:
                self._outbox += [KeyEvent(key, held * FRAME, held == _KEY_FRAMES) for held in range(1, _KEY_FRAMES + 1)]
                self._outbox += [b""] * _KEY_FRAMES
        elif response:
            self._outbox.append(response)

    def _on_sip(self, data: bytes) -> None:
        if b"SIP/2.0" not in data:  # another call's RTCP, which goes to the port after its RTP
            return
        message = SipMessage.parse(data)
        if message.status is not None:
            self._responses.put_nowait(message)
        elif message.method == "INVITE":
            if not self._rung.done():
                self._rung.set_result(message)
        elif message.method != "ACK":
            self._send(message.accepted())
            self._ended |= message.method == "BYE"
            if message.method == "MESSAGE" and not self.record.variables:
                self.record.seconds = self._now() - self._picked_up
                self.record.variables = dict(re.findall(r"(\w+)=(.*?)(?= \w+=|$)", message.body))

    async def _request(self, method: str, uri: str, body: str = "", credentials: str = "") -> SipMessage:
        """The final response, after one round of authentication."""
        number = next(self._sequence)
        headers = self._contact() | ({"Authorization": credentials} if credentials else {})
        request = self._message(
            method, uri, number, headers | ({"Content-Type": "application/sdp"} if body else {}), body
        )
        response = await self._final_response(request)
        if method == "INVITE":
            refused = {} if response.status == 200 else {"Via": request.headers["Via"]}
            self._send(self._message("ACK", uri, number, {"To": response.headers["To"]} | refused))
        if response.status == 401 and not credentials:
            challenge, account = response.headers["WWW-Authenticate"], self._account
            return await self._request(
                method, uri, body, authorisation(challenge, account.user, account.password, method, uri)
            )
        return response

    async def _final_response(self, request: SipMessage) -> SipMessage:
        for _ in range(_MOST_RESENDS):
            self._send(request)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_RESEND_SECONDS):
                    while True:
                        response = await self._responses.get()
                        if response.headers["CSeq"] == request.headers["CSeq"] and (response.status or 0) >= 200:
                            return response
        raise InputError(f"Asterisk at {self._account.server} does not answer")

    def _message(
        self, method: str, uri: str, number: int, headers: dict[str, str] | None = None, body: str = ""
    ) -> SipMessage:
        via = f"SIP/2.0/UDP {Address(*self._sip.get_extra_info('sockname'))};rport;branch=z9hG4bK{secrets.token_hex(8)}"
        usual = {"Via": via, "Max-Forwards": "70", **self._dialog, "CSeq": f"{number} {method}"}
        return SipMessage(f"{method} {uri} SIP/2.0", usual | (headers or {}), body)

    def _own_name(self) -> str:
        return f"<sip:{self._account.user}@{self._account.server}>;tag={secrets.token_hex(4)}"

    def _contact(self) -> dict[str, str]:
        return {
            "Contact": f"<sip:{self._account.user}@{Address(*self._sip.get_extra_info('sockname'))}>",
            "P-Asserted-Identity": f"<sip:{self._caller_id}@{self._account.host}>",
        }

    def _offer(self) -> str:
        return offer(self._account.host, self._rtp.get_extra_info("sockname")[1], self._codec.payload_type, EVENT_TYPE)

    def _send(self, message: SipMessage) -> None:
        self._sip.sendto(bytes(message), self._account.server)
