"""The templates, and how they write times and numbers. Everything that they are given is escaped."""

from datetime import datetime, tzinfo
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse

from ivr import clock
from ivr.access.passwords import PASSWORD_LENGTHS
from ivr.store.queries.log import is_in_progress
from ivr.text import counted
from ivr.web import explanations, labels


def render(connection: HTTPConnection, template: str, status: int = 200, **values: object) -> HTMLResponse:
    usual = {
        "operator": getattr(connection.state, "operator", None),
        "section": connection.scope["path"].split("/")[1],
        "zone": connection.app.state.backend.service.settings.timezone,
        "problem": None,
        "done": None,
    }
    return HTMLResponse(_templates.get_template(template).render(usual | values), status)


def compile_templates() -> None:
    for name in _templates.list_templates():
        _templates.get_template(name)


def day(moment: datetime, zone: tzinfo | None) -> str:
    local = moment.astimezone(zone)
    return f"{local.day} {local:%b}"


@pass_context
def _when(context: Context, moment: datetime, time: str = "%H:%M") -> Markup:
    zone = context["zone"]
    local, today = moment.astimezone(zone), clock.now().astimezone(zone).date()
    dated = f"{local:%a} {day(moment, zone)}" if local.year == today.year else f"{day(moment, zone)} {local:%Y}"
    date = "today" if local.date() == today else dated
    text = f"{date} {local:{time}}" if time else date
    return Markup('<time datetime="{0}" title="{0}">{1}</time>').format(local.isoformat(timespec="seconds"), text)


@pass_context
def _date(context: Context, moment: datetime) -> str:
    return moment.astimezone(context["zone"]).date().isoformat()


def _zone_name(zone: tzinfo | None) -> str:
    return str(zone or clock.now().astimezone().tzname())


def _percent(fraction: float) -> str:
    """Small rates keep two figures, so that none is rounded to nothing."""
    return f"{100 * fraction:.{2 if fraction < 0.1 else 3}g}%"


_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "when": _when,
    "date": _date,
    "zone_name": _zone_name,
    "percent": _percent,
    "counted": counted,
    "thousands": "{:,}".format,
    "at": "{:.2%}".format,
    "labels": lambda table: {key: label for key, (label, _) in table.items()},
}
_templates.tests["in_progress"] = is_in_progress
_templates.globals |= {"words": explanations, "labels": labels, "SHORTEST_PASSWORD": PASSWORD_LENGTHS[0]}
