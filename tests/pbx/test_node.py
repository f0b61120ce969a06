"""The node's ports, against a stand-in for Asterisk that can misbehave."""

import asyncio
import contextlib
import os
import re
from uuid import UUID

import pytest

from ivr.access.service import Service
from ivr.errors import InputError
from ivr.node.node import Node
from ivr.pbx import gate
from ivr.pbx.audiosocket import Message, MessageKind
from ivr.settings import Pbx

HEADER = "agi_channel: PJSIP/door-01\nagi_version: {version}\nagi_callerid: 201\nagi_arg_1: verify\n\n"
PORTS = '[pbx]\nagi = "127.0.0.1:0"\naudio = "127.0.0.1:0"\nallow = "127.0.0.1"\n'


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    data = tmp_path_factory.mktemp("site")
    (data / "voicelatch.toml").write_text(PORTS + '[scoring]\npublished_model = "none"\n')
    with Service.open(data, create=True) as opened:
        opened.warm_up()
        yield opened


@pytest.fixture
async def node(service):
    """Fails the test if a task or socket outlives its connection."""
    node = Node(service)
    async with node.running():
        tasks, sockets = asyncio.all_tasks(), count_sockets()
        yield node
        async with asyncio.timeout(5):
            while len(asyncio.all_tasks()) > len(tasks) or count_sockets() > sockets or node.calls:  # noqa: ASYNC110
                await asyncio.sleep(0.01)


def count_sockets():
    with os.scandir("/proc/self/fd") as entries:
        return sum(entry.stat().st_mode >> 12 == 0o14 for entry in entries if os.path.exists(entry))  # noqa: PTH110


@contextlib.asynccontextmanager
async def connected(address, **options):
    reader, writer = await asyncio.open_connection(*address, **options)
    with contextlib.closing(writer):
        yield reader, writer


async def is_closed(reader):
    with contextlib.suppress(ConnectionResetError):
        return await asyncio.wait_for(reader.read(), 2) == b""
    return True


class StandIn:
    """Plays Asterisk's side of one call."""

    def __init__(self, node, stack):
        self.node, self.stack = node, stack

    async def ring(self, version="22.10.1"):
        self.commands, self.replies = await self.stack.enter_async_context(connected(self.node.agi_address))
        self.replies.write(HEADER.format(version=version).encode())

    async def answer(self):
        assert await self.commands.readline() == b"ANSWER\n"
        self.replies.write(b"200 result=0\n")
        self.token = UUID(re.search(r"[0-9a-f-]{36}", (await self.commands.readline()).decode())[0])

    async def open_audio(self):
        self.played, self.audio = await self.stack.enter_async_context(connected(self.node.audio_address))
        self.audio.write(bytes(Message(MessageKind.UUID, self.token.bytes)))
        await self.played.readexactly(323)

    async def variables(self):
        found = {}
        with contextlib.suppress(ConnectionResetError):
            while line := (await self.commands.readline()).decode():
                found.update(re.findall(r'SET VARIABLE "VOICELATCH_(\w+)" "(.*)"', line))
                self.replies.write(b"200 result=1\n" if line.startswith("SET") else b"511 Dead channel\n")
        return found


@pytest.fixture
async def pbx(node):
    async with contextlib.AsyncExitStack() as stack:
        yield StandIn(node, stack)


async def logged(node):
    async with asyncio.timeout(5):
        while node.calls or node.service.log.search(limit=1)[0].seconds is None:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    return node.service.log.search(limit=1)[0].result


@pytest.mark.parametrize(
    "rubbish", [b"", b"GET / HTTP/1.1\r\n\r\n", b"\x01\x00\x10" + bytes(range(16)) + b"\n\n", b"x" * 9000]
)
async def test_health_checks_and_rubbish_go_unnoticed(node, pbx, rubbish, caplog):
    await pbx.ring()
    await pbx.answer()
    await pbx.open_audio()
    entries = len(node.service.log.search(limit=None))
    for address in (node.agi_address, node.audio_address):
        async with connected(address) as (reader, writer):
            writer.write(rubbish)
            if not rubbish:
                writer.write_eof()
            assert await is_closed(reader)
    await pbx.played.readexactly(5 * 323)
    assert (len(node.calls), caplog.text) == (1, "")
    assert len(node.service.log.search(limit=None)) <= entries + 1


async def test_an_address_that_is_not_listed_is_refused_and_named_once(node, caplog):
    for address in (node.agi_address, node.audio_address):
        async with connected(address, local_addr=("127.0.0.2", 0)) as (reader, writer):
            writer.write(HEADER.format(version="22.4").encode())
            assert await is_closed(reader)
    assert caplog.text.count("127.0.0.2. If that is your PBX, add it to pbx.allow") == 1


