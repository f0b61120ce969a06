import asyncio
import contextlib

import httpx2
import pytest

from ivr.access.service import Service
from ivr.errors import InputError
from ivr.node.node import Node
from ivr.sandbox.asterisk import free_address
from ivr.web.server import serving
from tests.web.consoles import bearer

SETTINGS = """
[access_points.front]
[web]
listen = "127.0.0.1:0"
[pbx]
agi = "127.0.0.1:0"
audio = "127.0.0.1:0"
"""


@pytest.fixture
async def node(tmp_path):
    (tmp_path / "voicelatch.toml").write_text(SETTINGS)
    with Service.open(tmp_path, create=True) as service:
        async with (node := Node(service)).running():
            yield node


async def reload(node, text):
    (node.service.data / "voicelatch.toml").write_text(text)
    await node.reload()


async def test_the_console_the_gate_ami_and_webhooks_follow_a_reload(node):
    arrived = asyncio.Queue()

    async def receive(reader, writer):
        with contextlib.closing(writer):
            arrived.put_nowait(await reader.readline())

    peer = free_address()
    more = f"""allow = "127.0.0.2"
[access_points.back]
[ami]
address = "{peer}"
secret = "s"
[[web.webhooks]]
url = "http://{peer}/results"
key = "{"A" * 32}"
"""
    async with (
        await asyncio.start_server(receive, *peer),
        serving(node) as console,
        httpx2.AsyncClient(base_url=console.url, headers=bearer(node.service), trust_env=False) as api,
    ):
        wanted = {"user": node.service.people.add("Ada Lovelace").number, "access_point": "back"}
        assert "no access point" in (await api.post("/api/v1/verifications", json=wanted)).text
        assert "voicelatch_ami_up" not in (await api.get("/metrics")).text

        await reload(node, SETTINGS + more)
        assert "no access point" not in (await api.post("/api/v1/verifications", json=wanted)).text
        assert (await asyncio.wait_for(arrived.get(), 10)).startswith(b"Action")

        await asyncio.to_thread(node.service.verification("back").close)
        metrics = (await api.get("/metrics")).text
        assert "voicelatch_ami_up" in metrics and 'access_point="back"' in metrics
        async with asyncio.timeout(20):
            while not (await arrived.get()).startswith(b"POST /results"):
                pass

    reader, writer = await asyncio.open_connection(*node.agi_address)
    with contextlib.closing(writer), contextlib.suppress(ConnectionResetError):
        assert await asyncio.wait_for(reader.read(), 2) == b""


async def test_no_kind_of_mistake_changes_anything(node):
    before = node.service
    for text, message in {
        SETTINGS + "max_call = 3": "did you mean max_calls",
        SETTINGS + "nodes = 2": "pbx.nodes needs a restart",
        SETTINGS + '[storage]\nkey_file = "other.key"': "storage.key_file needs a restart",
        SETTINGS + '[access_points.b]\nvocabulary = "klingon"': "no vocabulary",
        SETTINGS + '[access_points.b]\nlanguage = "xx"': 'no sound in "xx"',
        SETTINGS + '[scoring]\nsystem = "magic"': "magic",
        "": "needs a restart",
    }.items():
        with pytest.raises(InputError, match=message):
            await reload(node, text)
        assert node.service is before
    before.check_database()
