"""The instructions that `voicelatch setup` prints."""

import secrets
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

import tomlkit
from pydantic import SecretStr

from ivr.errors import InputError
from ivr.pbx import dialplan
from ivr.pbx.versions import Version
from ivr.settings import DEFAULT_ACCESS_POINT, FREEPBX_PORT, NEW_AGI_PORT, SETTINGS_FILE, Address, Ami, Settings


def instructions(settings: Settings, data: Path, asterisk: str, pbx: str, here: str | None) -> str:
    version = Version.parse(asterisk)
    if not version or not version.supported:
        raise InputError(f'--asterisk must be a version from 16 on, such as 20.6, not "{asterisk}".')
    there = _address(pbx, "--pbx")
    ours = _address(here, "--here") if here else _our_address_towards(there)
    agi, audio = Address(str(ours), _agi_port(settings, data)), Address(str(ours), settings.pbx.audio.port)
    known = settings.ami or Ami(secret=SecretStr(secrets.token_hex(16)))
    ami = known.model_copy(update={"address": Address(str(there), known.address.port)})
    last = audio.of_node(settings.pbx.nodes - 1)
    audio_ports = f"{audio.port} to {last.port}" if last != audio else audio.port
    relay = version.needs_relay
    modules = (*dialplan.modules(relay=relay), dialplan.ENDPOINT_MODULE)
    point = next(iter(settings.access_points))

    steps = [
        f"On this machine, put this in {data / SETTINGS_FILE}, in place of any [pbx] and [ami] that it has, and start\n"
        "`voicelatch serve`. `dial` is the channel that rings a user: change its context to your telephones' own.\n"
        + _file(SETTINGS_FILE, _settings(settings, there, agi, audio, ami)),
        f"Let {there} reach TCP ports {agi.port} and {audio_ports} on {ours}, and {ours} reach TCP port "
        f"{ami.address.port} on {there}.\nNone of the three is encrypted: keep them on a private network or a VPN.",
        "On the PBX, add this to /etc/asterisk/manager.conf. Its [general] section needs these three settings.\n"
        + _file("manager.conf [general]", f"enabled = yes\nbindaddr = {there}\nport = {ami.address.port}\n")
        + "If other programs use AMI at another address, use bindaddr = 0.0.0.0.\n"
        + _file("manager.conf", dialplan.manager_account(ami, [str(ours)])),
        "Unless /etc/asterisk/modules.conf has `autoload = yes`, add these to it.\n"
        + _file("modules.conf", "".join(f"load = {name}.so\n" for name in modules)),
        *([_relay_step(version)] if relay else []),
        "Save this as /etc/asterisk/voicelatch.conf.\n" + _file("voicelatch.conf", dialplan.include(agi, relay=relay)),
        "Add this to /etc/asterisk/extensions.conf, and `include => voicelatch-example` to your telephones' context.\n"
        'Define "voicelatch-next" to say where callers go afterwards.\n'
        + _file("extensions.conf", "#include voicelatch.conf\n\n" + _example(point)),
        "Some telephones and door panels send and hear keys only as tones in the audio. For their sake, set this\n"
        "on each endpoint in /etc/asterisk/pjsip.conf (with chan_sip, `dtmfmode = auto`).\n"
        + _file("pjsip.conf", "dtmf_mode = auto"),
        "Restart Asterisk when it is idle (`asterisk -rx 'core restart when convenient'`). Run `voicelatch doctor`.",
    ]
    numbered = "\n\n".join(f"{number}. {step.rstrip()}" for number, step in enumerate(steps, 1))
    heading = (
        f"Voicelatch at {ours}, for Asterisk {version} at {there}. If these are wrong, see `voicelatch setup --help`."
    )
    return f"{heading}\n\n{numbered}\n\n{_FREEPBX}{_PORT_TAKEN if agi.port == FREEPBX_PORT else ''}"


_FREEPBX = """On FreePBX, which overwrites those files:
- Put the manager account in manager_custom.conf, and the text for extensions.conf in extensions_custom.conf.
- Under Admin > Custom Destinations, add one with the target voicelatch-example,200,1 to verify and one with
  voicelatch-example,100,1 to enrol. Point an inbound route, an IVR option or a Misc Application at each.
- For keys as tones, set DTMF Signaling to Auto under each extension's Advanced tab.
- If the firewall module is on, put this machine's address in its Local or Trusted zone. Then Apply Config."""
_PORT_TAKEN = f"""
- FreePBX 16 and later use 127.0.0.1:{FREEPBX_PORT} themselves. To run on the same machine, give pbx.agi the port
  {NEW_AGI_PORT}, and run `voicelatch setup` again."""


def _file(name: str, text: str) -> str:
    return f"\n----- {name} -----\n{text.strip()}\n----- end -----\n"


def _agi_port(settings: Settings, data: Path) -> int:
    """A site that exists keeps its port, since a dialplan may call it already."""
    exists = settings.storage.database or (data / settings.storage.key_file).exists()
    chosen = "agi" in settings.pbx.model_fields_set
    clashes = settings.pbx.audio.port <= NEW_AGI_PORT < settings.pbx.audio.port + settings.pbx.nodes
    return settings.pbx.agi.port if exists or chosen or clashes else NEW_AGI_PORT


def _settings(settings: Settings, pbx: IPv4Address | IPv6Address, agi: Address, audio: Address, ami: Ami) -> str:
    ours = settings.pbx
    tables = {
        "pbx": {"allow": [str(pbx)], "agi": str(agi), "audio": str(audio)}
        | ({"advertise": str(ours.advertise)} if ours.advertise else {})
        | {"max_calls": ours.max_calls, "nodes": ours.nodes},
        "ami": {
            "address": str(ami.address),
            "username": ami.username,
            "secret": ami.secret.get_secret_value(),
            "dial": ami.dial,
            "caller_id": ami.caller_id,
        },
    }
    return tomlkit.dumps(tables)


def _example(point: str) -> str:
    example = dialplan.EXAMPLE.read_text().replace(f"({DEFAULT_ACCESS_POINT})", f"({point})")
    return example[example.index("[") :]


def _relay_step(version: Version) -> str:
    return (
        f"Asterisk {version} has no AudioSocket that carries keys, so it needs the relay. Copy\n  {dialplan.RELAY}\n"
        "into the PBX's AGI folder (`astagidir` in asterisk.conf, often /var/lib/asterisk/agi-bin) with mode 755.\n"
        "It needs Python 3.6 or later as `python3`, and pyst2. Install that beside it, with pip (python3-pip):\n"
        f"  {dialplan.pyst2_step()}"
    )


def _address(text: str, option: str) -> IPv4Address | IPv6Address:
    try:
        return ip_address(text.strip())
    except ValueError:
        raise InputError(f'{option} must be an IP address, such as 192.0.2.10, not "{text}".') from None


def _our_address_towards(pbx: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Connecting a UDP socket looks up the route, and sends nothing."""
    try:
        with socket.socket(socket.AF_INET if pbx.version == 4 else socket.AF_INET6, socket.SOCK_DGRAM) as probe:
            probe.connect((str(pbx), 9))
            return ip_address(probe.getsockname()[0])
    except OSError as error:
        raise InputError(f"This machine has no route to {pbx}. Give its own address with --here.") from error
