"""The checks that need no PBX: the site's data and servers, and whether its nodes run what is configured."""

from collections.abc import Callable, Iterator
from pathlib import Path

from ivr.access.invitations.mail import check_mail
from ivr.access.service import Service
from ivr.access.staff.ldap import check_directory
from ivr.dialog.prompts import PromptBook
from ivr.errors import InputError
from ivr.node.doctor.findings import Finding, ill, note, well
from ivr.pbx.gate import is_listening
from ivr.pbx.routes import routes
from ivr.settings import SETTINGS_FILE
from ivr.store.live.questions import Answer, Questions, Topic
from ivr.text import counted

_ANSWER_SECONDS = 15


def check(service: Service, prompts: PromptBook | None = None) -> Iterator[Finding]:
    service.follow()
    settings = service.settings
    yield well("settings", f"access points: {', '.join(settings.access_points)}")
    yield from (note("settings", remark) for remark in settings.remarks())
    yield from _rules(service)
    yield well("database", "open, with the right key and schema")
    yield from (ill("storage", problem) for problem in service.storage_problems())
    service.warm_up()
    yield well("models", "loaded")
    for fine, text in dict.fromkeys(map(service.published.status, service.vocabularies_in_use)):
        yield (well if fine else note)("published", text)
    try:
        (prompts or PromptBook.load(service.data)).require(settings, service.vocabularies)
        yield well("prompts", "complete for every access point")
    except InputError as error:
        yield ill("prompts", str(error))
    if settings.directory:
        yield _server("directory", check_directory, settings.directory, service.data)
    if settings.mail:
        yield _server("mail", check_mail, settings.mail, service.data)

    audio = [("pbx.audio", settings.pbx.audio.of_node(index)) for index in range(settings.pbx.nodes)]
    ports = [(key, address, is_listening(address)) for key, address in [("pbx.agi", settings.pbx.agi), *audio]]
    expected = settings.pbx.nodes if any(listening for *_, listening in ports) else 0
    states = Questions(service.database).ask(Topic.STATE, expected=expected, seconds=_ANSWER_SECONDS)
    for key, address, listening in ports:
        advice = "Run `voicelatch reload`." if states else "Start `voicelatch serve`."
        yield well(key, f"listening on {address}") if listening else ill(key, f"nothing listens on {address}. {advice}")
    yield from _nodes({name: state for name, state in states.items() if state}, expected)


def _server[Table](subject: str, sign_in: Callable[[Table, Path], None], table: Table, data: Path) -> Finding:
    try:
        sign_in(table, data)
    except InputError as error:
        return ill(subject, str(error))
    return well(subject, "the server answers, and takes the sign-in")


def _rules(service: Service) -> Iterator[Finding]:
    try:
        routes(service.settings)
    except InputError as error:
        yield ill("extensions", str(error))
    in_use = service.people.groups()
    for name, point in service.settings.access_points.items():
        if point.groups and not set(point.groups) & set(in_use):
            yield note("groups", f"nobody can pass {name}, since nobody is in {' or '.join(point.groups)}")
        if point.pilot:
            yield note("pilot", f"{name} is a pilot, and lets nobody in")


def _nodes(states: dict[str, Answer], expected: int) -> Iterator[Finding]:
    faults = []
    if len(states) < expected:
        faults.append(
            f"{len(states)} of {counted(expected, 'node')} answered. Another program may have the ports, or the "
            "service runs on another data folder or an older release: restart it."
        )
    for name, state in states.items():
        if problem := state.get("problem"):
            faults.append(f"{name} runs on old settings, since its file has a mistake: {problem}")
        if stale := state.get("stale"):
            faults.append(
                f"{name} does not run what {SETTINGS_FILE} says of {', '.join(stale)}. Run `voicelatch reload`."
            )
    points = [state["points"] for state in states.values()]
    if unlike := {name for each in points for name in each if any(other.get(name) != each[name] for other in points)}:
        faults.append(f"the nodes differ on {', '.join(sorted(unlike))}. Give every machine the same access points.")
    yield from (ill("running", fault) for fault in faults)
    if states and not faults:
        yield well("running", f"what is configured, on {counted(len(states), 'node')}")
