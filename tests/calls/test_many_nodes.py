import asyncio
import configparser
import contextlib
import os
import shutil
import signal
import subprocess

import psutil
import pytest

from ivr.sandbox.caller import Leave
from tests.calls.cluster import DEPLOY, HAPROXY, cluster, status
from tests.calls.stage import (
    FAILURE,
    VOICELATCH,
    as_owner,
    enrolled,
    in_turn,
    keying,
    on_hearing,
    scenario,
    site,
    until,
    voices,
)
from tests.postgres import running_postgres

SETTINGS = '[lockout]\nfirst_seconds = 3600\n[access_points.default]\nfalse_acceptance = "1%"'


def ports_of(process):
    return {each.laddr.port for each in process.net_connections() if each.status == psutil.CONN_LISTEN}


def in_a_call(pid):
    family = psutil.Process(pid).children(recursive=True)  # the node's pacer holds its audio connections
    return any(each.laddr.port == 4574 and each.raddr for child in family for each in child.net_connections())


@scenario(long=True)
async def test_behind_haproxy_a_dead_node_fails_its_own_call_closed_and_its_lock_outs_hold():
    if not HAPROXY:
        pytest.skip("needs HAProxy: apt-get install haproxy")
    async with contextlib.AsyncExitStack() as stack:
        async with in_turn():
            postgres = await asyncio.to_thread(stack.enter_context, running_postgres())
            nodes = await stack.enter_async_context(cluster(postgres.new_database(), SETTINGS))
        place, (owner, victim, stranger) = nodes.site, voices()
        number, locked = await enrolled(place.service, owner), await enrolled(place.service, victim, "Grace Hopper")
        killing = []

        def kill_its_node():
            killing.extend(asyncio.create_task(node.stop()) for node in nodes.nodes if in_a_call(node.pid))

        for _ in range(2):
            await place.call("verify", keying(place, stranger, locked, improvise=on_hearing("words/", Leave)))
        record = await place.call(
            "verify", keying(place, stranger, locked, improvise=on_hearing("words/", kill_its_node))
        )
        assert await asyncio.gather(*killing) == [-signal.SIGKILL]
        assert (record.variables["branch"], record.result, record.variables["user"]) == ("reception", "error", "")

        assert (await place.call("verify", keying(place, victim, locked))).result == "locked"
        assert (await as_owner(lambda: place.call("verify", keying(place, owner, number)))).result == "accepted"
        assert [await status(f"{nodes.url}/sign-in") for _ in range(4)] == [200] * 4


@scenario(long=True)
async def test_a_machines_nodes_share_the_port_replace_a_dead_one_and_let_calls_finish():
    async with site("nodes = 2", own_process=True) as place:
        owner, audio = voices()[0], place.service.settings.pbx.audio.port
        number, supervisor = await enrolled(place.service, owner), psutil.Process(place.process.pid)

        def node(index):
            with contextlib.suppress(psutil.Error):
                return next((each for each in supervisor.children() if audio + index in ports_of(each)), None)

        first, second = node(0), node(1)
        first.suspend()
        assert (await as_owner(lambda: place.call("verify", keying(place, owner, number)))).result == "accepted"
        replacement = await until(lambda: (found := node(0)) != first and found, seconds=120)
        assert "Node 0 ended with status -9" in place.process.complaints()

        await until(lambda: len(ports_of(replacement)) == 3, seconds=120)
        stopping = []

        def terminate():
            stopping.append(asyncio.create_task(place.process.stop(signal.SIGTERM)))

        record = await place.call("verify", keying(place, owner, number, improvise=on_hearing("number", terminate)))
        assert record.variables["reason"] in ("voice", "wrong_voice")
        assert await stopping[0] == 0
        assert not (second.is_running() or replacement.is_running())


@scenario()
async def test_without_a_node_calls_are_turned_away_and_nodes_do_not_outlive_their_supervisor():
    async with site("nodes = 2", own_process=True) as place:
        nodes = psutil.Process(place.process.pid).children()
        assert len(nodes) == 2

        # With every node gone, and a mistake that keeps new ones from starting, calls do not queue in silence.
        (place.service.data / "voicelatch.key").rename(moved := place.service.data / "moved")
        for node in nodes:
            node.kill()
        assert (await place.call("verify", keying(place, voices()[0], "0#"))).variables == FAILURE
        await until(lambda: "voicelatch.key" in place.process.complaints(), seconds=120)
        moved.rename(place.service.data / "voicelatch.key")

        nodes = await until(psutil.Process(place.process.pid).children)
        os.kill(place.process.pid, signal.SIGKILL)
        await until(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in nodes))


def test_systemd_accepts_the_unit_and_waits_for_calls_to_finish(tmp_path):
    from ivr.node.process import GRACE_SECONDS

    text, unit = (DEPLOY / "voicelatch.service").read_text(), configparser.ConfigParser()
    unit.read_string(text)
    assert unit.getint("Service", "TimeoutStopSec") > GRACE_SECONDS
    assert (unit["Service"]["Type"], unit.getint("Service", "WatchdogSec")) == ("notify", 10)
    assert "-HUP $MAINPID" in unit["Service"]["ExecReload"]
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd-analyze")
    (copy := tmp_path / "voicelatch.service").write_text(text.replace("/opt/voicelatch/bin/voicelatch", VOICELATCH))
    verified = subprocess.run(["systemd-analyze", "verify", copy], capture_output=True, text=True)
    assert verified.returncode == 0
    assert "voicelatch.service" not in verified.stderr
