"""The order of the checks, from the settings file to a call through the PBX."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from ivr.access.service import Service
from ivr.dialog.prompts import PromptBook
from ivr.errors import InputError
from ivr.node.doctor import machine, pbx
from ivr.node.doctor.findings import Finding, ill, keep, note, well
from ivr.pbx.ami import AmiError, Session
from ivr.settings import Ami, load_settings


async def examine(data: Path, ami: Ami | None = None) -> list[Finding]:
    """`ami` is used where the settings have none."""
    try:
        load_settings(data)
    except InputError as error:
        return [ill("settings", str(error))]
    try:
        service = await asyncio.to_thread(Service.open, data)
    except InputError as error:
        return [ill("data", str(error))]
    try:
        return await examine_site(service, service.settings.ami or ami)
    finally:
        await asyncio.to_thread(service.close)


async def examine_site(service: Service, ami: Ami | None, prompts: PromptBook | None = None) -> list[Finding]:
    """A node gives the `prompts` that it has, since reading them all again would slow its calls."""
    findings = []
    try:
        async for finding in _findings(service, ami, prompts):
            findings.append(finding)
        await asyncio.to_thread(keep, service.database, findings)
    except InputError as error:
        findings.append(ill("data", str(error)))
    return findings


async def _findings(service: Service, ami: Ami | None, prompts: PromptBook | None) -> AsyncIterator[Finding]:
    for finding in await asyncio.to_thread(list, machine.check(service, prompts)):
        yield finding
    if not ami:
        yield note(
            "AMI",
            "not set, so the PBX is not checked, no test call is made and results are not announced. "
            "`voicelatch setup` prints an account.",
        )
        return
    try:
        with contextlib.closing(await Session.open(ami, events="call")) as session:
            yield well("AMI", f"logged in at {ami.address}")
            async for finding in pbx.check(session, service, ami):
                yield finding
    except AmiError as error:
        yield ill("AMI", f"{error} `voicelatch setup` prints the account and its rights.")
