"""The service and its commands on a site with many users and a long log.

Every user has an ID word, copied from a few real ones. Only 60 have a voice, as a call reads no more than one and the
site's sample; a backup of a real site is larger by about 1 MB a user.

    python -m benchmarks.large_site [--users 10000] [--log-rows 1000000] [--database URL]
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
from sqlalchemy import insert, select

from benchmarks.speech_sets import joined
from ivr import clock
from ivr.access import housekeeping
from ivr.access.erasure import id_words_changed
from ivr.access.references import read_model
from ivr.access.service import Service
from ivr.access.steps import Ask
from ivr.sandbox.voices import digit_voices
from ivr.scoring.voiceprint import Reference
from ivr.store.tables import ID_WORD, Attempt, Voice, VoiceModel

WITH_A_VOICE = 60
BATCH = 20_000
START = "import sys; from ivr.access.service import Service; Service.open(sys.argv[1]).warm_up()"
rng = np.random.default_rng(0)


def cpu_time():
    """Of this process and its children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(what, work, times=1):
    walls, cpus = [], []
    for _ in range(times):
        wall, cpu = time.perf_counter(), cpu_time()
        result = work()
        walls.append(time.perf_counter() - wall), cpus.append(cpu_time() - cpu)
    print(f"| {what} | {1000 * statistics.median(walls):,.0f} | {1000 * statistics.median(cpus):,.0f} |", flush=True)
    return result


def said(voice, words):
    return np.pad(joined(rng, map(voice.say, words)), 1600)


def copy_voices(service, vocabulary, users):
    with service.database.writing() as session:
        originals = session.scalars(select(Voice).filter_by(vocabulary=vocabulary)).all()
        models = [read_model(session, service.vault, voice) for voice in originals]
        voices = [
            Voice(user_id=user.id, vocabulary=vocabulary, stamp=originals[0].stamp, enrolled_at=clock.now())
            for user in users
        ]
        session.add_all(voices)
        session.flush()
        for voice in voices:
            sealed = service.vault.seal(session, VoiceModel.model, voice.user_id, models[voice.id % len(models)])
            session.add(VoiceModel(voice_id=voice.id, user_id=voice.user_id, model=sealed))
        id_words_changed(session)


def fill_log(service, users, count):
    answers = [{"words": "four nine one", "verdict": "match", "score": 9.1, "flaw": None}]
    same = {"kind": "verification", "via": "call", "access_point": "default", "channel": "PJSIP/door-1", "seconds": 6.0}
    same |= {"result": "accepted", "reason": "voice", "answer_count": 1, "answers": answers}
    first, gap = clock.now() - timedelta(days=300), timedelta(days=300) / count
    for start in range(0, count, BATCH):
        rows = [
            same | {"started_at": first + row * gap, "user_id": users[row % len(users)].id, "caller_id": str(row % 500)}
            for row in range(start, min(start + BATCH, count))
        ]
        with service.database.writing() as session:
            session.execute(insert(Attempt.__table__), rows)


def call(service, number, voice):
    conversation = service.verification()
    step = conversation.start()
    while isinstance(step, Ask):
        step = conversation.reply(said(voice, step.phrase.words) if step.speech else number)
    return step


def measure(data, user_count, log_rows):
    with Service.open(data, create=True) as service:
        digits = service.vocabulary("digits")
        voices = digit_voices(digits.words, 4)
        people = [{"name": f"User {index}", "external_id": f"S-{index}"} for index in range(user_count)]
        users = timed(f"Add {user_count:,} users", lambda: service.people.add_all(people))
        for user, voice in zip(users, voices, strict=False):
            references = [Reference(said(voice, each.words), each.words) for each in digits.script()]
            service.enrol(user.number, "digits", references, [np.pad(voice.say_id_word(), 1600) for _ in range(3)])
        copy_voices(service, "digits", users[len(voices) : WITH_A_VOICE])
        copy_voices(service, ID_WORD, users[len(voices) :])
        fill_log(service, users, log_rows)

        timed("Warm up", service.warm_up)
        timed("An ID word", lambda: service.id_words.identify(np.pad(voices[0].say_id_word(), 1600)), 9)
        callers = iter(zip(users, voices, strict=False))
        for what, times in (("The first call", 1), ("A later call", 3)):
            timed(
                f"{what}, from number to result",
                lambda: call(service, (each := next(callers))[0].number, each[1]),
                times,
            )
        service.drain()
        timed("Search the users", lambda: service.people.search("user 99", limit=50), 5)
        timed("One user's calls", lambda: service.log.search(user_id=users[-1].id), 5)
        timed("A day's calls", lambda: service.log.search(until=clock.now() - timedelta(days=200)), 5)
        timed("Housekeeping", lambda: housekeeping.expire(service.store))
        timed("Erase a user", lambda: service.people.erase(users[-1].number))
        timed("The directory after that", service.id_words.directory)

    timed(
        "A new process, until ready for calls", lambda: subprocess.run([sys.executable, "-c", START, data], check=True)
    )
    for command in (
        ["user", "add", "Ada"],
        ["user", "list"],
        ["log"],
        ["key", "rotate"],
        ["backup", data / "site.zip"],
    ):
        line = [sys.executable, "-m", "ivr", *command, "--data", data]
        name = " ".join(word for word in command[:2] if isinstance(word, str))
        timed(f"`voicelatch {name}`", lambda line=line: subprocess.run(line, check=True, stdout=subprocess.DEVNULL))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=10_000)
    parser.add_argument("--log-rows", type=int, default=1_000_000)
    parser.add_argument("--database", help="an empty PostgreSQL database, in place of SQLite")
    options = parser.parse_args()
    print("| Job | Wall, ms | CPU, ms |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        storage = f'storage.database = "{options.database}"\n' if options.database else ""
        Path(scratch, "voicelatch.toml").write_text(
            f'{storage}[access_points.default]\n[access_points.door]\nidentify = "id_word"'
        )
        measure(Path(scratch), options.users, options.log_rows)


if __name__ == "__main__":
    main()
