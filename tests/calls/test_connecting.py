"""From an empty site and somebody else's Asterisk to verified calls, with the console and what it says to paste."""

import asyncio
import re

from ivr.access.service import Service
from ivr.sandbox.caller import Caller, Leave
from tests.calls.foreign import premises
from tests.calls.stage import as_owner, enrolled, in_turn, scenario, until, voices


@scenario((22, "plain"), (16, "freepbx"))
async def test_two_access_points_take_verified_calls_with_no_restart(version, kind):
    async with premises(version, freepbx=kind == "freepbx") as place:
        console, started = place.console, place.node.pid
        queue, reception = ("ext-queues,400,1", "100") if place.freepbx else ("support,s,1", "0")
        async with in_turn():
            await place.connect()
        rules = {"false_acceptance": "1%", "dialplan__refused": reception}
        await console.fill_in(
            "/access-points/new", name="help-desk", dialplan__verify="502", dialplan__accepted=queue, **rules
        )
        await console.fill_in("/access-points/new", name="door", dialplan__verify="501", door__dtmf="12#", **rules)
        async with in_turn():
            await place.paste()
            found = await console.check()
        assert "Fault" not in found, found
        assert sum("by dialling" in text and "audio both ways" in text for text in found["Fine"]) == 3

        owner = (await asyncio.to_thread(voices))[0]
        async with in_turn():
            with await asyncio.to_thread(Service.open, place.data) as service:
                assert service.log.search() == []
                number = await enrolled(service, owner)

        def dial(extension, keys=number, **more):
            return place.dial(extension, Caller(place.ear, owner, {"number": keys}, **more))

        record = await as_owner(lambda: dial("502"))
        assert (record.result, record.variables["user"]) == ("accepted", number)
        assert record.variables["at"] == ("queue" if place.freepbx else "support")
        record = await as_owner(lambda: dial("501"))
        assert ([tone.key for tone in record.tones], record.variables) == (["1", "2", "#"], {})
        assert (await dial("502", "0#")).variables["at"] == "reception"

        await dial("502", improvise=lambda *_: Leave())
        await until(lambda: "cleaned up after hangup" in place.pbx.log_file.read_text())
        if place.freepbx:
            assert [(await dial(own)).variables["at"] for own in ("200", "*5")] == ["colleague", "custom"]

        assert place.node.pid == started and not re.search("Traceback|Refused|started again", place.node.complaints())
        await place.node.stop()
        assert (await dial("502")).variables == {
            "at": "reception",
            "result": "error",
            "reason": "no_service",
            "user": "",
        }
