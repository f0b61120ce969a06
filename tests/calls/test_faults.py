import asyncio
import signal

from ivr.sandbox.caller import Caller, Leave
from ivr.sandbox.telephone import Telephone
from tests.calls.stage import FAILURE, as_owner, enrolled, in_turn, keying, on_hearing, scenario, site, until, voices


@scenario((22,), (16,))
async def test_with_the_service_killed_or_down_the_dialplan_takes_the_failure_branch(version):
    async with site(version=version, own_process=True) as place:
        owner, killing = voices()[0], []
        number = await enrolled(place.service, owner)
        kill = on_hearing("words/", lambda: killing.append(asyncio.create_task(place.process.stop())))
        assert (await place.call("verify", keying(place, owner, number, improvise=kill))).variables == FAILURE
        await killing[0]
        assert (await place.call("verify", keying(place, owner, number))).variables == FAILURE
        assert [entry.result for entry in place.service.log.search()] == ["error"]


@scenario()
async def test_sigterm_lets_a_call_finish_and_takes_no_more():
    async with site(own_process=True) as place:
        owner, later = voices()[0], []
        number = await enrolled(place.service, owner)

        def terminate():
            later.append(asyncio.create_task(place.process.stop(signal.SIGTERM)))

        def call_again():
            later.append(asyncio.create_task(place.call("verify", keying(place, owner, number))))

        def improvise(caller, names):
            on_hearing("number", terminate)(caller, names)
            on_hearing("challenge", call_again)(caller, names)

        record = await place.call("verify", keying(place, owner, number, improvise=improvise))
        assert record.variables["reason"] in ("voice", "wrong_voice")
        assert await later[0] == 0
        assert (await later[1]).variables == FAILURE


@scenario((22,), (16,))
async def test_a_hang_up_or_a_crash_of_asterisk_is_logged_and_the_next_call_works(version):
    async with site(version=version) as place:
        owner, log, crash = voices()[0], place.service.log, []
        number = await enrolled(place.service, owner)

        await place.call("verify", keying(place, owner, number, improvise=on_hearing("words/", Leave)))
        await until(lambda: log.search()[0].result == "hangup")

        def kill_asterisk():
            crash.append(asyncio.create_task(place.pbx.asterisk.stop(kill=True)))
            return Leave()

        await Telephone(place.pbx.account(), Caller(place.ear, owner, improvise=lambda *_: kill_asterisk())).dial("200")
        await until(lambda: [entry.result for entry in log.search()] == ["hangup", "hangup"])
        await crash[0]
        async with in_turn():
            await place.pbx.asterisk.start()
        assert (await as_owner(lambda: place.call("verify", keying(place, owner, number)))).result == "accepted"
