"""The checks of `voicelatch doctor`."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from ivr.access.service import Service
from ivr.dialog.prompts import PromptBook
from ivr.errors import InputError
from ivr.pbx import dialplan
from ivr.pbx.ami import REPLY_SECONDS, RING_CONTEXT, AmiError, Session
from ivr.pbx.call import ECHO
from ivr.pbx.gate import Gate, reachable
from ivr.pbx.versions import Version
from ivr.settings import Address, Ami, Pbx, Settings, load_settings
from ivr.vocabulary import load_vocabularies

_CONNECT_SECONDS = 2
_TEST_CALL_SECONDS = 8


class Severity(StrEnum):
    WELL = "ok"
    NOTE = "note"
    ILL = "FAIL"


@dataclass(frozen=True)
class Finding:
    health: Severity
    subject: str
    text: str


async def examine(data: Path, ami: Ami | None = None) -> list[Finding]:
    """`ami` is used where the settings have none."""
    try:
        settings = load_settings(data)
    except InputError as error:
        return [Finding(Severity.ILL, "settings", str(error))]
    findings = [Finding(Severity.WELL, "settings", f"access points: {', '.join(settings.access_points)}")]
    findings += [Finding(Severity.NOTE, "settings", remark) for remark in settings.remarks()]
    findings += await asyncio.to_thread(list, _this_machine(settings, data))
    findings += [await _port("agi", settings.pbx.agi)]
    findings += [await _port("audio", settings.pbx.audio.of_node(index)) for index in range(settings.pbx.nodes)]
    if not (ami := settings.ami or ami):
        advice = (
            "not set, so the PBX is not checked and results are not announced. `voicelatch setup` prints an account."
        )
        return [*findings, Finding(Severity.NOTE, "AMI", advice)]
    try:
        with contextlib.closing(await Session.open(ami, events="call")) as session:
            findings.append(Finding(Severity.WELL, "AMI", f"logged in at {ami.address}"))
            async for finding in _pbx(session, settings.pbx, ami):
                findings.append(finding)
    except AmiError as error:
        findings.append(Finding(Severity.ILL, "AMI", f"{error} `voicelatch setup` prints the account and its rights."))
    return findings


def _this_machine(settings: Settings, data: Path) -> Iterator[Finding]:
    try:
        with Service.open(data) as service:
            service.check_database()
            yield Finding(Severity.WELL, "database", "open, with the right key and schema")
            for problem in service.storage_problems():
                yield Finding(Severity.ILL, "storage", problem)
            service.warm_up()
            yield Finding(Severity.WELL, "models", "loaded")
            for well, text in dict.fromkeys(map(service.published.status, service.vocabularies_in_use)):
                yield Finding(Severity.WELL if well else Severity.NOTE, "published", text)
    except InputError as error:
        yield Finding(Severity.ILL, "data", str(error))
    try:
        PromptBook.load(data).require(settings, load_vocabularies(data))
        yield Finding(Severity.WELL, "prompts", "complete for every access point")
    except InputError as error:
        yield Finding(Severity.ILL, "prompts", str(error))


async def _port(name: str, address: Address) -> Finding:
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            _, writer = await asyncio.open_connection(*reachable(address))
        writer.close()
    except OSError:
        return Finding(Severity.ILL, f"pbx.{name}", f"nothing listens on {address}. Start `voicelatch serve`.")
    return Finding(Severity.WELL, f"pbx.{name}", f"listening on {address}")


async def _pbx(session: Session, pbx: Pbx, ami: Ami) -> AsyncIterator[Finding]:
    stated = (await session.send("CoreSettings", {})).asteriskversion
    version = Version.parse(stated)
    if version and not version.supported:
        yield Finding(Severity.ILL, "Asterisk", f"version {version} is too old. Upgrade to 16 or later.")
        return
    yield Finding(Severity.WELL, "Asterisk", f"version {version or stated}")
    setup = f"`voicelatch setup --asterisk {version or stated}`"

    call = await _agi_call(session)
    relay = call[0] if call else bool(version and version.needs_relay)
    if call is None:
        yield Finding(Severity.ILL, "dialplan", f"Voicelatch's include is not loaded. {setup} prints it.")
    elif version and version.needs_relay and not relay:
        yield Finding(Severity.ILL, "dialplan", f"this version needs the EAGI relay. {setup} prints the steps.")
    elif call[1] != str(reachable(pbx.agi)) and reachable(pbx.agi) == pbx.agi:
        advice = (
            f"it calls {call[1]}, and pbx.agi is {pbx.agi}. Unless a proxy joins the two, {setup} prints the include."
        )
        yield Finding(Severity.NOTE, "dialplan", advice)
    else:
        yield Finding(
            Severity.WELL, "dialplan", f"calls {call[1]} through {'the EAGI relay' if relay else 'AudioSocket'}"
        )

    yield await _modules(session, relay=relay)
    if (await session.send("Getvar", {"Variable": f"IFMODULE({dialplan.ENDPOINT_MODULE}.so)"})).value == "0":
        yield Finding(
            Severity.NOTE,
            "known phones",
            f"without {dialplan.ENDPOINT_MODULE}.so no phone becomes known, and the PIN is always asked for",
        )
    if call:
        yield await _test_call(session, call[1], relay=relay)
    with contextlib.suppress(ValueError):
        if not Gate(pbx.allow).allows(ami.address.host):
            yield Finding(Severity.ILL, "pbx.allow", f'the PBX\'s address is not in it. Add "{ami.address.host}".')


async def _agi_call(session: Session) -> tuple[bool, str] | None:
    """Whether the dialplan uses the relay, and the address that it calls."""
    try:
        await session.listing("ShowDialPlan", {"Context": RING_CONTEXT})
        steps = await session.listing("ShowDialPlan", {"Context": dialplan.CONTEXT})
    except AmiError:
        return None
    for step in steps:
        if found := re.match(r"(?:agi://|(.*relay\.py,))([^,/]+)", step.appdata):
            return bool(found[1]), found[2]
    return None


async def _test_call(session: Session, address: str, *, relay: bool) -> Finding:
    """A call inside the PBX, which rings no telephone and which only the service can answer."""
    originate = {
        "Channel": f"Local/{ECHO}@{RING_CONTEXT}/n",
        "Application": "NoOp",
        "Timeout": str(_TEST_CALL_SECONDS * 1000),
        "Async": "true",
    }
    if (await session.send("Originate", originate, _TEST_CALL_SECONDS + REPLY_SECONDS)).response == "Success":
        return Finding(Severity.WELL, "test call", f"reached the service{' through the relay' if relay else ''}")
    text = f"the PBX did not reach the service at {address}. Check the firewall and pbx.allow."
    if relay:
        text += (
            f" Check too that {dialplan.RELAY.name} is in the PBX's AGI folder with mode 755, "
            f"and has pyst2: `{dialplan.pyst2_step()}`."
        )
    return Finding(Severity.ILL, "test call", text)


async def _modules(session: Session, *, relay: bool) -> Finding:
    # Asking a dialplan function needs fewer rights than AMI's ModuleCheck.
    loaded = {
        name: (await session.send("Getvar", {"Variable": f"IFMODULE({name}.so)"})).value
        for name in dialplan.modules(relay=relay)
    }
    if missing := [f"{name}.so" for name, answer in loaded.items() if answer == "0"]:
        return Finding(
            Severity.ILL, "modules", f"not loaded: {', '.join(missing)}. Add `load =` lines to modules.conf."
        )
    if set(loaded.values()) != {"1"}:
        return Finding(Severity.NOTE, "modules", "cannot be checked until func_module.so is loaded")
    return Finding(Severity.WELL, "modules", "all loaded")
