"""Ringing a user, for the console and the API."""

from starlette.concurrency import run_in_threadpool

from ivr.access.people import Person
from ivr.errors import InputError
from ivr.pbx.ami import AmiError, ring
from ivr.settings import Ami
from ivr.web.backend import Backend

_CODE_MINUTES = 5


def way_to_ring(backend: Backend, person: Person, phone: str | None) -> tuple[Ami, str]:
    if person.trial:
        raise InputError("A trial user can only be reached from the console's handset.")
    if not (phone := phone or person.phone):
        raise InputError(f"{person.name} has no phone number.")
    if backend.node.ami is None:
        raise AmiError("Ringing needs an [ami] section in the settings. `voicelatch setup` prints one.")
    return backend.node.ami, phone


async def ring_to_enrol(
    backend: Backend, number: str, phone: str | None, access_point: str | None, *, top_up: bool, actor: str
) -> None:
    """Returns once the telephone is answered."""
    people, point = backend.service.people, backend.access_point(access_point)
    ami, phone = way_to_ring(backend, await run_in_threadpool(people.get, number), phone)
    vocabulary = backend.service.settings.access_points[point].vocabulary
    code = await run_in_threadpool(
        people.issue_code, number, vocabulary, top_up=top_up, minutes=_CODE_MINUTES, actor=actor
    )
    await ring(ami, phone, "enrol", point, code.digits)


async def ring_to_verify(backend: Backend, ami: Ami, phone: str, access_point: str, call_back: str) -> None:
    try:
        await ring(ami, phone, "verify", access_point, call_back)
    except InputError as error:
        await run_in_threadpool(backend.call_backs.fail, call_back, str(error))
