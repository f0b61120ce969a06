"""The generated dialplan: for each access point, the extensions that reach it and where its callers go afterwards."""

from dataclasses import dataclass
from itertools import count

from ivr.errors import InputError
from ivr.pbx import dialplan
from ivr.settings import AccessPoint, Address, Routing, Settings

FILE = "voicelatch.conf"
EXTENSIONS = "voicelatch-extensions"
POINT_PREFIX = "voicelatch-at-"
TEST_VARIABLE = "VOICELATCH_TEST"
"""Set on `doctor`'s test call, which so reaches no destination."""
ACTIONS = ("enrol", "verify", "admin", "desk")
BRANCHES = ("accepted", "refused", "failed")

_FIRST = {"enrol": 100, "verify": 200, "admin": 300, "desk": 600}
_FREEPBX_PREFIX = "*58"
"""FreePBX's users, queues and ring groups are all digits, and 100 to 300 are commonly among them."""
_FREEPBX_CUSTOM = "from-internal-custom"

Contexts = dict[str, dict[str, list[str]]]
"""The steps of each extension in each context."""


@dataclass(frozen=True)
class Route:
    point: str
    numbers: dict[str, str]
    """By action."""
    destinations: dict[str, str]
    """By branch, as Goto takes them. A branch that has none hangs up."""

    @property
    def context(self) -> str:
        return POINT_PREFIX + self.point


def routes(settings: Settings) -> list[Route]:
    """An extension that is not set gets the next free number."""
    points, phones = settings.access_points, settings.pbx.context
    owners = _owners(settings)
    onward = {name: _destinations(point.dialplan, phones) for name, point in points.items()}
    taken = set(owners)
    for name, places in onward.items():
        for branch, (context, number, _) in ((branch, place.split(",")) for branch, place in places.items()):
            if context == phones and branch in ("refused", "failed") and number in owners:
                raise InputError(
                    f'The access point "{name}" sends {branch} calls to {number}, which is an extension of '
                    f'"{owners[number]}". If Voicelatch were down, they could go round for ever.'
                )
            taken.add(number)

    def free(action: str) -> str:
        prefix = _FREEPBX_PREFIX if settings.pbx.freepbx else ""
        taken.add(number := next(text for each in count(_FIRST[action]) if (text := f"{prefix}{each}") not in taken))
        return number

    return [
        Route(name, {each: getattr(point.dialplan, each) or free(each) for each in _actions(point)}, onward[name])
        for name, point in points.items()
    ]


def _actions(point: AccessPoint) -> list[str]:
    return [action for action in ACTIONS if action != "desk" or (point.desk and point.dialplan.agents)]


def _owners(settings: Settings) -> dict[str, str]:
    """The access point of each extension that is set."""
    owners: dict[str, str] = {}
    for name, point in settings.access_points.items():
        for number in filter(None, (getattr(point.dialplan, action) for action in ACTIONS)):
            if number in owners:
                raise InputError(f'The extension {number} is used twice: at "{owners[number]}" and at "{name}".')
            owners[number] = name
    return owners


def _destinations(routing: Routing, context: str) -> dict[str, str]:
    places = {"accepted": routing.accepted, "refused": routing.refused, "failed": routing.failed or routing.refused}
    places["agents"] = routing.agents
    return {branch: place if "," in place else f"{context},{place},1" for branch, place in places.items() if place}


def contexts(settings: Settings) -> Contexts:
    found = routes(settings)
    numbers = {
        number: [f"Goto({route.context},{action},1)"] for route in found for action, number in route.numbers.items()
    }
    return {EXTENSIONS: numbers} | {route.context: _steps(route, settings.pbx.context) for route in found}


def _steps(route: Route, phones: str) -> dict[str, list[str]]:
    def gosub(action: str, passed: str = "") -> str:
        return f"Gosub({dialplan.CONTEXT},{action},1({route.point}{passed}))"

    def on(result: str, branch: str) -> str:
        return f'GotoIf($["${{VOICELATCH_RESULT}}" = "{result}"]?{branch},1)'

    enrolling = [on("enrolled", "done"), "Goto(not-passed,1)"]
    onward = {branch: [f"Goto({place})"] for branch, place in route.destinations.items()}
    # It leads to a destination of its own, so that turning `desk` on never opens the one for accepted callers.
    desk = [f"Gosub({dialplan.DESK_CONTEXT},join,1({route.point}))", *onward.get("agents", ())]
    return {
        **({"desk": desk} if "desk" in route.numbers else {}),
        "verify": [
            f'GotoIf($["${{{TEST_VARIABLE}}}" != ""]?test,1)',
            gosub("verify", ",${VOICELATCH_ID}"),
            on("accepted", "accepted"),
            "Goto(not-passed,1)",
        ],
        "enrol": [gosub("enrol"), *enrolling],
        "admin": [gosub("admin"), *enrolling],
        "not-passed": [on("error", "failed"), on("busy", "failed"), "Goto(refused,1)"],
        **{branch: onward.get(branch, ["Hangup()"]) for branch in (*BRANCHES, "done")},
        "test": [gosub("echo", f",${{{TEST_VARIABLE}}}"), "Hangup()"],
        # The site's own clean-up: on FreePBX its hang-up macro, whether that version calls it by Macro or Gosub.
        "h": [f"Goto({phones},h,1)"],
    }


def generated_file(settings: Settings, service: Address, *, relay: bool) -> str:
    text = dialplan.include(service, relay=relay)
    text += "\n; The rest is generated from the access points. Change those, and replace this whole file.\n"
    for context, extensions in contexts(settings).items():
        text += f"\n[{context}]\n"
        for extension, (first, *rest) in extensions.items():
            text += f"exten => {extension},1,{first}\n" + "".join(f" same => n,{step}\n" for step in rest)
    joined = _FREEPBX_CUSTOM if settings.pbx.freepbx else settings.pbx.context
    return text + f"\n; Adds to your own context of this name.\n[{joined}]\ninclude => {EXTENSIONS}\n"
