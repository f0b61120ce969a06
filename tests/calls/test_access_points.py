import asyncio
import contextlib
from statistics import median

from ivr.sandbox.caller import Caller
from ivr.sandbox.telephone import Telephone
from tests.calls.stage import VOICELATCH, as_owner, command, enrolled, keying, on_hearing, scenario, site, until, voices

DOOR = """
[access_points.door]
identify = "id_word"
keypad = false
door = { dtmf = "12#", tone_ms = 120, gap_ms = 500 }

[access_points.pilot]
identify = "caller_id"
pilot = true
door = { dtmf = "12#" }
"""


@contextlib.asynccontextmanager
async def user_events(place):
    """What a program on the PBX's manager interface would see."""
    asterisk, ami, events = place.pbx.asterisk, place.service.settings.ami, []
    manager = asterisk.folder / "etc/manager.conf"
    manager.write_text(manager.read_text() + "\n[watcher]\nsecret = watching\nread = user\n")
    await asterisk.stop()
    await asterisk.start()
    reader, writer = await asyncio.open_connection(*ami.address)
    writer.write(b"Action: Login\r\nUsername: watcher\r\nSecret: watching\r\n\r\n")

    async def watch():
        while True:
            lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")
            if (event := dict(line.split(": ", 1) for line in lines if ": " in line)).get("Event") == "UserEvent":
                events.append(event)

    watching = asyncio.create_task(watch())
    try:
        yield events
    finally:
        watching.cancel()
        writer.close()


@scenario((22,), (16,))
async def test_a_door_opens_by_voice_alone_for_the_owner_and_for_nobody_else(version):
    async with site(DOOR, version) as place, user_events(place) as events:
        owner, stranger = voices()[:2]
        number = await enrolled(place.service, owner, phone="201")
        stranger.id_word, stranger.takes = owner.id_word, {owner.id_word: owner.takes[owner.id_word]} | stranger.takes

        record = await as_owner(lambda: place.call("verify", Caller(place.ear, owner), "door"))
        assert (record.result, "".join(tone.key for tone in record.tones)) == ("accepted", "12#")
        assert 0.1 <= median(tone.seconds for tone in record.tones) <= 0.3, record.tones  # a stall can distort one
        assert record.tones[1].began - record.tones[0].began > 0.55
        event = await until(lambda: next((event for event in events if event["Result"] == "accepted"), None))
        assert (event["UserEvent"], event["AccessPoint"], event["User"]) == ("Voicelatch", "door", number)

        refused, silent, pilot = await asyncio.gather(
            place.call("verify", Caller(place.ear, stranger), "door"),
            place.call("verify", Caller(place.ear, owner, improvise=lambda *_: ""), "door"),
            as_owner(lambda: place.call("verify", Caller(place.ear, owner), "pilot", caller_id="201")),
        )
        assert refused.result in ("rejected", "unidentified")
        assert (silent.result, silent.variables["branch"]) == ("unidentified", "reception")
        assert "person_by_silence" in silent.caller.heard[1]
        assert (pilot.result, pilot.variables["reason"]) == ("denied", "pilot")
        assert not refused.tones + silent.tones + pilot.tones
        await until(lambda: len(events) == len(place.service.log.search()))
        assert [event["Result"] for event in events].count("accepted") == 1


@scenario((22,), (16,))
async def test_a_pin_is_asked_for_after_the_voice_from_a_phone_that_suppresses_silence(version):
    async with site("[access_points.default]\npin = true", version) as place:
        owner = voices()[0]
        number = await enrolled(place.service, owner)
        await asyncio.to_thread(place.service.people.set_pin, number, "480017")

        def dial(pin):
            caller = Caller(place.ear, owner, {"number": number + "#", "pin": pin})
            return Telephone(place.pbx.account(), caller, suppress_silence=True).dial("200")

        assert (await as_owner(lambda: dial("480017#"))).variables["reason"] == "voice_and_pin"
        wrong = await as_owner(lambda: dial("480018#"))
        assert (wrong.result, wrong.variables["reason"]) == ("rejected", "wrong_pin")


@scenario(long=True)
async def test_user_call_rings_a_user_for_a_top_up():
    async with site() as place:
        owner, registered = voices()[0], asyncio.Event()
        await enrolled(place.service, owner)
        ring = (VOICELATCH, "user", "call", "--data", place.service.data, "--top-up", "ada lovelace")
        status, output = await command(*ring, "1002")
        assert (status, "1002 cannot be" in output) == (2, True), output

        telephone = Telephone(place.pbx.account("1002"), Caller(place.ear, owner))
        taken = asyncio.create_task(telephone.pick_up(registered))
        await registered.wait()
        status, output = await command(*ring, "1002")
        assert (status, "Answered" in output) == (0, True), output
        heard = (await taken).caller.heard
        assert (heard[0][0], heard[-1][-1]) == ("for_user", "enrolled")
        assert place.service.log.search()[0].reason == "top_up"


@scenario(long=True)
async def test_an_administrator_proves_voice_and_pin_and_hands_over_the_receiver():
    async with site() as place:
        administrator, newcomer = voices()[:2]
        number = await enrolled(place.service, administrator, admin=True)
        await asyncio.to_thread(place.service.people.set_pin, number, "480017")
        whom = place.service.people.add("Grace Hopper").number

        def dial():
            caller = Caller(place.ear, administrator, {"number": number, "pin": "480017#", "whom_to_enrol": whom})
            caller.improvise = on_hearing("hand_over", lambda: setattr(caller, "voice", newcomer))
            return place.call("admin", caller)

        record = await as_owner(dial)
        assert (record.result, record.variables["user"]) == ("enrolled", whom)


@scenario()
async def test_beyond_the_limit_a_call_is_busy_at_once_and_zero_leads_to_a_person():
    async with site("max_calls = 1") as place:
        second = []

        def crowd_in():
            second.append(asyncio.create_task(place.call("verify", keying(place, voices()[0], "123456"))))
            return ""

        def wait_then_press_zero(caller, names):
            return "0#" if second else crowd_in()

        first = await place.call("verify", Caller(place.ear, voices()[0], improvise=wait_then_press_zero))
        busy = await second[0]
        assert (busy.result, busy.variables["reason"], busy.caller.heard) == ("busy", "too_many_calls", [])
        assert (first.variables["reason"], first.variables["branch"]) == ("asked_for_person", "reception")


@scenario()
async def test_an_access_point_that_the_settings_lack_is_an_error():
    dialplan = "exten => 9,1,Gosub(voicelatch,verify,1(nowhere))\n same => n,Goto(voicelatch-next,reception,1)\n"
    async with site(dialplan=dialplan) as place:
        record = await Telephone(place.pbx.account(), Caller(place.ear, voices()[0])).dial("9")
        assert (record.result, record.variables["reason"]) == ("error", "unknown_access_point")
