"""Faults in the PBX and the settings, one at a time, and what `voicelatch doctor` says of each.

    python -m benchmarks.doctor

It needs root, iproute2 and nftables: the PBX is a real Asterisk in a network namespace of its own.
"""

import time

from ivr.node.process import run_loop
from tests.calls.faults import FAULTS, complaints, connected, having
from tests.calls.stage import VOICELATCH, command


async def measure():
    named = 0
    for version in (22, 16):
        async with connected(version) as place:
            began = time.monotonic()
            status, _ = await command(VOICELATCH, "doctor", "--data", place.data)
            print(f"Asterisk {version}, healthy: status {status} in {time.monotonic() - began:.1f} s", flush=True)
            for fault in (fault for fault in FAULTS if fault.version == version):
                async with having(place, fault):
                    status, said = await command(VOICELATCH, "doctor", "--data", place.data)
                lines = [line for line in said.splitlines() if line.startswith("FAIL")]
                named += (found := status == 1 and any(fault.named_by in line for line in lines))
                print(f"{'named' if found else 'MISSED'}: {fault.name}", *lines, sep="\n    ", flush=True)
            print(f"Faults left after mending all: {await complaints(place)}")
    print(f"{named} of {len(FAULTS)} named")


if __name__ == "__main__":
    run_loop(measure())
