"""Many real SIP calls at once, with the service, Asterisk and the callers all on this machine.

    python -m benchmarks.load [--at-once 100] [--calls 500] [--nodes 1] [--rounds 1] [--compare] [--no-asterisk]

Each line dials again as soon as its call has ended. One call in ten is an impostor's. `--compare` then puts every call
through an idle copy of the site, with the same phrases and the same speech, and counts the decisions that differ.
`--rounds` parts the calls with a minute's rest, to show the memory that stays when no call is in progress.
`--no-asterisk` connects the callers straight to the service, which leaves it more of the machine.
"""

import argparse
import asyncio
import itertools
import shutil
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.calls import replies
from benchmarks.populating import after_enrolment, populate
from benchmarks.rehearsal import rehearse_call
from benchmarks.speech_sets import folder
from benchmarks.stand_in import verify_without_asterisk
from ivr.access.service import Service
from ivr.audio.simulation import through_codec
from ivr.dialog.prompts import WORDS, PromptBook
from ivr.node.process import run_loop
from ivr.sandbox.caller import Caller
from ivr.sandbox.site import temporary_site
from ivr.sandbox.voices import recorded_voices
from ivr.vocabulary import Vocabulary

# These callers fail far more often than a real site's, and all from one account. Six voices play all the users, so
# each would soon be barred as one voice that tries many.
UNTHROTTLED = """
[privacy]
keep_refused_voice_days = 0

[throttle]
caller_burst = 1000
caller_per_minute = 600
access_point_burst = 10000
access_point_per_minute = 6000
"""
DECIDED = ("accepted", "rejected")
MOST_USERS = 1002
RAMP_SECONDS = 10
REST_SECONDS = 65


@dataclass
class Remembering(Caller):
    said: list = field(default_factory=list)

    def utterance(self, takes):
        self.said.append(super().utterance(takes))
        return self.said[-1]


