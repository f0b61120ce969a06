"""Every feature through every interface, at a usual size and at ten times that.

    python -m benchmarks.interfaces [site] [training]

site      1,000 users and 100,000 log rows, then ten times both. Every user has an ID word and one in 16 a voice, all
          copied from six real speakers. Calls are real SIP calls, and the API is a running `voicelatch serve`.
training  `evaluate`, `world train` and `world adapt`. VOICELATCH_PEER adds the peer's time beside `evaluate`.

Times are elapsed ones. Memory is the peak of the command's process.
"""

import asyncio
import csv
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import httpx2
import numpy as np
import psutil

from benchmarks.populating import after_enrolment, fill_log, populate
from benchmarks.speech_sets import folder
from ivr.access.operators.tokens import Tokens
from ivr.access.service import Service
from ivr.api import Voicelatch
from ivr.audio.files import encode_wav
from ivr.node.process import run_loop
from ivr.roles import Role
from ivr.sandbox.caller import Caller, Leave, spoken
from ivr.sandbox.site import temporary_site
from ivr.sandbox.voices import recorded_voices
from ivr.scoring.voiceprint import Reference
from ivr.training.manifest import read_manifest, split_words

SETTINGS = '[access_points.default]\n[access_points.door]\nidentify = "id_word"'
# A child's peak memory starts at its parent's, so a small process stands between this one and the command.
WITH_PEAK = (
    "import os, subprocess, sys\n"
    "_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)\n"
    "print(used.ru_maxrss), sys.exit(bool(status))"
)
rng = np.random.default_rng(0)
table = defaultdict(list)


def note(job, seconds, megabytes=None):
    shown = f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.0f} ms"
    table[job].append(shown + (f", {megabytes:,.0f} MB" if megabytes else ""))
    print(job, table[job][-1], file=sys.stderr, flush=True)


def print_table():
    print("| Job | Usual size | Ten times |\n|---|---|---|")
    print(*(f"| {job} | {' | '.join(cells)} |" for job, cells in table.items()), sep="\n")


def timed(job, work, times=5):
    spans = []
    for _ in range(times):
        began, result = time.perf_counter(), work()
        spans.append(time.perf_counter() - began)
    note(job, statistics.median(spans))
    return result


def program(job, *line):
    began = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", WITH_PEAK, *map(str, line)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    note(job, time.perf_counter() - began, int(done.stdout) / 1000)


def command(words, *more, job=None):
    program(job or f"`{words}`", Path(sys.executable).with_name("voicelatch"), *words.split(), *more)


def recording(voice, words):
    return encode_wav(spoken([voice.say(word) for word in words], rng, margin=0.2))


async def calls(site, users, voices):
    await site.process.stop()
    began = time.perf_counter()
    await site.process.start()
    seconds, supervisor = time.perf_counter() - began, psutil.Process(site.process.pid)
    in_use = supervisor.memory_full_info().uss + supervisor.children()[0].memory_info().rss
    note("`serve`, until ready", seconds, in_use / 1e6)

    async def first_reply(turn, point="default", **manner):
        record = await site.call(
            "verify", Caller(site.ear, voices[turn], {"number": users[turn].number}, **manner), point
        )
        return record.caller.reply_seconds[0]

    def leave(_, names):
        return Leave() if "challenge" in names else None

    note("Call: reply to a triplet, in the first call", await first_reply(0))
    note("Call: the same, in later calls", statistics.median([await first_reply(0) for _ in range(3)]))
    replies = [await first_reply(turn, "door", improvise=leave) for turn in range(3)]
    note("Call: reply to an ID word", statistics.median(replies))


