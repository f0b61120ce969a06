"""Trying it out: the page with the handset, and the calls that it makes."""

import contextlib
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response, WebSocket, WebSocketDisconnect

from ivr.access.operators.credentials import Operator
from ivr.access.steps import Conversation
from ivr.audio.files import MAX_RATE, MIN_RATE
from ivr.errors import InputError
from ivr.node.node import LiveCall
from ivr.outcomes import Kind, Origin, Result
from ivr.store.queries.users import Concern
from ivr.vocabulary import vocabulary_for
from ivr.web.backend import Backend, TheBackend, TheOperator
from ivr.web.explanations import REASONS, RESULTS
from ivr.web.handset import BrowserLine, Captioned, Display
from ivr.web.pages.visit import Typed, Visit, go_to
from ivr.web.problems import explain

router = APIRouter(prefix="/try")
socket = APIRouter(prefix="/try")

_MOST_LISTED = 50
_LIFTED = {"identify": "passed_number", "keypad": True, "door": None, "groups": None, "hours": None, "pilot": False}


@router.get("")
def handset(visit: Visit, user: str = "") -> Response:
    return _page(visit, user)


@router.post("")
def add_trial_user(visit: Visit, name: Typed = "") -> Response:
    try:
        person = visit.service.people.add(name, trial=True, actor=visit.actor)
    except InputError as error:
        return _page(visit, "", error)
    return go_to(f"/try?user={person.number}")


def _page(visit: Visit, chosen: str, error: InputError | None = None) -> Response:
    visit.require_administrator()
    people = visit.service.people.search("", Concern.TRIAL, limit=_MOST_LISTED)
    names = {person.number: person.name for person in people}
    return visit.page("try.html", error, people=names, chosen=chosen, points=list(visit.service.settings.access_points))


@socket.websocket("/line")
async def line(
    websocket: WebSocket,
    backend: TheBackend,
    operator: TheOperator,
    kind: Literal["enrolment", "verification"],
    user: str,
    rate: Annotated[int, Query(ge=MIN_RATE, le=MAX_RATE)],
    access_point: str = "",
) -> None:
    await websocket.accept()
    node, browser = backend.node, BrowserLine(websocket, rate)
    try:
        call, conversation = await node.work(_dial, backend, operator, Kind(kind), user, access_point)
        async with browser.connected():
            outcome = await node.converse(call, Captioned(conversation, browser.show), browser)
        result, tone = RESULTS[outcome.result]
        ending: Display = {
            "words": result,
            "tone": tone,
            "text": REASONS[outcome.reason][1],
            "link": await node.work(_page_of_call, backend, user),
            "label": "See the call" if outcome.result in (Result.ACCEPTED, Result.ENROLLED) else "See what to do",
        }
    except InputError as error:
        ending = {"tone": "bad", "text": explain(error)[1]}
    with contextlib.suppress(WebSocketDisconnect, RuntimeError):  # either, if the browser has hung up
        await websocket.send_json(ending)
        await websocket.close()


def _page_of_call(backend: Backend, number: str) -> str:
    latest = backend.service.log.search(user_id=backend.service.people.get(number).id, limit=1)
    return f"/log/{latest[0].id}" if latest else "/log?purpose=trial"


def _dial(
    backend: Backend, operator: Operator, kind: Kind, number: str, access_point: str
) -> tuple[LiveCall, Conversation]:
    service, name = backend.service, backend.access_point(access_point)
    point = service.settings.access_points[name].model_copy(update=_LIFTED)
    person, origin = service.people.get(number), Origin(channel=operator.actor, via="browser")
    if not person.trial:
        raise InputError("The handset is for trial users only.")
    if kind is Kind.ENROLMENT:
        code = service.people.issue_code(number, actor=operator.actor)
        return LiveCall(kind, name, origin), service.enrolment(name, origin, code.digits, point)
    enrolled = [each.vocabulary for each in person.enrolments]
    if (
        vocabulary_for(service.vocabularies, service.vocabularies[point.vocabulary], person.language, enrolled).name
        not in enrolled
    ):
        raise InputError(f"Enrol {person.name} first.")
    return LiveCall(kind, name, origin), service.verification(name, origin, number, point)
