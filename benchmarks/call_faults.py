"""Seeded faults in the middle of real calls: the service killed, Asterisk killed, the database gone, the disk full.

    sudo unshare --mount python -m benchmarks.call_faults [--faults 200] [--lanes 2] [--seed 0]

It needs root, for a small file system in its own mount namespace and for a PostgreSQL of its own. Each fault strikes
while an owner, an impostor and a newcomer are calling. One in eight is aimed at the moment the enrolment is stored.
"""

import argparse
import asyncio
import contextlib
import itertools
import random
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.resetting import reset_limits
from ivr.errors import InputError
from ivr.node.process import run_loop
from ivr.sandbox.asterisk import free_address
from ivr.sandbox.caller import Caller
from ivr.sandbox.site import enrol_without_a_call, temporary_site
from ivr.sandbox.voices import CallerVoice, digit_voices
from ivr.vocabulary import load_vocabularies

KINDS = ("service killed", "Asterisk killed", "database gone", "disk full")
# Without adaptation the owner's few takes can be used in every round.
SETTINGS = "[scoring]\nadaptation = false\n"
DIGITS = load_vocabularies()["digits"]


def run(*command):
    subprocess.run(list(map(str, command)), check=True, capture_output=True, cwd="/")


class Postgres:
    def __init__(self, folder):
        self.folder, self.port = folder / "postgres", free_address().port
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        shutil.chown(folder, "postgres")
        self.tool("initdb", "--no-sync", "--auth=trust", "--encoding=UTF8")

    def tool(self, name, *arguments):
        program = max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
        run("runuser", "-u", "postgres", "--", program, "-D", self.folder, *arguments)

    def start(self):
        self.tool("pg_ctl", "-l", self.folder / "log", "-o", f"-h 127.0.0.1 -p {self.port} -k {self.folder}", "start")

    def stop(self):
        self.tool("pg_ctl", "-m", "immediate", "stop")


def open_connections(ports):
    """To these ports, and still held by whoever listens on them."""
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    return sum(int(row[1][-4:], 16) in ports and row[3] in ("01", "08") for row in rows)


@contextlib.asynccontextmanager
async def struck_site(kind):
    """A site, with the functions that cause this kind of fault and that end it."""
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder, settings = Path(name), SETTINGS
        if kind == "disk full":
            run("mount", "-t", "tmpfs", "-o", "size=64m", "none", folder)
            stack.callback(run, "umount", "--lazy", folder)
        if kind == "database gone":
            postgres = await asyncio.to_thread(Postgres, folder)
            await asyncio.to_thread(postgres.start)
            stack.callback(postgres.stop)
            settings += f'[storage]\ndatabase = "{postgres.url}"\n'

        def fill():
            with site.service.database.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")  # or SQLite has room in its own journal
            with contextlib.suppress(OSError):
                (folder / "filler").write_bytes(bytes(64 * 2**20))

        def threaded(function):
            return lambda: asyncio.to_thread(function)

        async with temporary_site(settings, own_process=True, within=folder) as site:
            if kind == "service killed":
                yield site, site.process.stop, site.process.start
            elif kind == "Asterisk killed":
                yield site, lambda: site.pbx.asterisk.stop(kill=True), site.pbx.asterisk.start
            elif kind == "database gone":
                yield site, threaded(postgres.stop), threaded(postgres.start)
            else:
                yield site, threaded(fill), threaded((folder / "filler").unlink)


