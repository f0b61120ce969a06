"""Four simulated calls through a real Asterisk, which show the product at work and check that it does work."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from ivr.sandbox.caller import Caller
from ivr.sandbox.site import enrol_without_a_call, temporary_site
from ivr.sandbox.voices import CallerVoice, digit_voices
from ivr.vocabulary import load_vocabularies

_SETTINGS = """
[scoring]
published_model = "none"

[enrolment]
expert_after = 1

[access_points.door]
identify = "id_word"
"""
_EXPECTED = {"enrol": "enrolled", "genuine": "accepted", "expert": "accepted", "impostor": "rejected"}


@dataclass(frozen=True)
class DemoCall:
    kind: str
    result: str
    seconds: float
    reply_ms: list[int]

    @property
    def as_expected(self) -> bool:
        return self.result == _EXPECTED[self.kind]


async def demonstrate(narrate: Callable[[str], None]) -> list[DemoCall]:
    owner, stranger, *colleagues = digit_voices(load_vocabularies()["digits"].words, 6)
    async with temporary_site(_SETTINGS) as site:
        for colleague in colleagues:  # A site knows its users better for having several.
            theirs = site.service.people.add(colleague.name.title(), actor="demo").number
            await asyncio.to_thread(enrol_without_a_call, site.service, theirs, colleague, id_word=False)
        number = site.service.people.add(owner.name.title(), actor="demo").number
        code = site.service.people.issue_code(number, actor="demo").digits
        narrate(
            f"Asterisk {site.pbx.asterisk.installation.version} is up, with {len(colleagues)} users enrolled. "
            "The callers are simulated, over SIP and RTP."
        )

        async def call(kind: str, story: str, voice: CallerVoice, **keys: str) -> DemoCall:
            narrate(f"\n{story}")
            caller = Caller(site.ear, voice, keys, narrate=lambda text: narrate(f"    {text}"))
            record = await site.call("enrol" if kind == "enrol" else "verify", caller, "door")
            replies = [round(1000 * seconds) for seconds in caller.reply_seconds]
            made = DemoCall(kind, record.result or "error", round(record.seconds, 2), replies)
            slowest = f"; the slowest reply took {max(replies)} ms" if replies else ""
            narrate(f"  = {made.result} ({record.variables.get('reason')}) after {made.seconds:.1f} s{slowest}")
            return made

        who = f'The voice "{owner.name}"'
        enrolment = await call("enrol", f"{who} enrols with a one-time code.", owner, code=code)
        if not enrolment.as_expected:
            return [enrolment]
        return [
            enrolment,
            await call("genuine", f"{who} calls again, and gives the ID word.", owner),
            await call("expert", f"{who} is now an expert, and gets the short prompts.", owner),
            await call("impostor", f'The voice "{stranger.name}" keys that user\'s number.', stranger, id_word=number),
        ]
