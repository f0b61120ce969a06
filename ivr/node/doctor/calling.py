"""Test calls. Each is made inside the PBX, rings no telephone, reaches no destination and is not in the log.

One end echoes. The other goes the way of a real call to the service, which sends a tone and listens for it.
"""

import asyncio
import contextlib
import itertools
from dataclasses import dataclass

from ivr.access.service import Service
from ivr.node.doctor.findings import Finding, ill, note, well
from ivr.node.doctor.loaded import Loaded
from ivr.pbx import dialplan, routes
from ivr.pbx.ami import REPLY_SECONDS, RING_CONTEXT, Session
from ivr.pbx.call import ECHO
from ivr.pbx.setup import ECHO_MODULE
from ivr.store.live.questions import Answer, Questions, Topic

_SUBJECT = "test call"
_ANSWER_SECONDS = 8
_AUDIO_SECONDS = 15
_POLL_SECONDS = 0.05
_CALLS_A_NODE = 10
"""Nodes that share a port take its calls in no set order."""


@dataclass(frozen=True)
class TestCalls:
    session: Session
    service: Service
    loaded: Loaded
    address: str
    """Of the service, in the dialplan."""
    relay: bool
    echoes: bool

    async def place(self, found: list[routes.Route]) -> list[Finding]:
        """One for each access point, and more until each node has had one. All would share the first failure."""
        findings, reached, nodes = list[Finding](), set[str](), self.service.settings.pbx.nodes
        for index, route in enumerate(itertools.chain(found, found[:1] * (_CALLS_A_NODE * (nodes - 1)))):
            if index >= len(found) and len(reached) >= nodes:
                break
            number = self._number(route)
            node, answer = await self._call(route, number)
            if fault := await self._fault(node, answer):
                return [*findings, ill(_SUBJECT, f"{route.point}: {fault}")]
            reached.add(node)
            if not answer["known"]:
                findings.append(ill(_SUBJECT, f"{node} does not know {route.point}. Run `voicelatch reload`."))
            elif index < len(found):
                way = f"{f' by dialling {number}' if number else ''}{' through the relay' if self.relay else ''}"
                audio = "with audio both ways" if answer["heard"] else "and opened its audio"
                findings.append(well(_SUBJECT, f"{route.point}: reached the service{way}, {audio}"))
        if len(reached) < nodes:
            findings.append(note(_SUBJECT, f"the calls reached {len(reached)} of {nodes} nodes. Check again."))
        if not self.echoes:
            findings.append(note(_SUBJECT, f"without {ECHO_MODULE}.so, no sound was sent back"))
        return findings

    def _number(self, route: routes.Route) -> str | None:
        """Only one that surely leads to the test: any other might ring somebody."""
        settings, number = self.service.settings, route.numbers["verify"]
        places, wanted = self.loaded.matches(settings.pbx.context, number), routes.contexts(settings)
        ours = bool(places) and places[0] == (routes.EXTENSIONS, number)
        if ours and self.loaded.contexts[routes.EXTENSIONS][number] == wanted[routes.EXTENSIONS][number]:
            return number if self.loaded.contexts.get(route.context) == wanted[route.context] else None
        return None

    async def _call(self, route: routes.Route, number: str | None) -> tuple[str, Answer]:
        """The node that was reached, and what it says. No node is an empty name."""
        questions = Questions(self.service.database)
        with contextlib.ExitStack() as stack:
            token = await asyncio.to_thread(stack.enter_context, questions.asking(Topic.TEST_CALL))
            place = f"{number}@{self.service.settings.pbx.context}" if number else f"{ECHO}@{RING_CONTEXT}"
            passed = {
                routes.TEST_VARIABLE: token,
                "VOICELATCH_RING_POINT": route.point,
                "VOICELATCH_RING_PASSED": token,
            }
            originate: dict[str, str | list[str]] = {
                "Channel": f"Local/{place}/n",
                **({"Application": "Echo"} if self.echoes else {"Application": "Wait", "Data": str(_AUDIO_SECONDS)}),
                "CallerID": "Voicelatch test",
                "Timeout": str(_ANSWER_SECONDS * 1000),
                "Async": "true",
                "Variable": [f"__{name}={value}" for name, value in passed.items()],
            }
            reply = await self.session.send("Originate", originate, _ANSWER_SECONDS + REPLY_SECONDS)
            for _ in range(round(_AUDIO_SECONDS / _POLL_SECONDS)):
                answers = await asyncio.to_thread(questions.answers, token)
                # A node says that it has the call before it answers it.
                node, answer = next(iter(answers.items()), ("", {"answered": reply.response == "Success"}))
                if answer:
                    return node, answer
                await asyncio.sleep(_POLL_SECONDS)
            return node, {"problem": "the service took the call, and did not finish it"}

    async def _fault(self, node: str, answer: Answer) -> str | None:
        if not node and answer["answered"]:
            return f"the service at {self.address} is not this site's, or runs an older release."
        if not node:
            return f"the PBX did not reach the service at {self.address}. {await self._why_unreached()}"
        if problem := answer.get("problem"):
            return f"{problem}.{f' {_relay_advice()}' if 'relay did not start' in problem else ''}"
        if self.echoes and not answer["heard"]:
            return f"the audio connection to {node} opened, but the tone that it sent did not come back."
        return None

    async def _why_unreached(self) -> str:
        ask, pbx = Questions(self.service.database).ask, self.service.settings.pbx
        states = await asyncio.to_thread(ask, Topic.STATE, expected=0, seconds=_ANSWER_SECONDS)
        if refused := sorted({host for state in states.values() if state for host in state["refused"]}):
            return f"The service has refused {', '.join(refused)}. If that is the PBX, add it to pbx.allow."
        if not states:
            return "The service is not running."
        if not self.address.endswith(f":{pbx.agi.port}"):
            return f"The service listens on {pbx.agi}: correct one of the two."
        return f"Check that a firewall does not block TCP port {pbx.agi.port}, and that the address is this machine's."


def _relay_advice() -> str:
    return (
        f"Check that {dialplan.RELAY.name} is in the PBX's AGI folder with mode 755, and has pyst2: "
        f"`{dialplan.pyst2_step()}`."
    )
