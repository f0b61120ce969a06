import asyncio
import re
import shlex
import shutil
from pathlib import Path

import pytest

from ivr.node.doctor.examination import examine
from ivr.node.doctor.findings import Severity
from ivr.pbx import dialplan
from ivr.pbx.connection import Connection
from ivr.pbx.setup import instructions
from tests.calls.faults import FAULTS, complaints, connected, having
from tests.calls.stage import command, in_turn, keying, scenario, site, voices

SYSTEM_PYTHON = "/usr/bin/python3"
AGI_BIN = "/var/lib/asterisk/agi-bin"


@scenario()
async def test_doctor_names_what_is_wrong_and_the_overview_shows_it():
    """A few of the faults. `python -m benchmarks.doctor` goes through them all."""
    if not shutil.which("nft"):
        pytest.skip("needs nftables")
    some = ("a wrong dial context", "a blocked audio port", "a destination has gone", "an edit was not reloaded")
    async with connected(22) as place:
        for fault in (fault for fault in FAULTS if fault.name in some):
            async with in_turn(), having(place, fault):
                found = await complaints(place)
                assert len(found) == 1 and fault.named_by in found[0], (fault.name, found)
                assert fault.named_by in (await place.console.get("/")).text
        async with in_turn():
            assert await complaints(place) == []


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
            r"python3 (-m pip .*pyst2)",
            instructions(Connection.plan(place.service.settings, data, asterisk="16"), data),
        )
        assert AGI_BIN in step[1]
        async with in_turn():
            status, said = await command(SYSTEM_PYTHON, *shlex.split(step[1].replace(AGI_BIN, str(agi))))
        assert status == 0, said
        assert (await test_call()).health is Severity.WELL
        assert await reason() == "asked_for_person"
