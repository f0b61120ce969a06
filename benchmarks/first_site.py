"""From an empty site and an Asterisk that has never heard of it to a verified call at each of two access points.

    python -m benchmarks.first_site [--asterisk 16] [--freepbx]

Everything is done through the console's forms and by pasting what they show, and the user enrols by a real call.
It needs root and iproute2: the PBX is in a network namespace of its own.
"""

import argparse
import re
import time

from ivr.node.process import run_loop
from ivr.sandbox.caller import Caller
from tests.calls.foreign import premises
from tests.calls.stage import voices


async def measure(version, freepbx):
    async with premises(version, freepbx=freepbx) as place:
        console, owner, began = place.console, voices()[0], time.monotonic()
        queue = "ext-queues,400,1" if freepbx else "support,s,1"
        await place.connect()
        for name, number in (("help-desk", "502"), ("gate", "501")):
            routing = {"dialplan__verify": number, "dialplan__enrol": f"6{number}", "dialplan__accepted": queue}
            await console.fill_in("/access-points/new", name=name, **routing)
        await place.paste()
        print({mark: len(texts) for mark, texts in (await console.check()).items()})

        number = re.search(r"/people/(\d{6})", await console.fill_in("/people/new", name="Example User"))[1]
        page = await console.fill_in(f"/people/{number}", f"/people/{number}/code")
        keys = {"number": number, "code": re.search(r'class="secret">([\d ]+)<', page)[1].replace(" ", "")}
        for extension in ("6502", "502", "501"):
            record = await place.dial(extension, Caller(place.ear, owner, keys))
            print(f"{extension}: last heard {record.caller.heard[-1]}; {record.variables}")
        print(f"{time.monotonic() - began:.0f} s in all. The service's log:\n{place.node.complaints()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--asterisk", type=int, choices=(16, 22), default=22)
    parser.add_argument("--freepbx", action="store_true")
    options = parser.parse_args()
    run_loop(measure(options.asterisk, options.freepbx))


if __name__ == "__main__":
    main()
