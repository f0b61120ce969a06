"""Bringing people in from a list or from the directory: a preview first, and a way back."""

import binascii
from base64 import b64decode, b64encode
from typing import Annotated, Any

from fastapi import APIRouter, Form, Response, UploadFile

from ivr.access.staff.headings import Field
from ivr.access.staff.imports import Imports
from ivr.access.staff.lists import read_list
from ivr.access.staff.sync import Sync
from ivr.errors import InputError
from ivr.text import printable
from ivr.web.api.log import CallId
from ivr.web.guard import MOST_UPLOAD_BYTES
from ivr.web.pages.visit import Blank, Several, Ticked, Typed, Visit

router = APIRouter(prefix="/people")

_A_FIELD = 500_000
"""The form's parser takes none over 1 MB."""


@router.get("/import")
def import_form(visit: Visit) -> Response:
    return _start(visit)


@router.post("/import")
def import_list(
    visit: Visit,
    content: Several,
    column: Annotated[list[Annotated[Field | None, Blank]], Form(default_factory=list)],
    file: UploadFile | None = None,
    name: Typed = "",
    complete: Ticked = False,
    seen: Typed = "",
) -> Response:
    """The list goes to and fro in the preview's form, so nothing of it is stored until it is imported."""
    name = printable((file.filename or "") if file else name) or "The file"
    imports, error = Imports(visit.service.store), None
    try:
        data = file.file.read() if file else b64decode("".join(content).encode(errors="replace"))
        if len(data) > MOST_UPLOAD_BYTES:
            raise InputError(
                f"{name} is larger than {MOST_UPLOAD_BYTES // 2**20} MB. `voicelatch user import` takes more."
            )
        staff = read_list(data, name, {str(place): field for place, field in enumerate(column, 1)})
    except binascii.Error:
        return _start(visit, error=InputError("The list did not arrive whole. Choose the file again."))
    except InputError as unreadable:
        return _start(visit, error=unreadable)
    if seen:
        try:
            plan = imports.apply(staff, name, complete=complete, seen=seen, actor=visit.actor).plan
            return visit.done("/people/import", plan.summary(done=True))
        except InputError as refused:
            error = refused
    encoded = b64encode(data).decode()
    return visit.page(
        "import_preview.html",
        error,
        name=name,
        staff=staff,
        complete=complete,
        plan=imports.preview(staff, complete=complete),
        content=[encoded[start : start + _A_FIELD] for start in range(0, len(encoded), _A_FIELD)],
    )


@router.post("/import/{which}/undo")
def undo(visit: Visit, which: CallId) -> Response:
    try:
        return visit.done("/people/import", Imports(visit.service.store).undo(which, actor=visit.actor))
    except InputError as error:
        return _start(visit, error=error)


@router.get("/directory")
def directory(visit: Visit) -> Response:
    visit.require_administrator()
    return _directory(visit)


@router.post("/directory")
def sync(visit: Visit, seen: Typed = "") -> Response:
    try:
        plan = Sync(visit.service.store).run(seen=seen or None, actor=visit.actor)
    except InputError as error:
        return _directory(visit, error)
    return visit.done("/people/import", plan.summary(done=True))


def _directory(visit: Visit, error: InputError | None = None) -> Response:
    try:
        return visit.page("directory.html", error, plan=Sync(visit.service.store).preview())
    except InputError as away:
        return _start(visit, error=away)


def _start(visit: Visit, **values: Any) -> Response:
    visit.require_administrator()
    store = visit.service.store
    return visit.page(
        "import.html",
        imports=Imports(store).recent(),
        directory=store.settings.directory,
        sync=Sync(store).state(),
        most_bytes=MOST_UPLOAD_BYTES,
        **values,
    )
