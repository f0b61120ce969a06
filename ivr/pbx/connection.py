"""What is to be connected to what, and the [pbx] and [ami] settings that follow from it."""

import secrets
import socket
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from pathlib import Path
from typing import Any, Self

from pydantic import SecretStr

from ivr.config_file import validated
from ivr.errors import InputError
from ivr.pbx.versions import Version
from ivr.settings import NEW_AGI_PORT, Address, Ami, Pbx, Settings

Host = IPv4Address | IPv6Address

_USUAL_VERSION = "22.4"
_OPTIONS = {"asterisk": "--asterisk", "pbx": "--pbx", "here": "--here"}


@dataclass(frozen=True)
class Connection:
    settings: Settings
    """As they are once the two are connected."""
    ami: Ami
    version: Version
    pbx: Host
    here: Host
    tables: dict[str, dict[str, Any]]
    """The whole of [pbx] and [ami], for the settings file."""

    @property
    def agi(self) -> Address:
        return Address(str(self.here), self.settings.pbx.agi.port)

    @classmethod
    def plan(
        cls,
        settings: Settings,
        data: Path,
        *,
        asterisk: str | None = None,
        pbx: str | None = None,
        here: str | None = None,
        freepbx: bool | None = None,
        context: str | None = None,
        names: dict[str, str] = _OPTIONS,
    ) -> Self:
        """What is not given is taken from the settings. `names` is what a mistake calls each argument."""
        old, stated = settings.pbx, asterisk or settings.pbx.asterisk or _USUAL_VERSION
        version = Version.parse(stated.strip())
        if not version or not version.supported:
            raise InputError(f'{names["asterisk"]} must be a version from 16 on, such as 20.6, not "{stated}".')
        known = settings.ami or Ami(secret=SecretStr(secrets.token_hex(16)))
        before = _host(known.address.host)
        there = _address(pbx, names["pbx"]) if pbx else before or ip_address("127.0.0.1")
        same = _host(old.agi.host) if settings.ami and there == before else None
        ours = _address(here, names["here"]) if here else same or _our_address_towards(there, names["here"])

        freepbx = old.freepbx if freepbx is None else freepbx
        context = Pbx().context if freepbx else (context or old.context).strip()
        others = old.allow if "allow" in old.model_fields_set else ()
        replaced = ip_network(before) if before and settings.ami else None
        tables: dict[str, dict[str, Any]] = {
            "pbx": {
                "allow": [str(there), *(str(each) for each in others if each not in (replaced, ip_network(there)))],
                "agi": _listening(old.agi._replace(port=_agi_port(settings, data)), ours),
                "audio": _listening(old.audio, ours),
                **({"advertise": str(old.advertise)} if old.advertise else {}),
                "max_calls": old.max_calls,
                "nodes": old.nodes,
                "asterisk": str(version),
                "freepbx": freepbx,
                "context": context,
            },
            "ami": {
                "address": str(Address(str(there), known.address.port)),
                "username": known.username,
                "secret": known.secret.get_secret_value(),
                "dial": _local(context) if known.dial in map(_local, (old.context, Pbx().context)) else known.dial,
                "caller_id": known.caller_id,
            },
        }
        ami = validated(Ami, tables["ami"])
        connected = settings.model_copy(update={"pbx": validated(Pbx, tables["pbx"]), "ami": ami})
        return cls(connected, ami, version, there, ours, tables)


def _local(context: str) -> str:
    return f"Local/{{phone}}@{context}"


def _listening(old: Address, ours: Host) -> str:
    """One that listens on every address stays so."""
    return str(old if old.host in ("0.0.0.0", "::") else old._replace(host=str(ours)))


def _agi_port(settings: Settings, data: Path) -> int:
    """A site that exists keeps its port, since a dialplan may call it already."""
    exists = settings.storage.database or (data / settings.storage.key_file).exists()
    chosen = "agi" in settings.pbx.model_fields_set
    clashes = settings.pbx.audio.port <= NEW_AGI_PORT < settings.pbx.audio.port + settings.pbx.nodes
    return settings.pbx.agi.port if exists or chosen or clashes else NEW_AGI_PORT


def _host(text: str) -> Host | None:
    with suppress(ValueError):
        if not (host := ip_address(text.strip())).is_unspecified and "%" not in text:
            return host
    return None


def _address(text: str, name: str) -> Host:
    if host := _host(text):
        return host
    raise InputError(f'{name} must be an IP address, such as 192.0.2.10, not "{text}".')


def _our_address_towards(pbx: Host, name: str) -> Host:
    """Connecting a UDP socket looks up the route, and sends nothing."""
    try:
        with socket.socket(socket.AF_INET if pbx.version == 4 else socket.AF_INET6, socket.SOCK_DGRAM) as probe:
            probe.connect((str(pbx), 9))
            return ip_address(probe.getsockname()[0])
    except OSError as error:
        raise InputError(f"This machine has no route to {pbx}. Give its own address as {name}.") from error
