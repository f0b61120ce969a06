"""One user: how their voice is doing, and all that can be done to them."""

import io
from itertools import groupby
from typing import Annotated, Any, Literal, Self, cast

from fastapi import APIRouter, Form, Response
from pydantic import BaseModel, Json
from starlette.concurrency import run_in_threadpool

from ivr.access.desk.consent import set_listening
from ivr.access.invitations.inviting import Invitations
from ivr.access.people.details import Changes, split_groups
from ivr.access.people.pins import PIN_RULE
from ivr.access.people.users import Conflict, Person
from ivr.errors import InputError
from ivr.outcomes import Result
from ivr.scoring.verification import threshold
from ivr.settings import AccessPoint
from ivr.store.queries.log import Entry
from ivr.web import charts
from ivr.web.api.log import CallId
from ivr.web.explanations import RESULTS
from ivr.web.pages.visit import Ticked, Typed, Visit
from ivr.web.remedies import remedies
from ivr.web.rendering import day

router = APIRouter(prefix="/people/{number}")

_CALLS_IN_TREND = 60


class DetailsForm(BaseModel):
    name: str
    external_id: str
    phone: str
    email: str
    language: str
    groups: str
    admin: bool
    expert: bool
    pin_instead: bool

    @classmethod
    def of(cls, person: Person) -> Self:
        texts = {key: getattr(person, key) or "" for key in ("external_id", "phone", "email", "language")}
        return cls.model_validate(vars(person) | texts | {"groups": ", ".join(person.groups)})


@router.get("")
def person(visit: Visit, number: str) -> Response:
    return _page(visit, number)


@router.get("/edit")
def edit(visit: Visit, number: str) -> Response:
    return _form(visit, number)


@router.post("")
def change(
    visit: Visit,
    number: str,
    name: Typed = "",
    external_id: Typed = "",
    phone: Typed = "",
    email: Typed = "",
    language: Typed = "",
    groups: Typed = "",
    admin: Ticked = False,
    expert: Ticked = False,
    pin_instead: Ticked = False,
    shown: Annotated[Json[DetailsForm] | None, Form()] = None,
) -> Response:
    """Only the fields that were edited are saved, so that a page left open undoes nothing that was done since."""
    flags = {"admin": admin, "expert": expert, "pin_instead": pin_instead}
    contact = {"phone": phone, "email": email, "language": language}
    typed = {"name": name, "external_id": external_id, "groups": groups, **contact, **flags}
    present = DetailsForm.of(visit.service.people.get(number))
    before = (shown or present).model_dump()
    edited = {key: value for key, value in typed.items() if value != before[key]}
    was = {key: before[key] for key in edited}
    try:
        visit.service.people.update(number, actor=visit.actor, was=_changes(was), **_changes(edited))
    except InputError as error:
        # Once a conflict has been shown, saving again is meant to replace the other change.
        seen = present if isinstance(error, Conflict) else present.model_copy(update=was)
        return _form(visit, number, error=error, typed=present.model_dump() | edited, shown=seen)
    return visit.done(f"/people/{number}", "Saved.")


@router.post("/code")
def issue_code(
    visit: Visit, number: str, access_point: Typed = "", top_up: Ticked = False, replaces: Typed = ""
) -> Response:
    """`replaces` is the code that the page knew of, so that a reload does not replace the one just handed over."""
    try:
        ends = visit.service.people.code_ends(number)
        if replaces and ends and replaces != ends.isoformat():
            raise Conflict("They have been given a code since that page was loaded. It is still good.")
        point = visit.service.settings.access_points[visit.backend.access_point(access_point)]
        code = visit.service.people.issue_code(number, point.vocabulary, top_up=top_up, actor=visit.actor)
    except InputError as error:
        return _page(visit, number, error=error)
    return _page(visit, number, code=code, dial=Invitations(visit.service).dial())


@router.post("/code/cancel")
def cancel_code(visit: Visit, number: str) -> Response:
    visit.service.people.cancel_code(number, actor=visit.actor)
    return visit.done(f"/people/{number}", "Their code no longer works.")


@router.post("/phones/forget")
def forget_phones(visit: Visit, number: str) -> Response:
    visit.service.people.forget_phones(number, actor=visit.actor)
    return visit.done(f"/people/{number}", "No phone is known for them now. Each becomes known again with their PIN.")


@router.post("/pin")
def set_pin(visit: Visit, number: str, pin: Typed = "") -> Response:
    try:
        visit.service.people.set_pin(number, pin.strip(), actor=visit.actor)
    except InputError as error:
        return _form(visit, number, error=error)
    return visit.done(f"/people/{number}", "The PIN is set.")


@router.post("/pin/remove")
def remove_pin(visit: Visit, number: str) -> Response:
    visit.service.people.set_pin(number, None, actor=visit.actor)
    return visit.done(f"/people/{number}", "The PIN was removed.")


@router.post("/ring")
async def ring(
    visit: Visit, number: str, phone: Typed = "", access_point: Typed = "", top_up: Ticked = False
) -> Response:
    try:
        await visit.backend.ring_to_enrol(number, phone, access_point, top_up=top_up, actor=visit.actor)
    except InputError as error:
        return await run_in_threadpool(_page, visit, number, error=error, ringing=phone)
    return visit.done(f"/people/{number}", "They have answered, and are being asked to enrol.")


