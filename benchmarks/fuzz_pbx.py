"""Fuzzes the AGI and AudioSocket parsers with mutations of real traffic, for so many seconds of CPU time.

    python -m benchmarks.fuzz_pbx agi|audiosocket [--seconds 600] [--seed 0]

Any exception but the parser's own refusal is a failure, as is a result that depends on how the stream was cut.
"""

import argparse
import asyncio
import random
import time
from collections import Counter
from itertools import pairwise

from ivr.dialog.line import HangUp
from ivr.pbx.agi import LONGEST_LINE, AgiError, Channel, command_line
from ivr.pbx.audiosocket import AudioSocketError, Decoder, Message, MessageKind
from ivr.pbx.versions import Version

AGI = [
    b"agi_network: yes\nagi_channel: PJSIP/door-00000001\nagi_version: 22.10.1+dfsg\nagi_callerid: 201\n"
    b"agi_calleridname: Zo\xc3\xab\nagi_arg_1: verify\nagi_arg_2: door\n\n",
    b"200 result=0\n",
    b"100 result=0 Trying...\n",
    b"200 result=-1 (hangup) endpos=160\n",
    b"HANGUP\n",
    b"520-Invalid command syntax.  Proper usage follows:\nUsage\n520 End of proper usage.\n",
    b"511 Command Not Permitted on a dead channel\n",
]
AUDIOSOCKET = [
    bytes(Message(kind, bytes(length)))
    for kind, length in (
        (MessageKind.UUID, 16),
        (MessageKind.AUDIO, 320),
        (MessageKind.AUDIO, 2),
        (MessageKind.KEY, 1),
        (MessageKind.ERROR, 1),
        (MessageKind.END, 0),
    )
]
ODD = [b"\n", b"\r\n", b"\0", b"\xff", b":", b'"', b"\\", b"-", b"9" * 5000, b"\xd9\xa3", b"\xe2\x80\xa8", b"\x1f\x40"]


def mutant(rng, seeds):
    data = bytearray(seeds[0] + b"".join(rng.choices(seeds[1:], k=rng.randrange(8))))
    for _ in range(rng.choice((0, 1, 1, 2, 3, 10))):
        start = rng.randrange(len(data) + 1)
        piece = data[rng.randrange(len(data) + 1) :][: rng.randrange(40)]
        data[start : start + rng.choice((0, 1, 1, 5, 100))] = rng.choice(
            (b"", rng.randbytes(1), rng.randbytes(8), rng.choice(ODD), rng.choice(seeds), piece * rng.choice((1, 70)))
        )
    return bytes(data)


class Discard:
    def write(self, line):
        assert line.count(b"\n") == 1 and b"\r" not in line and b"\0" not in line, line


async def agi(data, rng):
    reader = asyncio.StreamReader(LONGEST_LINE)
    reader.feed_data(data)
    reader.feed_eof()
    channel = Channel(reader, Discard())
    try:
        request = await channel.request()
    except AgiError, HangUp:
        return "refused"
    Version.parse(request.get("version"))
    Discard().write(command_line("SET VARIABLE", "X", data.decode(errors="surrogateescape")))
    for _ in range(20):
        try:
            assert isinstance(await channel.execute("Wait", request.get("calleridname")), int)
        except AgiError:
            continue
        except HangUp:
            break
    return "read"


async def audiosocket(data, rng):
    def decoded(cuts):
        decoder = Decoder()
        try:
            return [each for start, end in pairwise([0, *cuts, len(data)]) for each in decoder.feed(data[start:end])]
        except AudioSocketError:
            return None

    whole = decoded([])
    assert whole == decoded(sorted(rng.randrange(len(data) + 1) for _ in range(5)))
    assert data.startswith(b"".join(map(bytes, whole or [])))
    return "refused" if whole is None else "read"


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parser", choices=("agi", "audiosocket"))
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    target, seeds = (agi, AGI) if arguments.parser == "agi" else (audiosocket, AUDIOSOCKET)
    rng, outcomes, began = random.Random(arguments.seed), Counter(), time.process_time()
    try:
        while time.process_time() - began < arguments.seconds:
            data = mutant(rng, seeds)
            outcomes[await target(data, rng)] += 1
            await asyncio.sleep(0)  # lets the loop drop the cancelled time-outs
    except Exception:
        print(f"Failed on {data!r}")
        raise
    finally:
        print(f"{arguments.parser}: {dict(outcomes)} in {time.process_time() - began:.0f} s of CPU")


if __name__ == "__main__":
    asyncio.run(main())