class Crowd:
    """Callers for a site of many users. Nobody says the same take twice to one user."""

    def __init__(self, site, count, caller=Caller):
        self._ear, self._caller = site.ear, caller
        self._recorded = recorded_voices(folder() / "callers.csv")
        self._users = populate(site.service, self._recorded, count)
        self._voices = {}

    def caller(self, turn):
        """And whether they are an impostor."""
        user, impostor = turn % len(self._users), turn % 10 == 9 - turn // len(self._users) % 10
        voice = self._recorded[(user + impostor * (1 + turn // 10 % 5)) % len(self._recorded)]
        voice = self._voices.setdefault((user, voice.name), after_enrolment(voice))
        return self._caller(self._ear, voice, {"number": self._users[user].number}), impostor


async def keep_busy(lines, turns, call):
    """`call(turn)` for every turn, so many at a time."""

    async def line(index):
        await asyncio.sleep(RAMP_SECONDS * index / lines)
        for turn in turns:
            await call(turn)

    await asyncio.gather(*map(line, range(lines)))


def family(pid):
    return [process := psutil.Process(pid), *process.children(recursive=True)]


def cpu_seconds(site):
    service, asterisk = (
        sum(sum(process.cpu_times()[:2]) for process in family(pid))
        for pid in (site.process.pid, site.pbx.asterisk.pid)
    )
    return np.array([time.monotonic(), service, asterisk, time.process_time(), psutil.cpu_times().steal])


def footprint(site):
    processes = family(site.process.pid)
    megabytes = sum(process.memory_info().rss for process in processes) / 1e6
    return f"{megabytes:.0f} MB, {sum(process.num_fds() for process in processes)} file descriptors"


def differences_when_idle(data, calls):
    differing, prompts = Counter(), PromptBook.load()
    with Service.open(data) as service:
        digits, draw = service.vocabulary("digits"), Vocabulary.challenge
        service.background.submit = lambda job, owed=False: None
        for record, _ in calls:
            loaded = record.caller
            asked = ([name.removeprefix(WORDS) for name in names if WORDS in name] for names in loaded.heard)
            phrases = (digits.phrase(words) for words, _ in itertools.groupby(filter(None, asked)))
            said = (replace(each, samples=through_codec(each.samples, "ALAW")) for each in loaded.said)

            def as_before(_, names, said=said):
                return next(said, None) if WORDS in names[-1] else None

            def same_phrase(self, phrases=phrases, **rules):
                return next(phrases, None) or draw(self, **rules)

            with patch.object(Vocabulary, "challenge", same_phrase):
                caller = Caller(loaded.ear, loaded.voice, loaded.keys, improvise=as_before)
                idle = rehearse_call(service.verification(), caller, prompts)
            if idle.result != record.result:
                differing[f"{record.result} under load, {idle.result} when idle"] += 1
    return differing


async def measure(options, spare):
    settings = f"max_calls = 1000\nnodes = {options.nodes}\n{UNTHROTTLED}"
    async with temporary_site(settings, own_process=True) as site:
        await site.process.stop()
        crowd = Crowd(site, min(options.calls, MOST_USERS), Remembering if options.compare else Caller)
        if options.compare:
            shutil.copytree(site.service.data, spare, dirs_exist_ok=True)
        await site.process.start()
        print(f"Before any call: {footprint(site)}", flush=True)
        calls, marks, stretch = [], {}, max(options.calls // 10, options.at_once)

        rounds = [each.tolist() for each in np.array_split(np.arange(options.calls), options.rounds)]

        async def call(turn):
            if turn in (options.at_once, rounds[0][-1]):
                marks[turn] = cpu_seconds(site)
            if turn and (turn + 1) % stretch == 0 and calls:
                latest = [record for record, _ in calls[-stretch:]]
                print(f"At call {turn + 1}: {footprint(site)}; {replies(latest)}", flush=True)
            caller, impostor = crowd.caller(turn)
            agi = site.service.settings.pbx.agi
            dialled = verify_without_asterisk(agi, caller) if options.no_asterisk else site.call("verify", caller)
            calls.append((await dialled, impostor))

        for turns in rounds:
            await keep_busy(options.at_once, iter(turns), call)
            if options.rounds > 1:
                await asyncio.sleep(REST_SECONDS)
                print(f"At rest after {len(calls)} calls: {footprint(site)}", flush=True)
        report(options, calls, marks)
        print(site.process.complaints(), end="")
    return calls


def report(options, calls, marks):
    records = [record for record, _ in calls]
    print(f"{len(calls)} calls, {options.at_once} at once; dropped: {sum(r.result not in DECIDED for r in records)}")
    for who, impostors in (("Owners", False), ("Impostors", True)):
        ends = (f"{r.result}/{r.variables.get('reason')}" for r, impostor in calls if impostor == impostors)
        print(f"{who}: {dict(Counter(ends))}")
    print(f"{replies(records)}; calls last a median of {np.median([record.seconds for record in records]):.1f} s")
    if len(marks) == 2:
        wall, *spent = marks[max(marks)] - marks[min(marks)]
        print(
            "Cores used by the service, Asterisk, the callers, and other machines:",
            *(f"{each / wall:.2f}" for each in spent),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--at-once", type=int, default=100)
    parser.add_argument("--calls", type=int, default=500)
    parser.add_argument("--nodes", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--compare", action="store_true")
    parser.add_argument("--no-asterisk", action="store_true")
    options = parser.parse_args()
    if options.compare and options.calls > MOST_USERS:
        parser.error(f"--compare needs a user for each call, and so at most {MOST_USERS} calls")
    with tempfile.TemporaryDirectory() as spare:
        calls = run_loop(measure(options, spare))
        if options.compare:
            differing = differences_when_idle(spare, calls)
            print(f"Decisions that differ when idle: {differing.total()} of {len(calls)}", dict(differing) or "")


if __name__ == "__main__":
    main()
