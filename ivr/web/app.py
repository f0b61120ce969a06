"""The table of routes."""

from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles

from ivr.errors import InputError
from ivr.web.api import log as log_api
from ivr.web.api import users, verifying
from ivr.web.api.models import AlertMessage, Problem, ResultMessage
from ivr.web.backend import Backend, TheBackend
from ivr.web.desk import api as desk_api
from ivr.web.desk import page as desk
from ivr.web.desk.models import DeskMessage
from ivr.web.guard import Guard
from ivr.web.pages import (
    account,
    administration,
    alerts,
    importing,
    invitations,
    log,
    overview,
    people,
    person,
    security,
    sign_in,
    trial,
)
from ivr.web.pages.visit import require_csrf
from ivr.web.problems import API, failure
from ivr.web.setup import access_points, connect

_monitoring = APIRouter(include_in_schema=False)


@_monitoring.api_route("/healthz", methods=["GET", "HEAD"])
def health(backend: TheBackend) -> dict[str, str]:
    if backend.node.draining:
        raise HTTPException(503, "This node is stopping.")
    backend.service.check_database()
    return {"status": "ok"}


@_monitoring.get("/metrics")
def metrics(backend: TheBackend) -> Response:
    return Response(generate_latest(backend.metrics.registry), media_type=CONTENT_TYPE_LATEST)


def _result(message: ResultMessage) -> None:
    """Sent to each of `web.webhooks` when a call ends, signed as Standard Webhooks specifies. Answer with a 2xx."""


def _alert(message: AlertMessage) -> None:
    """Sent in the same way to each webhook that has `alerts = true`."""


def _desk(message: DeskMessage) -> None:
    """Sent to each webhook that has `desk = true` when a call at the help desk changes. It is not sent again."""


def create_app(backend: Backend) -> FastAPI:
    app = FastAPI(
        title="Voicelatch",
        summary="Voice verification for Asterisk",
        version=version("voicelatch"),
        openapi_url=f"{API}/openapi.json",
        docs_url=None,  # Those pages load their scripts from the internet.
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys((InputError, HTTPException, RequestValidationError), failure),
    )
    app.state.backend = backend
    app.add_middleware(
        Guard, accounts=lambda: backend.accounts, tokens=lambda: backend.tokens, follow=lambda: backend.service.follow()
    )
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.include_router(_monitoring)
    app.include_router(sign_in.public, include_in_schema=False)
    app.include_router(trial.socket)
    about_people = (people, importing, person, invitations)
    setting_up = (access_points, connect, security)
    for page in (overview, *about_people, log, alerts, desk, *setting_up, trial, administration, account, sign_in):
        app.include_router(page.router, include_in_schema=False, dependencies=[Depends(require_csrf)])

    token = Depends(HTTPBearer(scheme_name="token", auto_error=False))  # Only describes what the guard enforces.
    refused = {"model": Problem, "description": "Refused, for the reason given."}
    for part in (users, verifying, desk_api, log_api):
        app.include_router(part.router, prefix=API, dependencies=[token], responses={"4XX": refused, 503: refused})
    app.webhooks.post("result", name="result")(_result)
    app.webhooks.post("alert", name="alert")(_alert)
    app.webhooks.post("desk", name="desk")(_desk)
    return app
