"""Ringing a user, for the commands, the console and the API."""

import asyncio

from ivr.access.flows.callbacks import CallBacks
from ivr.access.people.users import Person
from ivr.access.records import Records
from ivr.errors import InputError
from ivr.pbx.ami import AmiError, ring
from ivr.settings import Ami

_CODE_MINUTES = 5


def way_to_ring(ami: Ami | None, person: Person, phone: str | None) -> tuple[Ami, str]:
    if person.trial:
        raise InputError("A trial user can only be reached from the console's handset.")
    if not (phone := phone or person.phone):
        raise InputError(f"{person.name} has no phone number.")
    if ami is None:
        raise AmiError("Ringing needs the [ami] settings. `voicelatch setup` prints them.")
    return ami, phone


async def ring_to_enrol(
    records: Records, ami: Ami | None, number: str, phone: str | None, point: str, *, top_up: bool, actor: str
) -> None:
    """Returns once the telephone is answered. Only then does a code that they were given end."""
    ami, phone = way_to_ring(ami, await asyncio.to_thread(records.people.get, number), phone)
    vocabulary = records.settings.access_points[point].vocabulary
    code = await asyncio.to_thread(
        records.people.issue_code, number, vocabulary, top_up=top_up, minutes=_CODE_MINUTES, on_trial=True, actor=actor
    )
    answered = False
    try:
        await ring(ami, phone, "enrol", point, code.digits)
        answered = True
    finally:
        await asyncio.to_thread(records.people.settle_code, code, used=answered)


async def ring_to_verify(call_backs: CallBacks, ami: Ami, phone: str, point: str, call_back: str) -> None:
    try:
        await ring(ami, phone, "verify", point, call_back)
    except InputError as error:
        await asyncio.to_thread(call_backs.fail, call_back, str(error))
