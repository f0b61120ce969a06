"""The form for an access point, derived from its settings model: a new key gets a field without a change here."""

import re
import types
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from ivr.access.points import as_written, flat, written
from ivr.settings import WHEN_IN_DOUBT, AccessPoint

_WORDING = {
    "identify": ("Callers say who they are by", "The voice is always checked. This only says whose."),
    "vocabulary": ("Vocabulary", "What callers repeat. Users enrol once for each vocabulary."),
    "language": ("Language of the prompts", ""),
    "keypad": ("The phone has a keypad", ""),
    "false_acceptance": ("Security level", "The share of impostors' calls that may succeed, from 0.001% to 5%."),
    "pin": ("Ask for the PIN", ""),
    "pin_instead": ("Offer the PIN alone to users who are allowed it", ""),
    "groups": ("Only these groups", "Separated by commas. Empty lets everybody pass."),
    "hours": ("Only in these hours", "Such as Mon-Fri 07:00-19:00; Sat 09:00-13:00. Empty is always."),
    "pilot": ("Pilot: log the results, and let nobody in", ""),
    "rule": ("Decision rule", ""),
    "hits": ("Matching answers needed", "Only for counted answers."),
    "out_of": ("Out of at most", "Only for counted answers."),
    "keep_log_days": ("Days to keep its calls in the log", "Empty is as long as the site's other calls."),
    "desk": ("Agents may verify callers during a conversation", ""),
    "listen": ("Advise agents while they talk", ""),
    "dialplan.desk": ("Extension of the help desk", "It goes straight to the agents, who verify on demand."),
    "dialplan.agents": ("The agents' queue", "Such as ext-queues,400,1. Without it, there is no extension."),
    "door.dtmf": ("Keys that open the door", "Sent as tones after an acceptance. Empty sends none."),
    "door.tone_ms": ("Tone in milliseconds", ""),
    "door.gap_ms": ("Gap in milliseconds", ""),
    "dialplan.verify": ("Extension to verify", "An empty extension takes the next free number."),
    "dialplan.enrol": ("Extension to enrol", ""),
    "dialplan.admin": ("Extension to enrol others", ""),
    "dialplan.accepted": ("If accepted, go to", "A number, or a place such as ext-queues,400,1. Empty hangs up."),
    "dialplan.refused": ("If refused, go to", "Send these callers to a person."),
    "dialplan.failed": ("If Voicelatch fails, go to", "Empty is the same as refused."),
}
_OPTIONS = {
    "identify": {
        "keypad": "Keying their user number",
        "id_word": "Saying their ID word",
        "caller_id": "Their caller ID",
        "passed_number": "A user number from the dialplan",
        "passed_external_id": "An external ID from the dialplan",
    },
    "pin": {WHEN_IN_DOUBT: "When in doubt", "true": "Always", "false": "Never"},
    "rule": {"calibrated": "As soon as the level is met", "hits": "Counted answers as well"},
}
_GROUPS = {
    "The call": ("identify", "vocabulary", "language", "keypad"),
    "Who may pass": ("false_acceptance", "pin", "groups", "hours", "pin_instead", "pilot"),
    "In the PBX": tuple(f"dialplan.{key}" for key in ("verify", "enrol", "admin", "accepted", "refused", "failed")),
    "Door": ("door.dtmf", "door.tone_ms", "door.gap_ms"),
    "Help desk": ("desk", "listen", "dialplan.desk", "dialplan.agents"),
}
_REST = "More"


@dataclass(frozen=True)
class Input:
    key: str
    label: str
    hint: str
    kind: Literal["check", "choice", "list", "number", "text"]
    default: str
    options: Mapping[str, str] = field(default_factory=dict)


def inputs(offered: Mapping[str, Mapping[str, str]]) -> dict[str, list[Input]]:
    """By heading. `offered` has the choices that depend on the site, by key."""
    found, groups = list(_inputs(AccessPoint, "", offered)), {}
    for heading, keys in _GROUPS.items():
        groups[heading] = [each for key in keys for each in found if each.key == key]
    placed = {each.key for group in groups.values() for each in group}
    return groups | {_REST: [each for each in found if each.key not in placed]}


