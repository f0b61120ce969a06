import asyncio
import contextlib
import socket

import httpx2
import pytest
from typer.testing import CliRunner

from ivr.access.service import Service
from ivr.cli.main import app
from ivr.errors import InputError
from ivr.node.node import Node
from ivr.node.roll_call import reload_all
from ivr.pbx.gate import is_listening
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


async def test_the_command_reaches_the_node_and_reports_what_only_the_node_can_know(node):
    data = node.service.data
    (data / "voicelatch.toml").write_text(SETTINGS + "[access_points.back]")
    result = await asyncio.to_thread(CliRunner().invoke, app, ["reload", "--data", str(data)])
    assert result.output == f"Reloaded {node.name}.\n" and "back" in node.service.settings.access_points
    assert node.service.audit.search()[0].action == "reload settings"

    (data / "voicelatch.toml").write_text(SETTINGS + "nodes = 2")
    with pytest.raises(InputError, match=r"keeps its old settings: A change of pbx\.nodes"):
        await asyncio.to_thread(reload_all, node.service, actor="test")


async def test_the_ports_move_together_or_not_at_all(node):
    def at(agi, audio):
        return SETTINGS.partition("agi =")[0] + f'agi = "{agi}"\naudio = "{audio}"'

    agi, audio, before = free_address(), free_address(), node.audio_address
    with socket.create_server(agi), pytest.raises(InputError, match=r"pbx\.agi: cannot listen"):
        await reload(node, at(agi, audio))
    assert (node.audio_address, is_listening(audio)) == (before, False)
    await reload(node, at(agi, audio))
    assert (node.agi_address, node.audio_address) == (agi, audio) and is_listening(agi) and is_listening(audio)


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
