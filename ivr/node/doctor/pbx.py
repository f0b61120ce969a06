"""What the PBX says of itself over AMI."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator

from ivr.access.service import Service
from ivr.errors import InputError
from ivr.node.doctor import wiring
from ivr.node.doctor.calling import TestCalls
from ivr.node.doctor.findings import Finding, ill, note, well
from ivr.node.doctor.loaded import Loaded
from ivr.pbx import dialplan, routes
from ivr.pbx.ami import RING_CONTEXT, AmiError, Session
from ivr.pbx.gate import Gate, reachable
from ivr.pbx.setup import DEVICES_MODULE, ECHO_MODULE, needed_modules
from ivr.pbx.versions import Version
from ivr.settings import Ami, Pbx

_RIGHTS = {"Originate": "originate", "UserEvent": "user", "ShowDialPlan": "reporting"}
_MOST_ENDPOINTS = 2000
_SOME_PEOPLE = 200


async def check(session: Session, service: Service, ami: Ami) -> AsyncIterator[Finding]:
    settings = service.settings
    allowed = await session.send("ListCommands", {})
    desk = any(point.desk for point in settings.access_points.values())
    rights = _RIGHTS | ({"PlayDTMF": "call"} if desk else {})
    if lacking := [right for action, right in rights.items() if action not in allowed]:
        raise AmiError(f"The account lacks {', '.join(lacking)} in its `write` line of manager.conf.")
    stated = (await session.send("CoreSettings", {})).asteriskversion
    version = Version.parse(stated)
    if version and not version.supported:
        yield ill("Asterisk", f"version {version} is too old. Upgrade to 16 or later.")
        return
    yield well("Asterisk", f"version {version or stated}")
    with contextlib.suppress(ValueError):
        if not Gate(settings.pbx.allow).allows(ami.address.host):
            yield ill("pbx.allow", f'the PBX\'s address is not in it. Add "{ami.address.host}".')

    loaded = await Loaded.read(session)
    call = _agi_call(loaded)
    relay = call[0] if call else bool(version and version.needs_relay)
    yield _include(call, version, settings.pbx)
    if call and desk and dialplan.DESK_CONTEXT not in loaded.contexts:
        yield ill("dialplan", "it is too old for a help desk. `voicelatch setup` prints the new one.")
    yield await _modules(session, needed_modules(relay=relay, desk=desk))
    if await _is_loaded(session, dialplan.ENDPOINT_MODULE) is False:
        missing = f"{dialplan.ENDPOINT_MODULE}.so"
        yield note("known phones", f"without {missing} no phone becomes known, and the PIN is always asked for")
    phones = [each.phone for each in await asyncio.to_thread(service.people.search, limit=_SOME_PEOPLE) if each.phone]
    for finding in wiring.check_dial(loaded, ami.dial, phones):
        yield finding
    if not call:
        return
    try:
        found = routes.routes(settings)
    except InputError:
        return  # said with the settings
    for finding in wiring.check(loaded, settings, await _phone_contexts(session)):
        yield finding
    echoes = await _is_loaded(session, ECHO_MODULE) is not False
    for finding in await TestCalls(session, service, loaded, call[1], relay=relay, echoes=echoes).place(found):
        yield finding


def _agi_call(loaded: Loaded) -> tuple[bool, str] | None:
    """Whether the dialplan uses the relay, and the address that it calls."""
    for place, step in loaded.steps() if RING_CONTEXT in loaded.contexts else ():
        if place.context == dialplan.CONTEXT and (found := re.search(r"(?:agi://|(relay\.py,))([^,/]+)", step)):
            return bool(found[1]), found[2]
    return None


def _include(call: tuple[bool, str] | None, version: Version | None, pbx: Pbx) -> Finding:
    setup = f"`voicelatch setup{f' --asterisk {version}' if version else ''}`"
    if call is None:
        return ill("dialplan", f"Voicelatch's include is not loaded. {setup} prints it.")
    relay, address = call
    if version and version.needs_relay and not relay:
        return ill("dialplan", f"this version needs the EAGI relay. {setup} prints the steps.")
    if address != str(pbx.agi) and reachable(pbx.agi) == pbx.agi:
        advice = f"Unless a proxy joins the two, {setup} prints the include."
        return note("dialplan", f"it calls {address}, and pbx.agi is {pbx.agi}. {advice}")
    return well("dialplan", f"calls {address} through {'the EAGI relay' if relay else 'AudioSocket'}")


async def _value(session: Session, expression: str) -> str:
    return str((await session.send("Getvar", {"Variable": expression})).value)


async def _is_loaded(session: Session, module: str) -> bool | None:
    """Asking a dialplan function needs fewer rights than AMI's ModuleCheck. None without func_module."""
    return {"0": False, "1": True}.get(await _value(session, f"IFMODULE({module}.so)"))


async def _modules(session: Session, names: tuple[str, ...]) -> Finding:
    loaded = {name: await _is_loaded(session, name) for name in names}
    if missing := [f"{name}.so" for name, answer in loaded.items() if answer is False]:
        return ill("modules", f"not loaded: {', '.join(missing)}. Add `load =` lines to modules.conf.")
    if None in loaded.values():
        return note("modules", "cannot be checked until func_module.so is loaded")
    return well("modules", "all loaded")


async def _phone_contexts(session: Session) -> set[str]:
    """Empty if they cannot all be known. Listing the endpoints themselves would need the right `system`."""
    if not (await _is_loaded(session, DEVICES_MODULE)) or await _is_loaded(session, "chan_sip"):
        return set()
    devices = [row.device for row in await session.listing("DeviceStateList", {})]
    names = [found[1] for device in devices if (found := re.fullmatch(r"PJSIP/([\w.+@-]+)", device))]
    if len(names) > _MOST_ENDPOINTS:
        return set()
    return {await _value(session, f"PJSIP_ENDPOINT({name},context)") for name in names} - {""}
