"""Which help-desk caller is bridged to which agent, followed through AMI, and what can be done to the two."""

import asyncio
import re
from dataclasses import dataclass
from typing import Any, Self

from ivr.access.desk.states import Connection
from ivr.pbx.ami import AmiError, Session
from ivr.pbx.call import USER
from ivr.pbx.dialplan import BUTTON_KEY, DESK_CONTEXT
from ivr.settings import DEFAULT_ACCESS_POINT, Ami

_POINT, _CALLER = "VOICELATCH_DESK", "VOICELATCH_CALLER"
_SPY_SECONDS = 20
"""Many may start at once, and a time-out closes the session."""
_TALK_DETECTION = "400,400"
"""Milliseconds of quiet that end the agent's talk, which outlast its echo; and the mean amplitude that is talk."""


@dataclass
class _Leg:
    id: str
    caller_id: str
    bridge: str
    asked: bool = False
    access_point: str = ""
    """Set if this is a help desk's caller."""
    verified_as: str = ""


class Bridges:
    """One AMI session's view. When the session closes, make another."""

    session: Session

    def __init__(self, stirred: asyncio.Event) -> None:
        self._stirred = stirred
        self.talking: set[str] = set()
        """Among the channels that were given to `detect_talk`."""
        self._legs: dict[str, _Leg] = {}

    @classmethod
    async def open(cls, settings: Ami, stirred: asyncio.Event) -> Self:
        """`stirred` is set whenever a channel enters or leaves a bridge."""
        bridges = cls(stirred)
        bridges.session = await Session.open(settings, events="call", on_event=bridges._note)
        try:
            await bridges.session.listing("CoreShowChannels", {})
        except AmiError:
            bridges.session.close()
            raise
        return bridges

    def _note(self, event: Any) -> None:
        """The listing's rows come through here too, in their place among the events."""
        match event.event:
            case "BridgeEnter" | "CoreShowChannel" if bridge := event.bridgeuniqueid or event.bridgeid:
                if event.bridgetype not in ("", "basic"):  # parked, say, among other callers
                    return
                caller_id = "" if event.calleridnum == "<unknown>" else event.calleridnum
                self._legs.pop(event.channel, None)
                self._legs[event.channel] = _Leg(event.uniqueid, caller_id, bridge)
                self._stirred.set()
            case "BridgeLeave" | "Hangup" if leg := self._legs.get(event.channel):
                if event.event == "Hangup" or leg.bridge == event.bridgeuniqueid:
                    del self._legs[event.channel]
                    self._stirred.set()
            case "ChannelTalkingStart":
                self.talking.add(event.channel)
        if event.event in ("ChannelTalkingStop", "Hangup"):
            self.talking.discard(event.channel)

    async def connections(self) -> list[Connection]:
        await self.session.send("Ping", {})
        await asyncio.gather(*(self._ask_about(name, leg) for name, leg in self._legs.items() if not leg.asked))
        return [
            Connection(leg.id, leg.access_point, name, leg.caller_id, agent, leg.verified_as)
            for name, leg in self._legs.items()
            if leg.access_point and (agent := self._far_end(name))
        ]

    async def _ask_about(self, channel: str, leg: _Leg) -> None:
        async def variable(name: str) -> str:
            return str((await self.session.send("Getvar", {"Channel": channel, "Variable": name})).value)

        try:
            # The agent's channel inherits the variable, but has another ID.
            if re.fullmatch(r"[\w.-]+", leg.id, re.ASCII) and await variable(_CALLER) == leg.id:
                leg.verified_as = await variable(USER)
                leg.access_point = (await variable(_POINT)).strip().lower() or DEFAULT_ACCESS_POINT
        except AmiError:
            if self.session.closed:
                raise
        leg.asked = True

    def _far_end(self, channel: str) -> str | None:
        """The telephone that the channel talks to, beyond any Local channels. Of several, the one that came first."""
        for _ in self._legs:
            leg = self._legs.get(channel)
            peers = (name for name, each in self._legs.items() if leg and each.bridge == leg.bridge and name != channel)
            peer = next(peers, None)
            if peer is None or not peer.startswith("Local/"):
                return peer
            channel = peer[:-1] + ("2" if peer.endswith("1") else "1")
        return None

    async def run_feature(self, channel: str) -> None:
        """As if that telephone had pressed the feature code."""
        # panoramisk takes the reply "successfully queued" to promise more, unless the action says it is not Async.
        fields = {"Channel": channel, "Digit": BUTTON_KEY, "Receive": "true", "Async": "false"}
        await self.session.send("PlayDTMF", fields)

    async def detect_talk(self, channel: str) -> None:
        """Asterisk measures the channel's level: none of its audio comes here."""
        await self.session.send(
            "Setvar", {"Channel": channel, "Variable": "TALK_DETECT(set)", "Value": _TALK_DETECTION}
        )

    async def spy_on(self, call: str, access_point: str) -> None:
        await self.session.send(
            "Originate",
            {
                "Channel": f"Local/spy@{DESK_CONTEXT}/n",
                "Context": DESK_CONTEXT,
                "Exten": "advise",
                "Priority": "1",
                "Codecs": "slin",
                "Async": "true",
                "Variable": [f"__{_POINT}={access_point}", f"__{_CALLER}={call}"],
            },
            _SPY_SECONDS,
        )
