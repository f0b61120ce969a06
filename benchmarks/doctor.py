"""Faults in the PBX and the settings, one at a time, and what `voicelatch doctor` says of each.

    python -m benchmarks.doctor [--command]

It needs root, iproute2 and nftables: the PBX is a real Asterisk in a network namespace of its own.
"""

import argparse
import time

from ivr.node.process import run_loop
from tests.calls.faults import FAULTS, complaints, connected, having
from tests.calls.stage import VOICELATCH, command


async def by_command(place):
    _, said = await command(VOICELATCH, "doctor", "--data", place.data)
    return [line for line in said.splitlines() if line.startswith("FAIL")]


async def measure(check):
    named = 0
    for version in (22, 16):
        async with connected(version) as place:
            for fault in (fault for fault in FAULTS if fault.version == version):
                async with having(place, fault):
                    lines = await check(place)
                named += (found := any(fault.named_by in line for line in lines))
                print(f"{'named' if found else 'MISSED'}: {fault.name}", *lines, sep="\n    ", flush=True)
            began = time.monotonic()
            print(f"Asterisk {version}, all mended: {await check(place)} in {time.monotonic() - began:.1f} s")
    print(f"{named} of {len(FAULTS)} named")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--command", action="store_true", help="run the command, and not the console's Check now")
    run_loop(measure(by_command if parser.parse_args().command else complaints))
