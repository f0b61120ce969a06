"""One call from the dialplan: open its audio, run the dialogue, hand back the result."""

import asyncio
import contextlib
import logging
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ivr.dialog.line import HangUp, Line
from ivr.outcomes import Origin, Outcome, Reason, Result
from ivr.pbx.agi import AgiError, Channel, Request
from ivr.pbx.dialplan import CONTEXT, RELAY_FAILURE
from ivr.pbx.lines import AudioSocketLine, PbxLine, RelayLine, Switchboard
from ivr.pbx.routes import TEST_VARIABLE
from ivr.pbx.versions import Version
from ivr.settings import SHORTEST_TONE_MS, Address

log = logging.getLogger(__name__)

RESULT = "VOICELATCH_RESULT"
REASON = "VOICELATCH_REASON"
USER = "VOICELATCH_USER"
NAME = "VOICELATCH_NAME"
EXTERNAL_ID = "VOICELATCH_EXTERNAL_ID"

ECHO = "echo"
"""The action of `doctor`'s test call."""

_CONNECT_SECONDS = 5
_SETTLE_SECONDS = 0.2
_MOST_ARGUMENTS = 102
"""The access point, and an ID of a hundred commas."""
_HAND_BACK_SECONDS = 3


@dataclass(frozen=True)
class AgiCall:
    channel: Channel
    request: Request
    switchboard: Switchboard
    audio_address: Address

    async def passed_id(self) -> str:
        """The ID as the dialplan wrote it. Gosub cuts it at each comma, and AGI drops its quotes and backslashes."""
        if self.request.get("context") != CONTEXT or not self._can_ask:
            return self.request.argument(3)
        count = await self.channel.variable("ARGC")
        last = min(int(count), _MOST_ARGUMENTS) if count.isdecimal() else 0
        parts = [await self.channel.variable(f"ARG{number}") for number in range(2, last + 1)]
        if len(parts) == 1 and re.fullmatch(r'\s*".*"\s*|.*\\,.*', parts[0]):  # the dialplan has quoted it itself
            return self.request.argument(3)
        return ",".join(parts).strip()

    async def origin(self) -> Origin:
        caller_id, channel = self.request.caller_id, self.request.get("channel")
        return Origin(caller_id, channel, authenticated=await self._is_authenticated(caller_id, channel))

    async def _is_authenticated(self, caller_id: str, channel: str) -> bool:
        """PJSIP challenges every call from an endpoint that has `auth`.

        A gateway or a trunk may have it too, but then the caller IDs are those of outside callers and not its own.
        """
        form = re.fullmatch(r"PJSIP/([\w.+@-]+)-[0-9a-f]{8}", channel, re.ASCII)
        if not (form and caller_id and self._can_ask):
            return False
        endpoint = form[1]
        if not await self.channel.variable(f"PJSIP_ENDPOINT({endpoint},auth)"):
            return False
        if caller_id == endpoint:
            return True
        own = await self.channel.variable(f"PJSIP_ENDPOINT({endpoint},callerid)")
        return own == caller_id or own.endswith(f"<{caller_id}>")

    async def test_token(self) -> str:
        """Of `doctor`'s test call. Where the relay never ran, the include passes no more than the access point."""
        return self.request.argument(3) or (await self.channel.variable(TEST_VARIABLE) if self._can_ask else "")

    async def talk(self, dialogue: Callable[[Line], Awaitable[object]], line: PbxLine | None = None) -> None:
        """Answer, and lend the call's audio to the dialogue."""
        line = line or (RelayLine() if self.request.get("relay") else AudioSocketLine())
        await self._check_dialplan(line)
        await self.channel.answer()
        silent_before = self.switchboard.silent_connections
        try:
            await self._bridge(line, dialogue)
        except HangUp:
            await self.channel.answer()  # raises if the cause is that the caller has gone
            if line.connected.is_set():
                raise AgiError("the audio connection broke during the call", Reason.AUDIO_LOST) from None
            # AudioSocket connects first, and closes without a word if it then cannot have the audio as PCM.
            await asyncio.sleep(_SETTLE_SECONDS)
            if self.switchboard.silent_connections > silent_before and isinstance(line, AudioSocketLine):
                await self._blame_codec()
            raise self._unreached() from None

    async def _bridge(self, line: PbxLine, dialogue: Callable[[Line], Awaitable[object]]) -> None:
        """Raises HangUp when the audio ends early, whether or not the caller has gone."""
        with self.switchboard.expecting(line) as token:
            bridged = asyncio.create_task(self.channel.execute("AudioSocket", str(token), str(self.audio_address)))
            bridged.add_done_callback(lambda _: line.hang_up())
            connected = asyncio.create_task(line.connected.wait())
            try:
                await asyncio.wait([bridged, connected], timeout=_CONNECT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                if not line.connected.is_set():
                    if not bridged.done():
                        raise self._unreached()
                    bridged.result()
                    raise HangUp
                await dialogue(line)
            finally:
                line.end()
                connected.cancel()
                with contextlib.suppress(HangUp, AgiError, TimeoutError):
                    await asyncio.wait_for(bridged, _HAND_BACK_SECONDS)

    async def _check_dialplan(self, line: PbxLine) -> None:
        if self._relay_failure:
            if self._relay_failure == "FAILED":  # EAGI itself, before it has started the relay
                await self._blame_codec()
            raise AgiError("the EAGI relay did not start on the PBX; run `voicelatch doctor`", Reason.PBX_SETUP)
        version = Version.parse(self.request.get("version"))
        if isinstance(line, AudioSocketLine) and version and version.needs_relay:
            advice = f"run `voicelatch setup --asterisk {version}`"
            raise AgiError(f"Asterisk {version} needs the EAGI relay: {advice}", Reason.PBX_SETUP)

    async def _blame_codec(self) -> None:
        codec = (await self.channel.variable("CHANNEL(audionativeformat)")).strip("()")
        if codec not in ("alaw", "ulaw"):
            advice = "allow alaw or ulaw on that telephone or trunk, or load a module for the codec"
            raise AgiError(
                f"Asterisk cannot translate the call's codec ({codec or 'unnamed'}); {advice}", Reason.NO_CODEC
            )

    def _unreached(self) -> AgiError:
        message = f"the PBX did not reach the audio port at {self.audio_address}"
        return AgiError(f"{message}; see the firewall, pbx.advertise and pbx.allow", Reason.PBX_SETUP)

    @property
    def _can_ask(self) -> bool:
        """The first version of the relay ends the call at any command that it does not know."""
        return self.request.get("relay") != "1"

    @property
    def _relay_failure(self) -> str:
        """TryExec's status, where the include reports that the relay never ran."""
        script = self.request.get("network_script")
        return script.removeprefix(RELAY_FAILURE) if script.startswith(RELAY_FAILURE) else ""

    async def hand_back(self, outcome: Outcome) -> None:
        """The result comes last, so that the dialplan never sees a success without its user."""
        if door := outcome.dtmf:
            seconds = len(door.dtmf) * (max(door.tone_ms, SHORTEST_TONE_MS) + door.gap_ms) / 1000 + _HAND_BACK_SECONDS
            with contextlib.suppress(HangUp):  # many door phones hang up as soon as they have the code
                await self.channel.execute("SendDTMF", door.dtmf, str(door.gap_ms), str(door.tone_ms), seconds=seconds)
        if outcome.user and outcome.result in (Result.ACCEPTED, Result.ENROLLED):
            await self.channel.set_variable(USER, outcome.user.number)
            await self.channel.set_variable(NAME, outcome.user.name)
            await self.channel.set_variable(EXTERNAL_ID, outcome.user.external_id or "")
        await self.channel.set_variable(REASON, outcome.reason)
        await self.channel.set_variable(RESULT, outcome.result)
