"""`voicelatch serve` and `voicelatch run`: the service, alone or with a private Asterisk."""

import gc
import logging
import multiprocessing
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ivr.cli.options import DEFAULT_DATA, Data
from ivr.errors import InputError

if TYPE_CHECKING:
    from ivr.access.service import Service
    from ivr.node.node import Node
    from ivr.node.supervisor import Supervision
    from ivr.sandbox.exchange import Exchange
    from ivr.settings import Address, Ami

_NAMING_SECONDS = 60
_FIRST_USER = "First user"


def serve(data: Data = DEFAULT_DATA) -> None:
    """Take calls from an existing PBX. `voicelatch setup` prints what that PBX needs. SIGHUP reloads the settings."""
    from ivr.node.supervisor import Supervisor
    from ivr.pbx.gate import listen
    from ivr.settings import load_settings

    settings = load_settings(data)
    pbx = settings.pbx
    _log_to_terminal()
    _name_organisation(data, settings.organisation)
    shared = listen(pbx.agi, "pbx.agi") if pbx.nodes > 1 else None
    Supervisor(pbx.nodes, shared, partial(_serve_node, data)).run(_say_ready)


def _serve_node(data: Path, post: Supervision) -> None:
    gc.disable()  # until calls are taken: starting makes little garbage, and many objects to search for it
    from ivr.access.service import Service
    from ivr.node.process import run_loop, until_stopped

    async def main(service: Service) -> None:
        async with _serving(service, post=post) as node:
            await until_stopped(node, post=post)

    with Service.open(data, create=True) as service:
        run_loop(main(service))


def _say_ready(nodes: list[tuple[Address, Address]]) -> None:
    (agi, audio), (_, last) = nodes[0], nodes[-1]
    typer.echo(f"Ready for calls: FastAGI on {agi}, audio on {audio}{f' to {last.port}' if last != audio else ''}.")


def run(
    data: Data = DEFAULT_DATA,
    sip: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where softphones connect.")] = "127.0.0.1:5070",
) -> None:
    """Try it out: the service with a private Asterisk, ready for a softphone."""
    from pydantic import TypeAdapter, ValidationError

    from ivr.access.service import Service
    from ivr.node.process import run_loop, until_stopped
    from ivr.pbx.private_ami import Secrets
    from ivr.pbx.routes import routes
    from ivr.sandbox.exchange import Numbers, exchange, new_secrets
    from ivr.sandbox.packages import find_asterisk
    from ivr.settings import HostPort

    try:
        address = TypeAdapter(HostPort).validate_python(sip)
    except ValidationError:
        raise InputError(f'--sip must be a host and a port, such as 127.0.0.1:5070, not "{sip}".') from None

    def numbers(service: Service) -> Numbers:
        return {route.point: route.numbers for route in routes(service.settings)}

    async def main(service: Service) -> None:
        async with (
            exchange(installation, keys, service.settings.pbx.agi, numbers(service), address) as pbx,
            _serving(service, keys.ami) as node,
        ):
            node.on_new_points.append(lambda: pbx.renumber(numbers(node.service)))
            typer.echo(await node.work(_welcome, service, pbx))
            await until_stopped(node, pbx.asterisk.watch())

    with Service.open(data, create=True) as service:
        installation = find_asterisk()
        keys = Secrets.load(data) or new_secrets()
        keys.save(data)
        _log_to_terminal()
        _name_organisation(data, service.settings.organisation)
        run_loop(main(service))


def _name_organisation(data: Path, organisation: str | None) -> None:
    """In a process of its own, so that the nodes inherit no synthesiser and none of its threads."""
    if organisation or any(data.glob("prompts/*/calling_from.wav")):
        process = multiprocessing.get_context("fork").Process(target=_build_name, args=(data, organisation))
        process.start()
        process.join(_NAMING_SECONDS)
        if process.is_alive():
            process.kill()
            logging.getLogger(__name__).warning("Run `voicelatch prompts build` for calls to name the organisation.")


def _build_name(data: Path, organisation: str | None) -> None:
    from ivr.dialog.synthesis import name_organisation

    name_organisation(data, organisation)


def _log_to_terminal() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S", force=True)
    logging.getLogger("ivr").setLevel(logging.INFO)


@asynccontextmanager
async def _serving(service: Service, ami: Ami | None = None, post: Supervision | None = None) -> AsyncIterator[Node]:
    from ivr.node.node import Node
    from ivr.web.server import serving

    node = Node(service, ami, post)
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(node.running())
        console = await stack.enter_async_context(serving(node))
        if node.index == 0:
            typer.echo(console.greeting)
        yield node


def _welcome(service: Service, pbx: Exchange) -> str:
    account, first_point = pbx.account(), pbx.access_points[0]
    lines = [
        f"Voicelatch is running on Asterisk {pbx.asterisk.installation.version}, with its data in {service.data}.",
        "",
        "Softphone account",
        f"  server     {account.server} (UDP)",
        f"  user       {account.user}",
        f"  password   {account.password}",
        "",
        "Extensions",
    ]
    for point in pbx.access_points:
        numbers = "   ".join(f"{pbx.extension(action, point)} {action}" for action in ("enrol", "verify", "admin"))
        lines.append(f"  {numbers}   ({point})")
    lines.append("")
    if newcomer := _newcomer(service):
        code = service.people.issue_code(newcomer, actor="run")
        lines += [
            f"Dial {pbx.extension('enrol', first_point)} and key the enrolment code {code.digits}.",
            f"Then dial {pbx.extension('verify', first_point)}. Your user number is {newcomer}.",
        ]
    return "\n".join([*lines, "`voicelatch user add NAME` gives a code to somebody else. Ctrl-C stops everything."])


def _newcomer(service: Service) -> str | None:
    """The number of the first user, made if there are no users, for as long as they have not enrolled."""
    if not service.people.count():
        return service.people.add(_FIRST_USER, actor="run").number
    waiting = [person for person in service.people.search(_FIRST_USER, limit=1) if person.status == "not enrolled"]
    return waiting[0].number if waiting and waiting[0].name == _FIRST_USER else None
