"""How long it takes to sync and invite a large staff, against OpenLDAP and an SMTP server, both over StartTLS.

One of the mailed codes then enrols over SIP. That user passes, leaves the directory, and is refused.

    python -m benchmarks.roll_out [--people 5000]
"""

import argparse

from ivr.node.process import run_loop
from tests.calls.test_roll_out import roll_out


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--people", type=int, default=5000)
    seconds = run_loop(roll_out(parser.parse_args().people))
    print("| Step | Seconds |\n|---|---|", *(f"| {step} | {each:.1f} |" for step, each in seconds.items()), sep="\n")
    print("A mailed code enrolled over SIP, and the leaver's next call was refused.")


if __name__ == "__main__":
    main()
