"""Comparing the PBX's dialplan with the access points."""

import re
from collections.abc import Iterator

from ivr.node.doctor.findings import Finding, ill, note, well
from ivr.node.doctor.loaded import Loaded
from ivr.pbx import dialplan, routes
from ivr.settings import DEFAULT_ACCESS_POINT, Settings

_REPLACE = f"Replace {routes.FILE} with what `voicelatch setup` prints now, and reload the dialplan."
_ENTRY = re.compile(rf"\b{dialplan.CONTEXT}(?:-desk)?,(?:verify|enrol|admin|join),1(?:\(([^,)]*))?")


def check(loaded: Loaded, settings: Settings, phone_contexts: set[str]) -> Iterator[Finding]:
    """`phone_contexts` are those of the PBX's endpoints, if it would tell."""
    named = {
        (found[1] or "").strip().lower() or DEFAULT_ACCESS_POINT: place
        for place, step in loaded.steps()
        if (found := _ENTRY.search(step))
    }
    for name, place in named.items():
        if name not in settings.access_points and "$" not in name:
            advice = _REPLACE if place.context.startswith(routes.POINT_PREFIX) else "Add it, or correct the name."
            yield ill("dialplan", f'{place} names the access point "{name}", which does not exist. {advice}')

    if routes.EXTENSIONS in loaded.contexts:
        yield from _generated(loaded, settings, phone_contexts)
    elif not named:
        yield ill("dialplan", f"no extension leads to Voicelatch. {_REPLACE}")
    elif not any("$" in name for name in named):
        for name in (name for name in settings.access_points if name not in named):
            yield note("dialplan", f"no extension leads to the access point {name}")


def _generated(loaded: Loaded, settings: Settings, phone_contexts: set[str]) -> Iterator[Finding]:
    wanted, context = routes.contexts(settings), settings.pbx.context
    if phone_contexts and not any(routes.EXTENSIONS in loaded.reach(each) for each in phone_contexts):
        yield ill(
            "pbx.context",
            f"no telephone can dial the extensions: it is {context}, and the telephones are in "
            f"{', '.join(sorted(phone_contexts))}. Correct it, and then: {_REPLACE}",
        )
    for route in routes.routes(settings):
        numbers = wanted[routes.EXTENSIONS]
        current = loaded.contexts.get(route.context) == wanted[route.context] and all(
            loaded.contexts[routes.EXTENSIONS].get(number) == numbers[number] for number in route.numbers.values()
        )
        if not current:
            state = "is out of date for" if route.context in loaded.contexts else "does not have"
            yield ill("dialplan", f"it {state} the access point {route.point}. {_REPLACE}")
            continue
        faults = [*_numbers(loaded, route, context), *_destinations(loaded, route)]
        dialled = ", ".join(f"{number} {action}" for action, number in route.numbers.items())
        yield from faults or [well("extensions", f"{route.point}: {dialled}")]


def _numbers(loaded: Loaded, route: routes.Route, context: str) -> Iterator[Finding]:
    for action, number in route.numbers.items():
        places = loaded.matches(context, number)
        others = [place for place in places if place.context != routes.EXTENSIONS]
        which, advice = f"{number}, to {action} at {route.point},", "Give the access point another extension."
        if len(others) == len(places):
            yield ill("extensions", f"{which} cannot be dialled: [{context}] does not include {routes.EXTENSIONS}.")
        elif others and others[0] == places[0]:
            yield ill("extensions", f"{which} never reaches Voicelatch: {others[0]} takes the call first. {advice}")
        elif exact := [place for place in others if not place.is_pattern]:
            yield ill("extensions", f"{which} hides the PBX's own {exact[0]}. {advice}")
        elif others:
            yield note("extensions", f"{which} would otherwise go to {others[0]}")


def _destinations(loaded: Loaded, route: routes.Route) -> Iterator[Finding]:
    for place in dict.fromkeys(route.destinations.values()):
        context, number, _ = place.split(",")
        if not loaded.matches(context, number):
            yield ill("destination", f"{route.point} sends calls to {place}, which the PBX does not have.")


def check_dial(loaded: Loaded, dial: str, phones: list[str]) -> Iterator[Finding]:
    """`phones` are some of the users'."""
    if not (form := re.fullmatch(r"(?i:local)/(.*)@([^/@]+)(?:/\w+)?", dial)):
        return
    number, context = form.groups()
    advice = "Nobody can be rung. Name the context from which your telephones are dialled."
    if not any(loaded.contexts.get(name) for name in loaded.reach(context) if name != routes.EXTENSIONS):
        yield ill("ami.dial", f"the PBX has no context {context} with extensions of its own. {advice}")
    elif phones and not any(loaded.matches(context, number.replace("{phone}", phone)) for phone in phones):
        yield note("ami.dial", f"the context {context} has none of the {len(phones)} phones that were tried. {advice}")
    else:
        yield well("ami.dial", f"rings users through the context {context}")
