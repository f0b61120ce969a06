"""AMI against a stand-in that can be slow, silent or gone. The real one is in tests/calls."""

import asyncio
import contextlib
from types import SimpleNamespace

import pytest

from ivr.errors import InputError
from ivr.outcomes import Identity, Origin, Outcome, Reason, Result
from ivr.pbx import ami
from ivr.settings import Ami


class Manager:
    def __init__(self):
        self.actions = asyncio.Queue()
        self.before_login = []
        self.login_seconds = 0
        self.silent = False
        self.writers = []

    async def serve(self, reader, writer):
        self.writers.append(writer)
        writer.write(b"Asterisk Call Manager/9.0.0\r\n")
        logged_in = False
        with contextlib.suppress(asyncio.IncompleteReadError, OSError), contextlib.closing(writer):
            while True:
                lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip("\r\n").split("\r\n")
                action = dict(line.split(": ", 1) for line in lines)
                if action["Action"] == "Login":
                    await asyncio.sleep(self.login_seconds)
                    logged_in = action["Secret"] == "right"
                else:
                    (self.actions.put_nowait if logged_in else self.before_login.append)(action)
                if not self.silent:
                    response = "Success" if logged_in else "Error"
                    writer.write(f"Response: {response}\r\nActionID: {action['ActionID']}\r\n\r\n".encode())

    async def next(self, name):
        async with asyncio.timeout(5):
            while (action := await self.actions.get())["Action"] != name:
                pass
        return action


@pytest.fixture
async def manager(monkeypatch):
    monkeypatch.setattr(ami, "REPLY_SECONDS", 0.5)
    fake = Manager()
    async with await asyncio.start_server(fake.serve, "127.0.0.1", 0) as server:
        fake.settings = Ami(address=f"127.0.0.1:{server.sockets[0].getsockname()[1]}", secret="right")
        yield fake
        assert not fake.before_login


@contextlib.asynccontextmanager
async def announcing(settings):
    subscribers = []
    announcer = ami.Announcer(settings)

    def announce(name, via="call"):
        outcome = Outcome(Result.ACCEPTED, Reason.VOICE, user=Identity("123456", name))
        subscribers[0](
            SimpleNamespace(kind="verification", access_point="door", origin=Origin(via=via), outcome=outcome)
        )

    async with announcer.running(SimpleNamespace(subscribe=lambda call: subscribers.append(call) or subscribers.clear)):
        yield announcer, announce


async def until(condition):
    async with asyncio.timeout(5):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


async def test_a_name_cannot_become_a_second_action(manager):
    async with announcing(manager.settings) as (_, announce):
        announce("Zoë\r\n\r\nAction: Originate")
        assert (await manager.next("UserEvent"))["Name"] == "Zoë    Action: Originate"


async def test_a_trial_in_the_browser_is_not_announced(manager):
    async with announcing(manager.settings) as (_, announce):
        announce("trial", via="browser")
        announce("real")
        assert (await manager.next("UserEvent"))["Name"] == "real"


async def test_an_event_waits_for_a_slow_login(manager):
    manager.login_seconds = 0.1
    async with announcing(manager.settings) as (_, announce):
        announce("Ada")
        assert (await manager.next("UserEvent"))["Result"] == "accepted"


async def test_a_wrong_secret_is_named_at_start(manager, caplog):
    async with announcing(Ami(address=str(manager.settings.address), secret="wrong")) as (announcer, announce):
        await until(lambda: announcer.problem)
        announce("Ada")
    assert caplog.text.count("ami.secret is wrong") == 1


async def test_after_a_restart_the_next_event_reconnects(manager):
    async with announcing(manager.settings) as (_, announce):
        await manager.next("Ping")
        manager.writers[0].close()
        await asyncio.sleep(0.05)
        announce("Ada")
        assert (await manager.next("UserEvent"))["Name"] == "Ada"


async def test_nothing_stale_is_sent_once_a_silent_peer_is_back(manager):
    async with announcing(manager.settings) as (announcer, announce):
        await manager.next("Ping")
        manager.silent = True
        announce("unanswered")
        announce("stale")
        await manager.next("UserEvent")
        await until(lambda: announcer.problem)
        manager.silent = False
        announce("fresh")
        assert (await manager.next("UserEvent"))["Name"] == "fresh"
        await until(lambda: announcer.problem is None)


@pytest.mark.parametrize(("phone", "channel"), [("+49 (69) 123-45", "+496912345"), ("desk-1", "desk-1")])
async def test_a_number_may_be_written_as_people_write_it(manager, phone, channel):
    await ami.ring(manager.settings, phone, "enrol", "door", "123456789")
    assert (await manager.next("Originate"))["Channel"] == f"Local/{channel}@from-internal"


@pytest.mark.parametrize("phone", ["", "201@outbound", "201&PJSIP/trunk", "201\r\nAction: Command", "${SHELL(id)}"])
async def test_a_number_cannot_choose_another_channel(manager, phone):
    with pytest.raises(InputError, match="not a telephone number"):
        await ami.ring(manager.settings, phone, "enrol", "door", "123456789")
    assert not manager.writers