def test_only_loopback_is_listed_by_default():
    allows = gate.Gate(Pbx().allow).allows
    assert [allows(host) for host in ("127.0.0.1", "::1", "::ffff:127.0.0.1", "192.0.2.1")] == [True, True, True, False]


async def test_a_uuid_works_once(node, pbx):
    await pbx.ring()
    await pbx.answer()
    await pbx.open_audio()
    async with connected(node.audio_address) as (reader, writer):
        writer.write(bytes(Message(MessageKind.UUID, pbx.token.bytes)))
        assert await is_closed(reader)


async def test_idle_connections_cannot_crowd_out_a_call(node, pbx, monkeypatch):
    monkeypatch.setattr(gate, "MOST_UNGREETED", 5)
    idle = [await pbx.stack.enter_async_context(connected(node.agi_address)) for _ in range(10)]
    await pbx.ring()
    await pbx.answer()
    await pbx.open_audio()
    assert await is_closed(idle[0][0])


@pytest.mark.parametrize("reply", [b"HANGUP\n200 result=-1\n", b"200 result=-1\nHANGUP\n", b"511 Dead channel\n", b""])
@pytest.mark.parametrize("stage", ["ringing", "answered", "talking"])
async def test_every_form_of_hang_up_at_every_stage_is_logged_as_one(node, pbx, stage, reply):
    await pbx.ring()
    await (pbx.commands.readline() if stage == "ringing" else pbx.answer())
    if stage == "talking":
        await pbx.open_audio()
    if reply:
        pbx.replies.write(reply)
        assert await pbx.variables() == {"REASON": "hung_up", "RESULT": "hangup"}
    else:
        pbx.replies.close()
    assert await logged(node) == "hangup"


async def test_the_call_is_handed_back_with_an_end_message_and_the_socket_left_open(pbx):
    await pbx.ring()
    await pbx.answer()
    await pbx.open_audio()
    pbx.audio.write(bytes(Message(MessageKind.KEY, b"0")) + bytes(Message(MessageKind.KEY, b"#")))
    while (header := await pbx.played.readexactly(3)) != b"\0\0\0":
        assert header == b"\x10\x01\x40"
        await pbx.played.readexactly(320)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(pbx.played.read(), 0.1)
    pbx.replies.write(b"200 result=-1\n")  # what some versions say, although the call lives on
    assert await pbx.variables() == {"REASON": "asked_for_person", "RESULT": "unidentified"}


async def test_a_missing_audiosocket_module_is_an_error_that_is_named(pbx, caplog):
    await pbx.ring()
    await pbx.answer()
    pbx.replies.write(b"200 result=-2\n")
    assert await pbx.variables() == {"REASON": "pbx_setup", "RESULT": "error"}
    assert "no application AudioSocket" in caplog.text


async def test_an_audiosocket_without_keys_is_not_even_tried(pbx, caplog):
    await pbx.ring("20.6.0")
    assert (await pbx.variables())["RESULT"] == "error"
    assert "setup --asterisk 20.6" in caplog.text


async def test_a_script_that_was_meant_for_freepbx_is_named(node, caplog):
    async with connected(node.agi_address) as (reader, writer):
        writer.write(b"agi_network_script: dialparties.agi\nagi_channel: PJSIP/201-01\n\n")
        assert await is_closed(reader)
    assert "'dialparties.agi', which is for another FastAGI server" in caplog.text


async def test_a_node_is_stuck_only_while_a_caller_waits_for_a_thread(node, pbx, monkeypatch):
    """Its pulse then stops, and the supervisor ends it."""
    monkeypatch.setattr("ivr.node.node.STUCK_SECONDS", 0.05)
    await pbx.ring()
    await pbx.answer()
    await asyncio.sleep(0.1)
    assert not node.stuck
    with node.service.database.writing():
        await pbx.open_audio()
        await asyncio.sleep(0.3)
        assert node.stuck
    pbx.replies.close()
    pbx.audio.close()
    await logged(node)
    async with asyncio.timeout(5):
        while node.stuck:  # noqa: ASYNC110
            await asyncio.sleep(0.01)


async def test_a_port_that_is_taken_is_named(node, tmp_path):
    (tmp_path / "voicelatch.toml").write_text(PORTS.replace('agi = "127.0.0.1:0"', f'agi = "{node.agi_address}"'))
    with Service.open(tmp_path, create=True) as second, pytest.raises(InputError, match=r"pbx\.agi: cannot listen"):
        async with Node(second).running():
            pass
