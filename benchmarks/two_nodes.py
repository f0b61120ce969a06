"""Two nodes on PostgreSQL behind HAProxy, under load, and one of them killed.

python -m benchmarks.two_nodes [--at-once 40] [--calls 200]
"""

import argparse
import asyncio
import time
from collections import Counter

import psutil

from benchmarks.calls import replies
from benchmarks.load import DECIDED, UNTHROTTLED, Crowd, keep_busy
from ivr.node.process import run_loop
from ivr.sandbox.caller import Leave
from tests.calls.cluster import cluster
from tests.postgres import running_postgres

SETTINGS = f"[lockout]\nfirst_seconds = 3600\n{UNTHROTTLED}"
AGI_PORT = 4573


async def measure(database, options):
    crowds, calls = [], []
    async with cluster(database, SETTINGS, lambda site: crowds.append(Crowd(site, options.calls + 1))) as nodes:
        site, (doomed, survivor), (crowd,) = nodes.site, nodes.nodes, crowds

        await survivor.stop()
        for _ in range(site.service.settings.lockout.tries):
            guesser, _ = crowd.caller(options.calls)
            guesser.improvise = lambda _, names: Leave() if "challenge" in names else None
            await site.call("verify", guesser)
        await survivor.start()
        await asyncio.sleep(3)
        killed = {}

        async def call(turn):
            if turn == options.calls // 2:
                await asyncio.sleep(0.1)
                connections = psutil.Process(doomed.pid).children()[0].net_connections()
                killed["calls"] = sum(each.laddr.port == AGI_PORT and bool(each.raddr) for each in connections)
                killed["at"] = time.monotonic()
                await doomed.stop()
            (caller, impostor), began = crowd.caller(turn), time.monotonic()
            calls.append((await site.call("verify", caller), impostor, began, time.monotonic()))

        await keep_busy(options.at_once, iter(range(options.calls)), call)
        locked = await site.call("verify", crowd.caller(options.calls)[0])
        print(survivor.complaints(), end="")

    failed = [(record, began, ended) for record, _, began, ended in calls if record.result not in DECIDED]
    later = [(began - killed["at"], record) for record, _, began, _ in calls if began > killed["at"]]
    print(f"{len(calls)} calls, {options.at_once} at once. The killed node had {killed['calls']}.")
    print(
        f"Failed: {dict(Counter((r.result, r.variables.get('branch'), r.variables.get('user')) for r, *_ in failed))}"
    )
    print(f"The last of those was back in the dialplan {max(ended for *_, ended in failed) - killed['at']:.1f} s later")
    print(f"Calls begun after the kill: {dict(Counter(record.result for _, record in later))}")
    print(f"The first to be accepted began {min(s for s, r in later if r.result == 'accepted'):.2f} s after the kill")
    print(f"Impostors accepted: {sum(impostor and record.result == 'accepted' for record, impostor, *_ in calls)}")
    print(f"A user whom the killed node had locked out, on the other: {locked.result}")
    print(replies([record for record, *_ in calls]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--at-once", type=int, default=40)
    parser.add_argument("--calls", type=int, default=200)
    options = parser.parse_args()
    with running_postgres() as postgres:
        run_loop(measure(postgres.new_database(), options))


if __name__ == "__main__":
    main()
