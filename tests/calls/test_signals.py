"""A service that freezes, and one that is told to reload."""

import asyncio
import os
import re
import signal

import psutil

from ivr.sandbox.caller import Caller
from tests.calls.stage import FAILURE, change, enrolled, keying, on_hearing, scenario, site, until, voices


def logged(place, text):
    return os.pread(place.process.errors.fileno(), 2**20, 0).decode().count(text)


@scenario((22,), (16,))
async def test_the_callers_of_a_frozen_node_reach_the_failure_branch_and_a_new_node_takes_over(version):
    async with site(version=version, own_process=True) as place:
        voice, frozen, port = voices()[0], asyncio.Event(), place.service.settings.pbx.agi.port
        service = psutil.Process(place.process.pid)

        def node():
            for process in (service, *service.children()):
                if any(each.laddr.port == port and not each.raddr for each in process.net_connections()):
                    return process
            return None

        first = node()

        def freeze(*_):
            first.suspend()
            frozen.set()
            return ""

        during = asyncio.create_task(place.call("verify", Caller(place.ear, voice, improvise=freeze)))
        await frozen.wait()
        after = asyncio.create_task(place.call("verify", Caller(place.ear, voice)))
        assert [record.variables for record in await asyncio.gather(during, after)] == [FAILURE, FAILURE]
        assert "Node 0 has frozen" in place.process.complaints()

        await until(lambda: not first.is_running() and node(), seconds=120)
        assert (await place.call("verify", keying(place, voice, "0#"))).variables["reason"] == "asked_for_person"


@scenario()
async def test_sighup_reloads_the_settings_under_a_call_and_a_mistake_changes_nothing():
    async with site(own_process=True) as place:
        owner, settings = voices()[0], place.service.data / "voicelatch.toml"
        number = await enrolled(place.service, owner)

        def reload(old, new):
            change(settings, old, new)
            os.kill(place.process.pid, signal.SIGHUP)

        async def reason():
            return (await place.call("verify", Caller(place.ear, owner), caller_id="201")).variables["reason"]

        rules = '[access_points.default]\nidentify = "id_word"\nkeypad = false\ngroups = "staff"'
        tighten = on_hearing("number", lambda: reload("[access_points.default]", rules))
        record = await place.call("verify", keying(place, owner, number, improvise=tighten))
        assert record.variables["reason"] in ("voice", "wrong_voice")
        await until(lambda: logged(place, "Reloaded the settings"), seconds=120)

        reload('groups = "staff"', 'grups = "staff"')
        await until(lambda: re.search("old ones stay.*did you mean groups", place.process.complaints()))
        assert await reason() == "not_in_group" or await reason() == "not_in_group"  # an owner may need two calls
        assert logged(place, "Reloaded the settings") == 1