def api(site, users, voices):
    url = re.findall(r"http://[\d.:]+", site.process.printed)[-1]
    token = Tokens(site.service.store).add("benchmark", Role.ADMIN, actor="benchmark")
    with httpx2.Client(base_url=f"{url}/api/v1", headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http:

        def request(method, path, **body):
            return http.request(method, path, timeout=60, **body).raise_for_status()

        timed("API: add a user", lambda: request("POST", "/users", json={"name": "Ada"}))
        timed("API: search the users", lambda: request("GET", "/users?q=user+99"))
        timed("API: an enrolment code", lambda: request("POST", f"/users/{users[-1].number}/codes", json={}))
        timed("API: one user's log", lambda: request("GET", f"/log?user={users[-1].number}"))
        claims, issued = iter(users), []
        timed(
            "API: a challenge",
            lambda: issued.append(request("POST", "/challenges", json={"user": next(claims).number})),
        )
        uploads = iter(
            [
                (
                    each.json()["id"],
                    [("audio", ("a.wav", recording(voice, p["words"]))) for p in each.json()["phrases"]],
                )
                for each, voice in zip(issued, voices, strict=False)
            ]
        )
        timed(
            "API: its answers", lambda: request("POST", f"/challenges/{(up := next(uploads))[0]}/answers", files=up[1])
        )
        time.sleep(5)  # for the adaptation that follows them
        timed("API: erase a user", lambda: request("DELETE", f"/users/{users[-1].number}"), 1)


def in_python(site, voice):
    with Voicelatch(site.service.data) as latch:
        takes = [(phrase, recording(voice, split_words(phrase))) for phrase in latch.script()]
        timed("Python: enrol", lambda: latch.enrol(latch.add_user("Ada"), takes), 3)
        latch.enrol(user := latch.add_user("Ada"), takes)
        timed("Python: verify", lambda: latch.verify(user, lambda phrase: recording(voice, split_words(phrase))), 3)
    said = spoken([voice.say_id_word()], rng, margin=0.2)
    timed("Python: identify an ID word", lambda: site.service.id_words.identify(said), 9)


def commands(data, scratch, count):
    with (people := scratch / "people.csv").open("w") as file:
        csv.writer(file).writerows([("name", "external_id"), *((f"New {n}", f"N-{n}") for n in range(count))])
    command("--help")
    for words in ("user add Ada", "user list", "log", "key rotate"):
        command(words, "--data", data)
    command("backup", scratch / "site.zip", "--data", data)
    command("restore", scratch / "site.zip", "--key", data / "voicelatch.key", "--data", scratch / "restored")
    command("user import", people, "--data", data, job="`user import` of as many again")


async def whole_site(scale):
    recorded = recorded_voices(folder() / "callers.csv")
    async with temporary_site(SETTINGS, own_process=True) as site:
        users = populate(site.service, recorded, 1000 * scale, with_a_voice=60 * scale)
        fill_log(site.service, users, 100_000 * scale)
        voices = list(map(after_enrolment, recorded))
        await calls(site, users, voices)
        await asyncio.to_thread(api, site, users[len(voices) :], voices)
        await site.process.stop()
        in_python(site, voices[1])
        with tempfile.TemporaryDirectory() as scratch:
            commands(site.service.data, Path(scratch), len(users))


def site():
    for scale in (1, 10):
        run_loop(whole_site(scale))


def first_rows(manifest, count, out):
    with manifest.open() as source, out.open("w") as target:
        rows = list(csv.DictReader(source))[:count]
        writer = csv.DictWriter(target, rows[0])
        writer.writeheader()
        writer.writerows(row | {"path": manifest.parent / row["path"]} for row in rows)
    return out


def site_of_callers(data, count):
    """Of `phone`'s callers, several times over if need be."""
    takes = defaultdict(list)
    for clip in read_manifest(folder() / "bench/phone/enrol.csv"):
        takes[clip.speaker].append(Reference(clip.samples, clip.words))
    with Service.open(data, create=True) as service:
        words = set(service.vocabulary("digits").words)
        complete = [own for own in takes.values() if words <= {word for take in own for word in take.words}]
        for index in range(count):
            service.enrol(service.people.add("Caller").number, "digits", complete[index % len(complete)])
    return data


def training():
    phone = folder() / "bench" / "phone"
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            manifests = phone / "enrol.csv", first_rows(phone / "test.csv", 60 * scale, scratch / "test.csv")
            command("evaluate", *manifests, job="`evaluate`: 36 users, 60 triplets")
            if peer := os.environ.get("VOICELATCH_PEER"):
                program(
                    "The peer on the same, with no word or replay check",
                    *shlex.split(peer),
                    *manifests,
                    scratch / "out",
                )
            corpus = first_rows(folder() / "train" / "commands.csv", 1000 * scale, scratch / "corpus.csv")
            command("world train", corpus, "--out", scratch / "world", job="`world train`: 1,000 words")
            command(
                "world adapt", "--data", site_of_callers(scratch / "data", 12 * scale), job="`world adapt`: 12 users"
            )


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (site, training)}
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
    print_table()
