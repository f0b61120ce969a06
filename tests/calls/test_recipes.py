"""The blocks of docs/recipes.md as they stand, with one telephone in the part of reception and trunk."""

import asyncio
import contextlib
import re
from pathlib import Path

import pytest

from ivr.errors import InputError
from ivr.sandbox.caller import Caller
from ivr.sandbox.telephone import Telephone
from tests.calls.stage import enrolled, scenario, site, until, voices

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text()
SETTINGS, DIALPLANS = (re.findall(rf"```{kind}\n(.*?)```", PAGE, re.DOTALL) for kind in ("toml", "ini"))


@contextlib.asynccontextmanager
async def recipe(index):
    dialplan = re.sub("(?<=[/@])(reception|trunk)", "1002", DIALPLANS[index])
    async with site(SETTINGS[index], dialplan=dialplan) as place:
        yield place


async def call_through(place, extension, caller, caller_id=""):
    """The caller's record, and the invitation that the other telephone got, if it was rung."""
    registered, calls = asyncio.Event(), []
    other = Telephone(place.pbx.account("1002"), Caller(place.ear, caller.voice))
    ours = Telephone(place.pbx.account(), caller, caller_id=caller_id)
    try:
        calls.append(asyncio.create_task(other.pick_up(registered)))
        await registered.wait()
        calls.append(asyncio.create_task(ours.dial(extension)))
        await until(lambda: calls[1].done() or other.record.invitation, 120)
    finally:
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)
    return ours.record, other.record.invitation


async def as_owner(place, dial):
    outcome = await dial()
    return await dial() if place.service.log.search()[0].reason == "wrong_voice" else outcome


@scenario()
async def test_the_door_phone():
    async with recipe(0) as place:
        owner = voices()[0]
        await enrolled(place.service, owner)
        record, rung = await as_owner(place, lambda: call_through(place, "501", Caller(place.ear, owner)))
        assert ([tone.key for tone in record.tones], rung) == (["1", "2", "#"], None)
        record, rung = await call_through(place, "501", Caller(place.ear, owner, improvise=lambda *_: ""))
        assert rung and not record.tones


@scenario()
async def test_the_gate_on_international_calls():
    async with recipe(2) as place:
        owner, people = voices()[0], place.service.people
        number = await enrolled(place.service, owner, groups=["abroad"])
        await asyncio.to_thread(people.set_pin, number, "480017")

        def dial():
            return call_through(place, "9001555010", Caller(place.ear, owner, {"number": number, "pin": "480017#"}))

        assert "sip:001555010@" in (await as_owner(place, dial))[1].first_line

        calls = len(place.service.log.search())
        for number_and_more in ("9001&PJSIP%2F1002", "9001,,T", "9001%22"):
            with pytest.raises(InputError, match="603"):
                await Telephone(place.pbx.account(), Caller(place.ear, owner)).dial(number_and_more)
        assert len(place.service.log.search()) == calls

        people.update(number, groups=[])
        assert (await dial())[1] is None
