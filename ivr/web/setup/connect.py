"""Connecting a PBX, and checking the connection."""

import asyncio
import logging
from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Form, Response
from pydantic import BaseModel

from ivr import clock
from ivr.errors import InputError
from ivr.node.doctor.examination import examine_site
from ivr.node.doctor.findings import last_examination
from ivr.node.node import Node
from ivr.node.reloading import NeedsRestart
from ivr.node.roll_call import reload_all
from ivr.pbx import dialplan, routes, setup
from ivr.pbx.connection import Connection
from ivr.settings import SETTINGS_FILE, load_settings
from ivr.store.live.settings_file import set_tables
from ivr.store.queries.facts import take_turn
from ivr.text import counted
from ivr.web.pages.visit import Visit, go_to
from ivr.web.rendering import day

log = logging.getLogger(__name__)

router = APIRouter(prefix="/pbx")

_NAMES = {"asterisk": "The version", "pbx": "The PBX's address", "here": "This machine's address"}
_CHECK_EVERY = timedelta(hours=6)
_RECHECK_FAULTS = timedelta(minutes=10)
_MOST_SHOWN = 3
_changing = asyncio.Lock()


class Choices(BaseModel):
    kind: str = ""
    asterisk: str = ""
    pbx: str = ""
    here: str = ""
    context: str = ""


def health(node: Node) -> list[tuple[str, str]]:
    """The last check, for the overview: each line's tone and text."""
    if not (last := last_examination(node.service.database)):
        return [("plain", "The PBX has not been checked yet.")]
    when = f"{day(last.at, zone := node.service.settings.timezone)}, {last.at.astimezone(zone):%H:%M}"
    lines = [("bad", f"{fault.subject}: {fault.text}".replace("`", "")) for fault in last.faults]
    if more := lines[_MOST_SHOWN:]:
        return [*lines[:_MOST_SHOWN], ("bad", f"{counted(len(more), 'more fault')}.")]
    return lines or [("good", f"Test calls went through on {when}.") if last.called else ("plain", "No test call yet.")]


@router.get("")
def connect(visit: Visit) -> Response:
    return _page(visit) if visit.operator.administers else go_to("/pbx/check")


def _page(visit: Visit, typed: Choices | None = None, error: InputError | None = None) -> Response:
    settings, connection, steps = visit.service.settings, None, []
    try:
        if settings.ami:
            connection = Connection.plan(settings, visit.service.data)
            steps = setup.steps(connection)
    except InputError as mistake:
        error = error or mistake
    shown = Choices(
        kind="freepbx" if settings.pbx.freepbx else "asterisk",
        asterisk=settings.pbx.asterisk or "",
        pbx=str(connection.pbx) if connection else "",
        here=str(connection.here) if connection else "",
        context=settings.pbx.context,
    )
    return visit.page(
        "setup/connect.html",
        error,
        typed=typed or shown,
        steps=steps,
        routes=routes.routes(settings) if steps else [],
        private=visit.backend.node.has_private_pbx,
    )


@router.post("")
async def save(visit: Visit, typed: Annotated[Choices, Form()]) -> Response:
    """Only these tables of the file change, and it is put back if the service cannot run on them."""
    node = visit.backend.node
    try:
        async with _changing:
            if node.has_private_pbx:
                raise InputError("This service runs with its private Asterisk. Start `voicelatch serve` instead.")
            done = await _apply(node, await asyncio.to_thread(_plan, node, typed), visit.actor)
    except InputError as error:
        return await asyncio.to_thread(_page, visit, typed, error)
    return visit.done("/pbx", done)


def _plan(node: Node, typed: Choices) -> Connection:
    if not (typed.asterisk.strip() and typed.pbx.strip()):
        raise InputError("Give the PBX's version and address.")
    given = typed.model_dump(exclude={"kind"})
    data, freepbx = node.service.data, typed.kind == "freepbx"
    return Connection.plan(load_settings(data), data, freepbx=freepbx, names=_NAMES, **given)


async def _apply(node: Node, connection: Connection, actor: str) -> str:
    done = "Saved. Now follow the steps below on the PBX."
    others = connection.settings.pbx.nodes > 1
    undo = await asyncio.to_thread(set_tables, node.service.data, connection.tables)
    try:
        await node.reload()
    except NeedsRestart as restart:
        done, others = f"Saved in {SETTINGS_FILE}. {restart}", False
    except BaseException:
        await asyncio.to_thread(undo)
        raise
    detail = f"Asterisk {connection.version} at {connection.pbx}, to {connection.agi}"
    await asyncio.to_thread(node.service.audit.note, actor, "connect PBX", None, detail)
    if others:
        await asyncio.to_thread(reload_all, node.service, actor=actor)
    return done


@router.get("/voicelatch.conf")
def dialplan_file(visit: Visit) -> Response:
    visit.require_administrator()
    return _download(routes.FILE, setup.dialplan_file(Connection.plan(visit.service.settings, visit.service.data)))


@router.get("/voicelatch-relay.py")
def relay() -> Response:
    return _download(dialplan.RELAY.name, dialplan.RELAY.read_text())


def _download(name: str, text: str) -> Response:
    return Response(text, media_type="text/plain", headers={"Content-Disposition": f'attachment; filename="{name}"'})


@router.get("/check")
def findings(visit: Visit) -> Response:
    return visit.page("setup/check.html", examination=last_examination(visit.service.database))


@router.post("/check")
async def check(visit: Visit) -> Response:
    await _examine(visit.backend.node)
    return go_to("/pbx/check")


async def keep_checking(node: Node) -> None:
    """So that the overview's findings are never old. One node of a site takes each turn."""
    while True:
        await asyncio.sleep(_RECHECK_FAULTS.total_seconds())
        try:
            await _check_if_due(node)
        except Exception as error:
            log.error("Checking the PBX failed: %s", error, exc_info=not isinstance(error, InputError))


async def _check_if_due(node: Node) -> None:
    database = node.service.database
    last = await asyncio.to_thread(last_examination, database)
    due = not last or abs(clock.now() - last.at) > (_RECHECK_FAULTS if last.faults else _CHECK_EVERY)
    if node.ami and due and await asyncio.to_thread(take_turn, database, "doctor", _RECHECK_FAULTS):
        await _examine(node)


async def _examine(node: Node) -> None:
    # On a loop of its own: reading a large dialplan on the node's would hold up the audio of calls.
    await asyncio.to_thread(lambda: asyncio.run(examine_site(node.service, node.ami, node.prompts)))
