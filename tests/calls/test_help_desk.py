"""An agent and a caller, bridged through a real queue by the blocks of docs/recipes.md."""

import asyncio
import contextlib
import re

import numpy as np

from ivr.access.desk.calls import DeskCalls
from ivr.access.desk.consent import set_listening
from ivr.pbx import dialplan
from ivr.pbx.ami import Session
from ivr.sandbox.caller import spoken
from ivr.store.tables import HeardAnswer, KeptAnswer, Lockout, StoredReference
from tests.access.callers import rows
from tests.calls.desk import Party, queue_of, talk
from tests.calls.stage import enrolled, on_hearing, reconfigure, scenario, site, until, voices
from tests.calls.test_recipes import DIALPLANS, PAGE, SETTINGS

FEATURES, FREEPBX_ENTRY = re.findall(r"```text\n(.*?)```", PAGE, re.DOTALL)
PHONE, PIN = "5550100", "480017"
# As FreePBX does it: a feature of its own for every call, the name overwritten, and members behind a Local channel.
FREEPBX = f"""exten => 502,1,Goto(helpdesk-entry,s,1)
{FREEPBX_ENTRY}
[globals]
DYNAMIC_FEATURES=apprecord
[ext-queues]
exten => 400,1,Set(CALLERID(name)=Reception)
 same => n,Queue(helpdesk,t)
[from-queue]
exten => _X.,1,Dial(PJSIP/${{EXTEN}},,tr)
"""
PLANS = {"plain": (DIALPLANS[1], "PJSIP/1002"), "freepbx": (FREEPBX, "Local/1002@from-queue/n")}


def test_the_recipe_has_the_features_that_setup_prints():
    assert FEATURES == dialplan.FEATURES


@contextlib.asynccontextmanager
async def help_desk(version, plan="plain", more="pin = true", **options):
    text, member = PLANS[plan]
    async with site(SETTINGS[1] + more, version, dialplan=text, queues=queue_of(member), **options) as place:
        number = await enrolled(place.service, owner := voices()[0], phone=PHONE, external_id="7041")
        await asyncio.to_thread(place.service.people.set_pin, number, PIN)
        yield place, owner, number


@contextlib.asynccontextmanager
async def conversation(place, caller, caller_id=PHONE):
    agent = Party(place.ear, caller.voice, improvise=lambda *_: "")
    async with talk(place.pbx, "502", agent, caller, extension="1002", line="1001", caller_id=caller_id) as both:
        await until(lambda: shown(place))
        yield both


def shown(place):
    return next(iter(DeskCalls(place.service).all()), None)


async def report_after(both, press):
    """What the agent is told."""
    heard = both.agent.party.heard
    heard.clear()
    await press()
    return await until(lambda: [name for names in heard for name in names if name != "desk_hold"], 150)


@scenario((22, "plain"), (22, "freepbx"), (16, "freepbx"), long=True)
async def test_the_feature_code_verifies_and_the_conversation_goes_on(version, plan):
    async with help_desk(version, plan) as (place, owner, number):
        caller = Party(place.ear, owner, {"pin": PIN + "#"})
        async with conversation(place, caller) as both:

            async def press():
                both.agent.telephone.send("*88")

            assert (shown(place).user.number, shown(place).extension, shown(place).state) == (
                number,
                "1002",
                "unverified",
            )
            report = await report_after(both, press)
            if shown(place).reason == "wrong_voice":  # An owner is sometimes refused.
                await both.goes_on()
                report = await report_after(both, press)
            assert report == ["desk_verified_staff", "words/seven", "words/zero", "words/four", "words/one"]
            assert (shown(place).state, shown(place).reason) == ("verified", "voice_and_pin")
            assert await both.goes_on()
            assert both.agent.keys_received == 0
            assert not any(name.startswith("desk_") for names in caller.heard for name in names)

            both.caller.telephone.send("7")  # It is not that no key ever gets through.
            await until(lambda: both.agent.keys_received)
        await until(lambda: not shown(place).connected)


@scenario()
async def test_the_button_refuses_a_stranger_and_a_caller_cannot_press_it():
    async with help_desk(22) as (place, _, number):
        events = []
        caller = Party(place.ear, voices()[1], {"pin": "1111#"})
        async with conversation(place, caller, "5550199") as both:
            assert shown(place).user is None
            both.caller.telephone.send("*88")
            await asyncio.sleep(1)
            assert await both.goes_on()
            assert not place.service.log.search()

            place.node.desk.subscribers.append(events.append)
            await place.node.desk.name(shown(place).id, "7041", actor="test")
            report = await report_after(both, lambda: place.node.desk.verify(shown(place).id, actor="test"))
            assert report == ["desk_failed"]
            assert [event.state for event in events] == ["unverified", "asked", "verifying", "failed"]
            assert place.service.log.get(events[-1].attempt).user.number == number
            assert await both.goes_on()


@scenario((22,), (16,), long=True)
async def test_a_service_that_is_killed_in_the_middle_of_the_pin_gives_no_key_away(version):
    async with help_desk(version, more="pin_instead = true", own_process=True) as (place, owner, number):
        await asyncio.to_thread(place.service.people.withdraw, number)
        asked = asyncio.Event()
        caller = Party(place.ear, owner, improvise=on_hearing("pin", lambda: asked.set() or PIN[:2]))
        async with conversation(place, caller) as both:
            both.agent.telephone.send("*88")
            await until(asked.is_set, 150)
            await place.process.stop()
            await asyncio.sleep(1)
            both.caller.telephone.send(PIN[2:] + "#")
            assert await both.goes_on(seconds=60)
            assert both.agent.keys_received == 0
            assert both.agent.party.frames_with([480, 620])
            await until(lambda: not shown(place).connected)


@scenario((22,), (16,), long=True)
async def test_listening_hears_the_caller_alone_and_leaves_no_trace(version):
    async with help_desk(version, more="listen = true") as (place, owner, number):
        service, rng, announced = place.service, np.random.default_rng(0), []
        stored = rows(service, StoredReference)

        def speech(voice, words):
            return spoken(
                [voice.say(word) for word in rng.choice(list(voice.takes), words)], rng, (0.05, 0.15), margin=0.1
            )

        await reconfigure(place, manager=("read = call", "read = call,user"))
        crm = await Session.open(service.settings.ami, "user", announced.append)
        async with conversation(place, Party(place.ear, owner, idle=True)) as both:
            assert shown(place).listening == "no_consent"
            await asyncio.to_thread(set_listening, service, number, agreed=True, actor="test")
            await until(lambda: place.node.desk.listening, 60)
            await asyncio.sleep(2)

            # The agent has the owner's voice, and the caller's loudspeaker sends it back.
            both.caller.party.echo = 0.3
            both.agent.say(said := speech(owner, 14))
            await asyncio.sleep(len(said) / 8000 + 1)
            assert shown(place).seconds_heard == 0

            both.caller.party.echo = 0
            both.caller.say(speech(voices()[1], 40))
            await until(lambda: shown(place).seconds_heard >= 8, 90)
            assert shown(place).advice in ("unsure", "somebody_else")
            await until(lambda: [each for each in announced if each.userevent == "VoicelatchDesk" and each.advice])

            await asyncio.to_thread(set_listening, service, number, agreed=False, actor="test")
            await until(lambda: not place.node.desk.listening)
        crm.close()
        assert not service.log.search()
        assert [rows(service, table) for table in (Lockout, HeardAnswer, KeptAnswer)] == [0, 0, 0]
        assert rows(service, StoredReference) == stored
