"""One call from the dialplan: open its audio, run the dialogue, hand back the result."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ivr.access.steps import Outcome, Result
from ivr.dialog.line import HangUp, Line
from ivr.pbx.agi import AgiError, Channel, Request
from ivr.pbx.lines import AudioSocketLine, RelayLine, Switchboard
from ivr.pbx.versions import Version
from ivr.settings import Address

log = logging.getLogger(__name__)

RESULT = "VOICELATCH_RESULT"
REASON = "VOICELATCH_REASON"
USER = "VOICELATCH_USER"
NAME = "VOICELATCH_NAME"
EXTERNAL_ID = "VOICELATCH_EXTERNAL_ID"

_CONNECT_SECONDS = 5
_HAND_BACK_SECONDS = 3


@dataclass(frozen=True)
class Call:
    channel: Channel
    request: Request
    switchboard: Switchboard
    audio_address: Address

    async def talk(self, dialogue: Callable[[Line], Awaitable[object]]) -> None:
        """Answer, and lend the call's audio to the dialogue."""
        line = RelayLine() if self.request.get("relay") else AudioSocketLine()
        version = Version.parse(self.request.get("version"))
        if isinstance(line, AudioSocketLine) and version and version.needs_relay:
            raise AgiError(f"Asterisk {version} needs the EAGI relay: run `voicelatch setup --asterisk {version}`")
        await self.channel.answer()
        with self.switchboard.expecting(line) as token:
            bridged = asyncio.create_task(self.channel.execute("AudioSocket", str(token), str(self.audio_address)))
            bridged.add_done_callback(lambda _: line.hang_up())
            connected = asyncio.create_task(line.connected.wait())
            try:
                await asyncio.wait([bridged, connected], timeout=_CONNECT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                if not line.connected.is_set():
                    if bridged.done():
                        bridged.result()
                        await self.channel.answer()  # raises if the cause is that the caller has gone
                    raise AgiError(f"the PBX did not reach the audio port at {self.audio_address}; see pbx.advertise")
                await dialogue(line)
            finally:
                line.end()
                connected.cancel()
                with contextlib.suppress(HangUp, AgiError, TimeoutError):
                    await asyncio.wait_for(bridged, _HAND_BACK_SECONDS)

    async def hand_back(self, outcome: Outcome) -> None:
        """The result comes last, so that the dialplan never sees a success without its user."""
        if door := outcome.dtmf:
            seconds = len(door.dtmf) * (door.tone_ms + door.gap_ms) / 1000 + _HAND_BACK_SECONDS
            with contextlib.suppress(HangUp):  # many door phones hang up as soon as they have the code
                await self.channel.execute("SendDTMF", door.dtmf, str(door.gap_ms), str(door.tone_ms), seconds=seconds)
        if outcome.user and outcome.result in (Result.ACCEPTED, Result.ENROLLED):
            await self.channel.set_variable(USER, outcome.user.number)
            await self.channel.set_variable(NAME, outcome.user.name)
            await self.channel.set_variable(EXTERNAL_ID, outcome.user.external_id or "")
        await self.channel.set_variable(REASON, outcome.reason)
        await self.channel.set_variable(RESULT, outcome.result)
