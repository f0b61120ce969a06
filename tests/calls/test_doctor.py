import asyncio

from ivr.pbx.doctor import Health, examine
from tests.calls.stage import in_turn, scenario, site


@scenario()
async def test_doctor_names_what_is_wrong_and_how_to_mend_it():
    async with site(version=16) as place, in_turn():
        etc, settings = place.pbx.asterisk.folder / "etc", place.service.data / "voicelatch.toml"

        def change(path, old, new):
            assert old in path.read_text()
            path.write_text(path.read_text().replace(old, new))

        async def complaints():
            return {each.subject: each.text for each in await examine(settings.parent) if each.health is Health.ILL}

        assert await complaints() == {}

        change(etc / "modules.conf", "load = app_senddtmf.so", "")
        change(etc / "extensions.conf", "EAGI(voicelatch-relay.py,", "AGI(agi://")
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