def typed_for(point: AccessPoint) -> dict[str, str]:
    """What its form holds."""
    values = {key: _text(key, value) for key, value in flat(as_written(point)).items()}
    return {each.key: values.get(each.key, each.default) for each in _inputs(AccessPoint, "", {})}


def table_from(typed: Mapping[str, str]) -> dict[str, Any]:
    """As a settings file would have it. A box that is not ticked is not sent."""
    table: dict[str, Any] = {}
    for each in _inputs(AccessPoint, "", {}):
        text = typed.get(each.key, "").strip()
        if text == each.default or not (text or each.kind == "check"):
            continue
        *outer, key = each.key.split(".")
        within = table
        for name in outer:
            within = within.setdefault(name, {})
        if each.kind == "list":
            within[key] = [part for part in re.split(rf"\s*[;{_separator(each.key)}]\s*", text) if part]
        else:
            within[key] = bool(text) if each.kind == "check" else text
    return table


def summary(point: AccessPoint) -> list[str]:
    """Its main rules, in a few words each."""
    typed = typed_for(point)
    pin = _OPTIONS["pin"][typed["pin"] if point.keypad else "false"].lower()
    return [
        _OPTIONS["identify"].get(point.identify, point.identify),
        f"level {typed['false_acceptance']}",
        f"PIN {pin}",
        *([f"only {typed['groups']}"] if point.groups else []),
        *([typed["hours"]] if point.hours else []),
        *(["opens a door"] if point.door else []),
    ]


def in_plain_words(message: str) -> str:
    """Mistakes name keys, and the form shows labels."""
    labels = {each.key: each.label for each in _inputs(AccessPoint, "", {})}
    return re.sub(r"(?m)^([\w.]+):", lambda found: f"{labels.get(found[1], found[1])}:", message)


def _inputs(model: type[BaseModel], prefix: str, offered: Mapping[str, Mapping[str, str]]) -> Iterator[Input]:
    for name, info in model.model_fields.items():
        key, kinds = prefix + name, list(_kinds(info.annotation))
        if isinstance(kinds[0], type) and issubclass(kinds[0], BaseModel):
            yield from _inputs(kinds[0], f"{key}.", offered)
        else:
            yield _input(key, info, kinds, offered.get(key, {}))


def _input(key: str, info: FieldInfo, kinds: list[Any], options: Mapping[str, str]) -> Input:
    name = key.replace(".", " ").replace("_", " ").capitalize()
    label, hint = _WORDING.get(key, (info.title or name, info.description or ""))
    default = "" if info.is_required() else _text(key, written(key, info.default))
    if get_origin(kinds[0]) is Literal:
        options = {str(value): _OPTIONS.get(key, {}).get(value, value) for value in get_args(kinds[0])}
        options = options if default else {"": "Not set", **options}
    if options := options or _OPTIONS.get(key, {}):
        return Input(key, label, hint, "choice", default, options)
    if kinds == [bool]:
        return Input(key, label, hint, "check", default)
    kind: Any = "list" if get_origin(kinds[0]) is tuple else "number" if kinds[0] is int else "text"
    return Input(key, label, hint, kind, default)


def _kinds(annotation: Any) -> Iterator[Any]:
    """The members of a union, without their validators."""
    if get_origin(annotation) is Annotated:
        yield from _kinds(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, types.UnionType):
        for member in get_args(annotation):
            yield from _kinds(member)
    else:
        yield annotation


def _text(key: str, value: Any) -> str:
    match value:
        case _ if key == "pin":
            return WHEN_IN_DOUBT if value is None else str(value).lower()
        case None | False:
            return ""
        case True:
            return "on"
        case list():
            return f"{_separator(key)} ".join(map(str, value))
    return str(value)


def _separator(key: str) -> str:
    return ";" if key == "hours" else ","  # hours have commas of their own