async def one_fault(site, strike, mend, number, voices, rng, tally, violations, kind):
    people, (owner, stranger) = (
        site.service.people,
        [CallerVoice(each.name, each.takes, each.id_word) for each in voices],
    )
    owner.used.update(dict.fromkeys(DIGITS.words, 3))
    reset_limits(site.service)
    newcomer = people.add("Newcomer").number
    code = people.issue_code(newcomer).digits
    takes, last_take = [], asyncio.Event()

    def count_takes(caller, names):
        takes.extend(name for name in names if name.startswith("words/"))
        if len(takes) >= 3 * len(DIGITS.words):
            last_take.set()

    enrolling = Caller(site.ear, CallerVoice(stranger.name, stranger.takes, ""), {"code": code}, improvise=count_takes)
    calls = {"newcomer": asyncio.create_task(site.call("enrol", enrolling))}
    if aimed := rng.random() < 0.125:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(last_take.wait(), 90)
    for role, voice in (("owner", owner), ("impostor", stranger)):
        calls[role] = asyncio.create_task(site.call("verify", Caller(site.ear, voice, {"number": number})))
    await asyncio.sleep(rng.uniform(1.5, 4) if aimed else rng.uniform(0.2, 9))
    await strike()
    await asyncio.wait(calls.values(), timeout=1 if kind == "Asterisk killed" else 6)
    for call in calls.values():
        call.cancel()
    records = await asyncio.gather(*calls.values(), return_exceptions=True)
    results = {role: getattr(record, "result", None) for role, record in zip(calls, records, strict=True)}
    await mend()

    ports = (site.service.settings.pbx.agi.port, site.service.settings.pbx.audio.port)
    for _ in range(100):
        if not open_connections(ports):
            break
        await asyncio.sleep(0.1)
    person = people.get(newcomer)
    broken = {
        "false acceptance": results["impostor"] == "accepted",
        "half-made user": bool(person.enrolments) != bool(person.consent_at),
        "lost enrolment": (results["newcomer"] == "enrolled" and not person.enrolments)
        or not people.get(number).enrolments,
        "leaked socket": open_connections(ports) > 0,
    }
    violations.update(f"{kind}: {name}" for name, happened in broken.items() if happened)
    tally.update(["faults", *(f"{role} {result or 'cut'}" for role, result in results.items())])
    tally["enrolments stored"] += bool(person.enrolments)
    people.erase(newcomer)


async def lane(kind, faults, voices, rng, tally, violations, starting):
    async with contextlib.AsyncExitStack() as stack:
        async with starting:
            site, strike, mend = await stack.enter_async_context(struck_site(kind))
        number, owner = (
            site.service.people.add("Owner").number,
            CallerVoice(voices[0].name, voices[0].takes, voices[0].id_word),
        )
        await asyncio.to_thread(enrol_without_a_call, site.service, number, owner)
        for _ in range(faults):
            await one_fault(site, strike, mend, number, voices, rng, tally, violations, kind)
        reset_limits(site.service)
        afterwards = [await site.call("verify", Caller(site.ear, owner, {"number": number})) for _ in range(2)]
        if all(record.result != "accepted" for record in afterwards):
            violations[f"{kind}: the owner no longer gets in"] += 1
        try:  # SIGTERM waits for every call's task, so one that has leaked shows here
            await asyncio.wait_for(site.process.stop(signal.SIGTERM), 20)
        except TimeoutError, InputError:
            violations[f"{kind}: leaked task"] += 1


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--lanes", type=int, default=3, help="sites at once for each kind of fault")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    voices, starting = digit_voices(DIGITS.words, 6), asyncio.Lock()
    pairs = itertools.pairwise(itertools.cycle(voices))
    tallies, violations = {kind: Counter() for kind in KINDS}, Counter()
    each = -(-arguments.faults // (len(KINDS) * arguments.lanes))
    lanes = [
        lane(
            kind,
            each,
            next(pairs),
            random.Random(f"{arguments.seed} {kind} {index}"),
            tallies[kind],
            violations,
            starting,
        )
        for kind in KINDS
        for index in range(arguments.lanes)
    ]
    try:
        failures = await asyncio.gather(*lanes, return_exceptions=True)
        violations.update(f"a site broke down: {failure!r}" for failure in failures if failure)
    finally:
        for kind, tally in tallies.items():
            print(f"{kind}: {dict(sorted(tally.items()))}")
        print("violations:", dict(violations) or "none")
    return bool(violations)


if __name__ == "__main__":
    sys.exit(run_loop(main()))
