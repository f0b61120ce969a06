"""Two nodes on one PostgreSQL behind the shipped HAProxy configuration, each on a loopback address of its own."""

import asyncio
import contextlib
import secrets
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import httpx2

from ivr.access.service import Service
from ivr.sandbox.ear import shipped_ear
from ivr.sandbox.exchange import exchange, new_secrets
from ivr.sandbox.packages import find_asterisk
from ivr.sandbox.site import NodeProcess, SandboxSite
from ivr.settings import SETTINGS_FILE, Address

DEPLOY = Path(__file__).parents[2] / "docs" / "deploy"
HAPROXY = shutil.which("haproxy") or shutil.which("haproxy", path="/usr/sbin")


@dataclass(frozen=True)
class Cluster:
    site: SandboxSite
    """Its calls go to the proxy."""
    nodes: list[NodeProcess]
    urls: list[str]
    """Of each node's own console."""
    url: str


@contextlib.asynccontextmanager
async def cluster(database, settings="", prepare=lambda site: None):
    """`prepare` gets the site before its nodes start."""
    network = f"127.{1 + secrets.randbelow(250)}.{secrets.randbelow(250)}."
    hosts, proxy = [f"{network}11", f"{network}12"], f"{network}10"
    async with contextlib.AsyncExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="voicelatch-")))
        nodes = []
        for host in hosts:
            (root / host).mkdir()
            (root / host / SETTINGS_FILE).write_text(
                f'storage = {{ database = "{database}", key_file = "../shared.key" }}\nweb.listen = "{host}:8080"\n'
                f'[pbx]\nagi = "{host}:4573"\naudio = "{host}:4574"\n{settings}'
            )
            nodes.append(node := NodeProcess(root / host))
            stack.enter_context(node.errors)
            stack.push_async_callback(node.stop)
        service = await asyncio.to_thread(Service.open, root / hosts[0])
        stack.push_async_callback(asyncio.to_thread, service.close)
        points, asterisk = list(service.settings.access_points), await asyncio.to_thread(find_asterisk)
        pbx = await stack.enter_async_context(exchange(asterisk, new_secrets(), Address(proxy, 4573), points))
        site = SandboxSite(service, pbx, await asyncio.to_thread(shipped_ear), nodes[0])
        await asyncio.to_thread(prepare, site)
        await asyncio.gather(*(node.start() for node in nodes))

        shipped = (DEPLOY / "haproxy.cfg").read_text()
        (root / "haproxy.cfg").write_text(shipped.replace("192.0.2.1 ", "127.0.0.1 ").replace("192.0.2.", network))
        haproxy = await asyncio.create_subprocess_exec(HAPROXY, "-q", "-f", root / "haproxy.cfg")
        stack.push_async_callback(haproxy.wait)
        stack.callback(haproxy.kill)
        async with asyncio.timeout(30):
            while await status(f"http://{proxy}:8080/healthz") != 200:  # noqa: ASYNC110
                await asyncio.sleep(0.1)
        yield Cluster(site, nodes, [f"http://{host}:8080" for host in hosts], f"http://{proxy}:8080")


async def status(url):
    with contextlib.suppress(httpx2.TransportError):
        async with httpx2.AsyncClient(trust_env=False, verify=False) as client:
            return (await client.get(url)).status_code
