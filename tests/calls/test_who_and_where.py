"""What depends on who is calling and from where: the PIN when in doubt, and each user's language."""

import asyncio

from ivr.dialog.prompts import PromptBook
from ivr.sandbox.caller import USUAL_PIN, Caller
from ivr.sandbox.ear import Ear
from ivr.sandbox.site import enrol_without_a_call
from ivr.sandbox.telephone import Telephone
from tests.calls.stage import as_owner, enrolled, reconfigure, scenario, site, voices


@scenario((22,), (16,), long=True)
async def test_the_pin_makes_a_phone_known_and_a_trunk_cannot_pose_as_it(version):
    async with site(version=version) as place:
        await reconfigure(place, pjsip=("auth = 1002\n", ""))
        owner = voices()[0]
        number = await enrolled(place.service, owner)
        await asyncio.to_thread(place.service.people.set_pin, number, USUAL_PIN)

        async def call(telephone, pin):
            caller = Caller(place.ear, owner, {"number": number, "pin": f"{pin}#"})
            account = place.pbx.account(telephone)
            record = await as_owner(lambda: Telephone(account, caller, caller_id="1001").dial("200"))
            return record.variables["reason"]

        assert await call("1001", USUAL_PIN) == "voice_and_pin_unknown_phone"
        assert await call("1001", USUAL_PIN) in ("voice", "voice_and_pin_unsure")
        assert await call("1002", "9731") == "wrong_pin"
        forged = place.service.log.search()[0]
        assert (forged.caller_id, forged.doubt) == ("1001", "unknown_phone")


@scenario(("german-digits",), ("french-digits",), ("spanish-digits",))
async def test_two_languages_pass_one_door_without_a_keypad(vocabulary):
    async with site('[access_points.default]\nidentify = "id_word"\nkeypad = false', vocabulary=vocabulary) as place:
        service, clips = place.service, (await asyncio.to_thread(PromptBook.load)).clips
        users = [("digits", voices()[0]), (vocabulary, voices(vocabulary)[1])]
        for name, voice in users:
            number = service.people.add(name, language=service.vocabulary(name).language).number
            await asyncio.to_thread(enrol_without_a_call, service, number, voice, name)

        for name, voice in users:
            # Of English, this caller understands only the door's first question.
            greeting = {clip: sound for clip, sound in clips["en"].items() if "id_word" in clip or "person" in clip}
            ear = Ear(PromptBook({"own": clips[service.vocabulary(name).language], "door": greeting}))
            record = await as_owner(lambda: place.call("verify", Caller(ear, voice)))  # noqa: B023
            assert (record.result, record.variables["name"]) == ("accepted", name)
            assert record.caller.heard[-1] == ["accepted"]
