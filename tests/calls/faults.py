"""Things that go wrong between a PBX and Voicelatch, each with the words by which `doctor` must name it."""

import contextlib
from dataclasses import dataclass

from ivr.pbx import dialplan
from ivr.settings import load_settings
from tests.calls.foreign import premises
from tests.calls.stage import change, command, in_turn


@dataclass(frozen=True)
class Fault:
    name: str
    named_by: str
    edit: tuple[str, str, str] | None = None
    """A file, what it has, and what it then has."""
    reload: bool = True
    blocked: str = ""
    """The setting whose port the PBX's firewall drops."""
    unloaded: str = ""
    version: int = 22


SETTINGS, RELAY = "voicelatch.toml", f"../agi/{dialplan.RELAY.name}"
FAULTS = [
    Fault("a wrong dial context", "no context from-nowhere", (SETTINGS, "{phone}@office", "{phone}@from-nowhere")),
    Fault("a blocked audio port", "did not reach the audio port", blocked="audio"),
    Fault("a blocked FastAGI port", "firewall does not block TCP port", blocked="agi"),
    Fault("the PBX is not allowed", "The service has refused", (SETTINGS, 'allow = ["198.18.', 'allow = ["198.19.')),
    Fault("a wrong AMI secret", "ami.secret is wrong", ("manager.conf", "secret = ", "secret = x")),
    Fault("AMI may not originate", "lacks originate", ("manager.conf", "originate,", "")),
    Fault("the file is not included", "include is not loaded", ("extensions.conf", "#include", ";#include")),
    Fault("telephones in another context", "telephones are in lobby", ("pjsip.conf", "= office", "= lobby")),
    Fault("a module is missing", "not loaded: app_audiosocket.so", unloaded="app_audiosocket.so"),
    Fault("a destination has gone", "to support,s,1, which the PBX", ("extensions.conf", "[support]", "[sales]")),
    Fault("an extension is taken", "_5XX in [office] takes the call", ("extensions.conf", "=> 201,", "=> _5XX,")),
    Fault(
        "a misspelt access point",
        'access point "dor", which does not exist',
        ("extensions.conf", "Dial(PJSIP/201)", "Gosub(voicelatch,verify,1(dor))"),
    ),
    Fault(
        "a new access point is not in the dialplan",
        "does not have the access point gate",
        (SETTINGS, "[access_points]", "[access_points.gate]"),
    ),
    Fault(
        "an edit was not reloaded",
        "says of lockout.tries",
        (SETTINGS, "[web]", "[lockout]\ntries = 2\n[web]"),
        reload=False,
    ),
    Fault("a misspelt key", "did you mean max_calls", (SETTINGS, "max_calls", "max_call"), reload=False),
    Fault("a missing relay", "is in the PBX's AGI folder", (RELAY, "", ""), version=16),
    Fault(
        "the include for a newer Asterisk",
        "needs the EAGI relay",
        ("voicelatch.conf", "TryExec(EAGI(voicelatch-relay.py,", "TryExec(AGI(agi://"),
        version=16,
    ),
]


@contextlib.asynccontextmanager
async def connected(version):
    async with premises(version) as place:
        async with in_turn():
            change(place.data / SETTINGS, "[web]", "[access_points]\n[web]")
            await place.connect()
            routing = {"dialplan__verify": "501", "dialplan__accepted": "support,s,1"}
            await place.console.fill_in("/access-points/new", name="door", **routing)
            await place.paste()
        yield place


async def complaints(place):
    return (await place.console.check()).get("Fault", [])


@contextlib.asynccontextmanager
async def having(place, fault):
    async def nft(rules):
        assert await command("ip", "netns", "exec", place.namespace, "nft", rules) == (0, "")

    async def load(name):
        if name != SETTINGS:
            await place.reload()
        elif fault.reload:
            await place.console.fill_in("/access-points", "/access-points/reload")

    async with contextlib.AsyncExitStack() as mend:
        if fault.edit:
            name, old, new = fault.edit
            path = place.data / name if name == SETTINGS else place.etc / name
            mend.push_async_callback(load, name)
            if name == RELAY:
                mend.callback(path.rename(path.with_suffix(".away")).rename, path)
            else:
                mend.callback(path.write_text, path.read_text())
                change(path, old, new)
            await load(name)
        if fault.blocked:
            port = getattr(load_settings(place.data).pbx, fault.blocked).port
            await nft(
                f"table ip wall {{ chain out {{ type filter hook output priority 0; tcp dport {port} drop; }}; }}"
            )
            mend.push_async_callback(nft, "delete table ip wall")
        if fault.unloaded:
            await place.cli(f"module unload {fault.unloaded}")
            mend.push_async_callback(place.cli, f"module load {fault.unloaded}")
        yield
