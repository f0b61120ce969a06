"""The steps that connect a PBX, which `voicelatch setup` prints and the console shows."""

from dataclasses import dataclass, field
from pathlib import Path

import tomlkit

from ivr.pbx import dialplan, routes
from ivr.pbx.connection import Connection
from ivr.settings import FREEPBX_PORT, NEW_AGI_PORT, SETTINGS_FILE

ECHO_MODULE, DEVICES_MODULE = "app_echo", "res_manager_devicestate"
DOCTOR_MODULES = ("func_module", ECHO_MODULE, DEVICES_MODULE)
"""Calls work without these, but `doctor` then checks less."""


@dataclass(frozen=True)
class Step:
    heading: str
    text: str
    """Commands and keys are between backticks."""
    pieces: dict[str, str] = field(default_factory=dict)
    """What to paste, by where it goes."""


def instructions(connection: Connection, data: Path) -> str:
    """For a terminal."""
    here = Step(
        "Settings",
        f"On this machine, put this in {data / SETTINGS_FILE}, in place of any [pbx] and [ami] that it has.\n"
        "Then run `voicelatch reload`, or start `voicelatch serve`. `dial` is the channel that rings a user.",
        {SETTINGS_FILE: tomlkit.dumps(connection.tables)},
    )
    last = Step("Check", "Run `voicelatch doctor`.")
    numbered = [
        f"{number}. {step.text}\n"
        + "".join(f"\n----- {name} -----\n{text.strip()}\n----- end -----\n" for name, text in step.pieces.items())
        for number, step in enumerate([here, *steps(connection), last], 1)
    ]
    kind = "FreePBX with Asterisk" if connection.settings.pbx.freepbx else "Asterisk"
    heading = (
        f"Voicelatch at {connection.here}, for {kind} {connection.version} at {connection.pbx}, whose telephones are "
        f"in the context {connection.settings.pbx.context}.\nIf any of that is wrong, see `voicelatch setup --help`.\n"
    )
    extensions = [
        f"  {route.point}: " + ", ".join(f"{number} {action}" for action, number in route.numbers.items())
        for route in routes.routes(connection.settings)
    ]
    choosing = "Choose other extensions, and where callers go afterwards, on each access point's page in the console,\n"
    choosing += "or in its `dialplan` table. Then run `voicelatch setup` again."
    return "\n".join([heading, *numbered, "Extensions", *extensions, choosing])


def dialplan_file(connection: Connection) -> str:
    return routes.generated_file(connection.settings, connection.agi, relay=connection.version.needs_relay)


def steps(connection: Connection) -> list[Step]:
    """All that is done on the PBX."""
    freepbx, relay = connection.settings.pbx.freepbx, connection.version.needs_relay
    own = "_custom" if freepbx else ""
    desk = any(point.desk for point in connection.settings.access_points.values())
    where = "features_applicationmap_custom.conf" if freepbx else "features.conf [applicationmap]"
    features = Step("Help desk", f"Add the agents' feature codes to /etc/asterisk/{where}.", {where: dialplan.FEATURES})
    return [
        _firewall(connection),
        _manager(connection),
        *([] if freepbx else [_modules(relay=relay, desk=desk)]),
        *([_relay(connection)] if relay else []),
        Step(
            "Dialplan",
            f"Save this as /etc/asterisk/{routes.FILE}. Replace it whenever you add or remove an access point, or\n"
            "change an extension or a destination. Other changes need nothing on the PBX.",
            {routes.FILE: dialplan_file(connection)},
        ),
        Step(
            "Include it",
            f"Add this line at the end of /etc/asterisk/extensions{own}.conf.",
            {f"extensions{own}.conf": f"#include {routes.FILE}"},
        ),
        *([features] if desk else []),
        *([_custom_destinations(connection)] if freepbx else []),
        _tones(freepbx=freepbx),
        Step("Load it", "Press Apply Config, or run `fwconsole reload`.")
        if freepbx
        else Step(
            "Load it",
            "Run `asterisk -rx 'core reload'`, which drops no call. If you added modules, restart Asterisk instead:\n"
            "`asterisk -rx 'core restart when convenient'`.",
        ),
    ]


