"""What the include passes in and hands back, and that the last release's include still works."""

import shutil
from pathlib import Path

from ivr.pbx import dialplan
from ivr.sandbox.caller import Caller, Leave
from ivr.sandbox.telephone import Telephone
from tests.calls.stage import as_owner, change, enrolled, reconfigure, scenario, site, until, voices

RELEASED = Path(__file__).with_name("release-0.1")
STAFF = '[access_points.staff]\nidentify = "passed_external_id"'

IDS = {  # as the dialplan has it: as the user's record has it
    "Lovelace": "Lovelace",
    "Lovelace, Ada": "Lovelace, Ada",
    '"Hopper, Grace"': "Hopper, Grace",
    r"Noether\, Emmy": "Noether, Emmy",
    r'OFFICE\o"brien (2),,x': r'OFFICE\o"brien (2),,x',
    "$${NOTHING}{EXTEN}": "${EXTEN}",
}


def passing(ids):
    return "".join(
        f"exten => {600 + index},1,Set(ID={text})\n same => n,Gosub(voicelatch,verify,1(staff,${{ID}}))\n"
        " same => n,Goto(voicelatch-next,reception,1)\n"
        for index, text in enumerate(ids)
    )


@scenario((22,), (16,))
async def test_an_id_arrives_whole_and_a_hang_up_runs_the_sites_own_h_extension(version):
    clean_up = "exten => h,1,Log(WARNING,cleaned up after ${VOICELATCH_RESULT})\n"
    async with site(STAFF, version, dialplan=passing(IDS) + clean_up) as place:
        await reconfigure(place, modules=("autoload = no\n", "autoload = no\nload = app_verbose.so\n"))
        for index, external_id in enumerate(IDS.values()):
            number = place.service.people.add(f"User {index}", external_id=external_id).number
            caller = Caller(place.ear, voices()[0], improvise=lambda *_: Leave())
            await Telephone(place.pbx.account(), caller).dial(str(600 + index))
            await until(lambda n=index: place.pbx.asterisk.log_file.read_text().count("cleaned up after") == n + 1)
            assert place.service.log.search()[0].user.number == number, external_id
        assert place.pbx.asterisk.log_file.read_text().count("cleaned up after hangup") == len(IDS)


@scenario((22,), (16,))
async def test_the_include_and_the_relay_of_release_0_1_still_work(version):
    external_id = "Lovelace, Ada" if version == 22 else "E-1815"  # that relay cannot be asked for the rest of an ID
    async with site(STAFF, version, dialplan=passing([external_id])) as place:
        address, folder = place.service.settings.pbx.agi, place.pbx.asterisk.folder
        call = f"AGI(agi://{address}," if version == 22 else f"EAGI(voicelatch-relay.py,{address},"
        released = (RELEASED / "voicelatch.conf").read_text().replace("AGI(agi://127.0.0.1:4573,", call)
        relay = shutil.copy(RELEASED / dialplan.RELAY.name, folder)
        change(folder / "agi" / dialplan.RELAY.name, str(dialplan.RELAY), relay)
        await reconfigure(place, extensions=(dialplan.include(address, relay=version == 16), released))

        owner = voices()[0]
        number = await enrolled(place.service, owner, external_id=external_id)
        record = await as_owner(lambda: Telephone(place.pbx.account(), Caller(place.ear, owner)).dial("600"))
        assert (record.result, record.variables["user"]) == ("accepted", number)
        assert record.variables["external_id"] == external_id