@router.post("/unlock")
def unlock(visit: Visit, number: str) -> Response:
    visit.service.people.unlock(number, actor=visit.actor)
    return visit.done(f"/people/{number}", "Unlocked.")


@router.post("/suspend")
def suspend(visit: Visit, number: str) -> Response:
    visit.service.people.update(number, actor=visit.actor, suspended=True)
    return visit.done(f"/people/{number}", "Suspended. They cannot pass or enrol until you resume them.")


@router.post("/resume")
def resume(visit: Visit, number: str) -> Response:
    visit.service.people.update(number, actor=visit.actor, suspended=False)
    return visit.done(f"/people/{number}", "Resumed.")


@router.post("/listening/{word}")
def note_listening(visit: Visit, number: str, word: Literal["agreed", "refused"]) -> Response:
    set_listening(visit.service, number, agreed=word == "agreed", actor=visit.actor)
    return visit.done(f"/people/{number}", "Noted.")


@router.get("/withdraw")
def confirm_withdrawal(visit: Visit, number: str) -> Response:
    visit.require_administrator()
    return visit.page("withdraw.html", person=visit.service.people.get(number))


@router.post("/withdraw")
def withdraw(visit: Visit, number: str) -> Response:
    visit.service.people.withdraw(number, actor=visit.actor)
    return visit.done(f"/people/{number}", "They have declined, and no recording of them is kept.")


@router.post("/export")
def export(visit: Visit, number: str) -> Response:
    person, archive = visit.service.people.get(number), io.BytesIO()
    visit.service.recordings.write_export(person, archive, actor=visit.actor)
    headers = {"Content-Disposition": f'attachment; filename="voicelatch-{person.number}.zip"'}
    return Response(archive.getvalue(), headers=headers, media_type="application/zip")


@router.get("/erase")
def confirm_erasure(visit: Visit, number: str) -> Response:
    visit.require_administrator()
    return visit.page("erase.html", person=visit.service.people.get(number))


@router.post("/erase")
def erase(visit: Visit, number: str) -> Response:
    visit.service.people.erase(number, actor=visit.actor)
    return visit.done("/people", "Erased. Their calls stay in the log, with no name.")


@router.get("/references/{reference}.wav")
def listen(visit: Visit, number: str, reference: CallId) -> Response:
    visit.require_administrator()
    sound = visit.service.recordings.listen(visit.service.people.get(number).id, reference, actor=visit.actor)
    return Response(sound, media_type="audio/wav")


def _changes(fields: dict[str, Any]) -> Changes:
    return cast(Changes, {key: split_groups(value) if key == "groups" else value for key, value in fields.items()})


def _form(visit: Visit, number: str, **values: Any) -> Response:
    visit.require_administrator()
    person = visit.service.people.get(number)
    shown = DetailsForm.of(person)
    usual: dict[str, Any] = {"person": person, "typed": shown.model_dump(), "shown": shown, "pin_rule": PIN_RULE}
    return visit.page("edit_person.html", **usual | values)


def _page(visit: Visit, number: str, **values: Any) -> Response:
    service = visit.service
    person = service.people.get(number)
    calls = service.log.search(user_id=person.id, limit=_CALLS_IN_TREND)
    # A hang-up says nothing of whether they can get in.
    last = next((call for call in calls if call.seconds is not None and call.result is not Result.HANGUP), None)
    refused = last if last and last.result not in (Result.ACCEPTED, Result.ENROLLED) else None
    references = groupby(service.recordings.references(person.id), lambda each: (each.call, each.vocabulary))
    usual: dict[str, Any] = {
        "person": person,
        "sharing": service.people.sharing_phone(person),
        "code_ends": service.people.code_ends(person.number),
        "ringing": None,
        "calls": calls,
        "phones": service.people.known_phones(person),
        "refused": refused,
        "remedies": remedies(refused, person, service.settings.access_points.get(refused.access_point))
        if refused
        else [],
        "trend": _trend(visit, calls),
        "recordings": [list(takes) for _, takes in references],
        "actions": service.audit.search(user_id=person.id, limit=8),
        "points": list(service.settings.access_points),
        "site_listens": any(point.listen for point in service.settings.access_points.values()),
        "can_ring": visit.backend.node.ami is not None,
        "code": None,
    }
    return visit.page("person.html", **usual | values)


def _trend(visit: Visit, calls: list[Entry]) -> charts.Chart | None:
    """Of first answers. A call stops as soon as its score is high enough, so that score would hide a drift."""
    settings, points, level = visit.service.settings, [], 0.0
    for call in reversed(calls):
        first = next((answer for answer in call.answers if not answer.flaw), None)
        if first and first.score is not None and call.result in (Result.ACCEPTED, Result.REJECTED):
            label = day(call.started_at, settings.timezone)
            points.append((label, first.score, RESULTS[call.result], f"/log/{call.id}"))
            point = settings.access_points.get(call.access_point, AccessPoint())
            level = threshold(point.false_acceptance, len(first.words.split()))
    return charts.dots(points, level) if points else None
