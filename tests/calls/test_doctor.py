import asyncio
import re
import shlex
from pathlib import Path

import pytest

from ivr.node.doctor import Severity, examine
from ivr.pbx import dialplan
from ivr.pbx.setup import instructions
from tests.calls.stage import change, command, in_turn, keying, scenario, site, voices

SYSTEM_PYTHON = "/usr/bin/python3"
AGI_BIN = "/var/lib/asterisk/agi-bin"


@scenario()
async def test_doctor_names_what_is_wrong_and_how_to_mend_it():
    async with site(version=16) as place, in_turn():
        etc, settings = place.pbx.asterisk.folder / "etc", place.service.data / "voicelatch.toml"

        async def complaints():
            return {each.subject: each.text for each in await examine(settings.parent) if each.health is Severity.ILL}

        assert await complaints() == {}

        change(etc / "modules.conf", "load = app_senddtmf.so", "")
        change(etc / "extensions.conf", "TryExec(EAGI(voicelatch-relay.py,", "TryExec(AGI(agi://")
        change(settings, "[pbx]", '[pbx]\nallow = "192.0.2.1"')
        await place.pbx.asterisk.stop()
        await place.pbx.asterisk.start()
        found = await complaints()
        assert "app_senddtmf.so" in found["modules"]
        assert "needs the EAGI relay" in found["dialplan"]
        assert 'Add "127.0.0.1"' in found["pbx.allow"]

        change(settings, 'secret = "', 'secret = "x')
        assert "ami.secret is wrong" in (await complaints())["AMI"]

        await asyncio.to_thread(change, settings, "[pbx]", "[pbx]\nmax_call = 3")
        assert "did you mean max_calls" in (await complaints())["settings"]


@scenario()
async def test_a_relay_without_pyst2_is_found_out_and_the_printed_step_mends_it_on_the_systems_python():
    """Debian 12 and Ubuntu 24.04 refuse `pip install` into that Python."""
    has_pip = await asyncio.to_thread(Path(SYSTEM_PYTHON).exists) and not (await command(SYSTEM_PYTHON, "-m", "pip"))[0]
    if not has_pip or not (await command(SYSTEM_PYTHON, "-c", "import asterisk"))[0]:
        pytest.skip("needs the system's Python with python3-pip, and without pyst2")
    async with site(version=16) as place:
        agi, data = place.pbx.asterisk.folder / "agi", place.service.data
        (agi / dialplan.RELAY.name).write_text(
            dialplan.RELAY.read_text().replace("/usr/bin/env python3", SYSTEM_PYTHON)
        )

        async def test_call():
            async with in_turn():
                return next(each for each in await examine(data) if each.subject == "test call")

        async def reason():
            return (await place.call("verify", keying(place, voices()[0], "0#"))).variables["reason"]

        found = await test_call()
        assert (found.health, "pyst2" in found.text) == (Severity.ILL, True)
        assert (await reason(), place.service.log.search()[0].reason) == ("pbx_setup", "pbx_setup")

        step = re.search(
            r"python3 (-m pip .*pyst2)", instructions(place.service.settings, data, "16", "127.0.0.1", None)
        )
        assert AGI_BIN in step[1]
        async with in_turn():
            status, said = await command(SYSTEM_PYTHON, *shlex.split(step[1].replace(AGI_BIN, str(agi))))
        assert status == 0, said
        assert (await test_call()).health is Severity.WELL
        assert await reason() == "asked_for_person"
