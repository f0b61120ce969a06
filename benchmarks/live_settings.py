"""An access point is changed in the console, and the settings reloaded, under real calls on two nodes.

    python -m benchmarks.live_settings [--at-once 40]

The nodes are on PostgreSQL behind HAProxy. The change is saved on the first node as soon as all the calls have begun,
and admits only a group that none of the callers is in. Six more calls follow it at once.
"""

import argparse
import asyncio
import time
from collections import Counter

import psutil

from benchmarks.load import DECIDED, UNTHROTTLED, Crowd
from ivr.node.process import run_loop
from tests.calls.cluster import cluster
from tests.calls.foreign import Administrator
from tests.calls.stage import VOICELATCH, command
from tests.postgres import running_postgres

AGI_PORT = 4573
NEXT_CALLS = 6


def calls_on(node):
    connections = psutil.Process(node.pid).children()[0].net_connections()
    return sum(each.laddr.port == AGI_PORT and bool(each.raddr) for each in connections)


async def measure(database, at_once):
    crowds = []
    async with (
        cluster(database, UNTHROTTLED, lambda site: crowds.append(Crowd(site, at_once + NEXT_CALLS))) as nodes,
        Administrator(nodes.urls[0]) as console,
    ):
        site, (crowd,) = nodes.site, crowds
        await console.sign_up(nodes.nodes[0].printed + nodes.nodes[1].printed)

        def call(turn):
            return asyncio.create_task(site.call("verify", crowd.caller(turn)[0]))

        def started():
            return len(site.service.log.search(limit=1000))

        before = []
        for turn in range(at_once):
            before.append(call(turn))
            await asyncio.sleep(0.05)
        while await asyncio.to_thread(started) < at_once:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        began = time.monotonic()
        await console.fill_in("/access-points/edit/default", groups="nobody")
        print(f"Saved in {time.monotonic() - began:.2f} s, with {[*map(calls_on, nodes.nodes)]} calls on the nodes")
        after = [call(at_once + turn) for turn in range(NEXT_CALLS)]
        status, said = await command(VOICELATCH, "reload", "--data", site.service.data)
        print(f"{said}`reload` ended with status {status} and {[*map(calls_on, nodes.nodes)]} calls on the nodes")
        old, new = await asyncio.gather(*before), await asyncio.gather(*after)
        for node in nodes.nodes:
            node.errors.seek(0)
            print(f"Denied by the new rule on one node: {node.errors.read().count(b'not_in_group')}")
            print(node.complaints(), end="")

    for name, records in (("In progress", old), ("Begun afterwards", new)):
        print(f"{name}: {dict(Counter((each.result, each.variables.get('reason')) for each in records))}")
    print(f"Dropped: {sum(each.result not in DECIDED for each in old)} of {len(old)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--at-once", type=int, default=40)
    with running_postgres() as postgres:
        run_loop(measure(postgres.new_database(), parser.parse_args().at_once))


if __name__ == "__main__":
    main()