def needed_modules(*, relay: bool, desk: bool) -> tuple[str, ...]:
    return (*dialplan.modules(relay=relay), *(dialplan.DESK_MODULES if desk else ()))


def _firewall(connection: Connection) -> Step:
    pbx, there, here = connection.settings.pbx, connection.pbx, connection.here
    last = pbx.audio.of_node(pbx.nodes - 1)
    audio = f"{pbx.audio.port} to {last.port}" if last != pbx.audio else pbx.audio.port
    text = (
        f"Let {there} reach TCP ports {pbx.agi.port} and {audio} on {here}, and {here} reach TCP port "
        f"{connection.ami.address.port} on {there}.\nNone of the three is encrypted: keep them on a private network "
        "or a VPN."
    )
    if pbx.freepbx:
        text += f"\nIf FreePBX's firewall module is on, put {here} in its Local or Trusted zone."
    if pbx.agi.port == FREEPBX_PORT and there == here:
        text += (
            f"\nFreePBX 16 and later use 127.0.0.1:{FREEPBX_PORT} themselves. To run beside one, first give pbx.agi "
            f"the port {NEW_AGI_PORT}."
        )
    return Step("Firewall", text)


def _manager(connection: Connection) -> Step:
    account, address = dialplan.manager_account(connection.ami, [str(connection.here)]), connection.ami.address
    if connection.settings.pbx.freepbx:
        text = "On the PBX, add this to /etc/asterisk/manager_custom.conf."
        if not connection.pbx.is_loopback:
            text += "\nIf manager.conf has `bindaddr = 127.0.0.1`, make that 0.0.0.0: FreePBX itself needs loopback."
        return Step("AMI account", text, {"manager_custom.conf": account})
    return Step(
        "AMI account",
        "On the PBX, put the first three lines in the [general] section of /etc/asterisk/manager.conf, and the\n"
        "account at its end. If other programs use AMI at another address, use `bindaddr = 0.0.0.0`.",
        {
            "manager.conf [general]": f"enabled = yes\nbindaddr = {address.host}\nport = {address.port}\n",
            "manager.conf": account,
        },
    )


def _modules(*, relay: bool, desk: bool) -> Step:
    names = (*needed_modules(relay=relay, desk=desk), dialplan.ENDPOINT_MODULE, *DOCTOR_MODULES)
    return Step(
        "Modules",
        "Unless /etc/asterisk/modules.conf has `autoload = yes`, add these to it.",
        {"modules.conf": "".join(f"load = {name}.so\n" for name in names)},
    )


def _relay(connection: Connection) -> Step:
    return Step(
        "Relay",
        f"Asterisk {connection.version} has no AudioSocket that carries keys, so it needs the relay. Copy\n"
        f"  {dialplan.RELAY}\ninto the PBX's AGI folder (`astagidir` in asterisk.conf, often "
        "/var/lib/asterisk/agi-bin) with mode 755.\n"
        "It needs Python 3.6 or later as `python3`, and pyst2. Install that beside it, with pip (python3-pip).",
        {"shell": dialplan.pyst2_step()},
    )


def _custom_destinations(connection: Connection) -> Step:
    found = routes.routes(connection.settings)
    return Step(
        "Custom Destinations",
        "The extensions work from every telephone. To reach an access point from an inbound route or an IVR as well,\n"
        "add its target under Admin > Custom Destinations, with Return set to No. To keep FreePBX from giving the\n"
        "extensions to something else, list them under Admin > Custom Extensions.",
        {"Targets": "".join(f"{route.context},{action},1\n" for route in found for action in ("verify", "enrol"))},
    )


def _tones(*, freepbx: bool) -> Step:
    why = "Some telephones and door panels send and hear keys only as tones in the audio. For their sake, set\n"
    if freepbx:
        return Step("Keys as tones", f"{why}DTMF Signaling to Auto under each one's Advanced tab.")
    where = "this on each endpoint in /etc/asterisk/pjsip.conf (with chan_sip, `dtmfmode = auto`)."
    return Step("Keys as tones", why + where, {"pjsip.conf": "dtmf_mode = auto"})
