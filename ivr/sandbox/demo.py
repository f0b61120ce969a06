"""Simulated calls through a real Asterisk, which show the product at work and check that it does work."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from ivr.sandbox.caller import Caller
from ivr.sandbox.site import enrol_without_a_call, temporary_site
from ivr.sandbox.telephone import CallRecord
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

    @classmethod
    def of(cls, kind: str, record: CallRecord) -> DemoCall:
        replies = [round(1000 * seconds) for seconds in record.caller.reply_seconds]
        return cls(kind, record.result or "error", round(record.seconds, 2), replies)

    @property
    def as_expected(self) -> bool:
        return self.result == _EXPECTED[self.kind]


async def demonstrate(narrate: Callable[[str], None]) -> tuple[list[DemoCall], dict[str, DemoCall]]:
    """The four calls that must go as expected, and one call by each of the other users, by their voice's name."""
    owner, stranger, *colleagues = digit_voices(load_vocabularies()["digits"].words, 6)
    async with temporary_site(_SETTINGS) as site:
        numbers = {each: site.service.people.add(each.name.title(), actor="demo").number for each in colleagues}
        for colleague, theirs in numbers.items():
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
            made = DemoCall.of(kind, record)
            slowest = f"; the slowest reply took {max(made.reply_ms)} ms" if made.reply_ms else ""
            narrate(f"  = {made.result} ({record.variables.get('reason')}) after {made.seconds:.1f} s{slowest}")
            return made

        async def others_in_turn() -> dict[str, DemoCall]:
            callers = [Caller(site.ear, voice, {"id_word": theirs}) for voice, theirs in numbers.items()]
            return {
                each.voice.name: DemoCall.of("genuine", await site.call("verify", each, "door")) for each in callers
            }

        who = f'The voice "{owner.name}"'
        enrolment, others = await asyncio.gather(
            call("enrol", f"{who} enrols with a one-time code.", owner, code=code), others_in_turn()
        )
        narrate("\nMeanwhile the other users have called, each keying their own number.")
        for name, made in others.items():
            narrate(f'  = "{name}": {made.result} after {made.seconds:.1f} s')
        if not enrolment.as_expected:
            return [enrolment], others
        return [
            enrolment,
            await call("genuine", f"{who} calls again, and gives the ID word.", owner),
            await call("expert", f"{who} is now an expert, and gets the short prompts.", owner),
            await call("impostor", f'The voice "{stranger.name}" keys that user\'s number.', stranger, id_word=number),
        ], others
