"""A day on which one impostor tries 100 users 14 times each, at a keypad and at a door without one.

python -m benchmarks.attack_day [--orders N]

Real telephone speech goes through the real service and its database, at the default settings and by a simulated clock.
The site has the 36 callers of `phone`, each also 10% slower and faster, which makes other voices of them. Each caller
is the impostor in turn, against 100 users who are not made from their own voice: on their own line all day, and over
another simulated line in each of the 14 rounds. A recording is taken as the answer to whatever phrase was asked.

Playing every call of every day would take hours. So each is first scored by itself, and a day plays its first calls,
those that could pass on a quiet site, and a few before each of these. The rest could only have taught the service more
about the impostor. To show how the owners fare, the day's first two rounds are played in full, and each
owner calls once in them.
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import soxr

from benchmarks.speech_sets import real_line, speakers
from ivr import clock
from ivr.access.service import Service
from ivr.access.steps import Ask, Topic
from ivr.audio import RATE
from ivr.outcomes import Origin, Result
from ivr.scoring.fingerprint import History
from ivr.scoring.verdicts import Decision
from ivr.scoring.verification import Calibrated, Verification
from ivr.scoring.voiceprint import Reference
from ivr.store.queries.voices import voice_of
from ivr.store.queries.watch.phones import remember_phone
from ivr.store.tables import HeardAnswer, Lockout, Throttle
from ivr.store.watch_tables import RefusedVoice, WatchedVoice

SETTINGS = """
[scoring]
adaptation = false  # so that every day meets the same site

[access_points.keypad]
identify = "passed_number"

[access_points.door]
identify = "passed_number"
keypad = false
"""
PANEL = Origin("panel", "PJSIP/panel-00000001", authenticated=True)
"""Known for every user, which is the worst case: from any other phone, the PIN would always be needed."""
PIN, PINS = "2580", 10_000
SPEEDS = (1, 0.9, 1.1)
USERS, ROUNDS, ANSWERS = 100, 14, 4
FIRST_CALLS, CALLS_BEFORE, MORNING_ROUNDS = 10, 2, 2
BETWEEN_CALLS = timedelta(days=1) / (USERS * ROUNDS)


def at_speed(clip, speed):
    return replace(clip, samples=soxr.resample(clip.samples, RATE * speed, RATE))


class Site:
    def __init__(self, service):
        self.service, self.now = service, datetime(2030, 1, 7, tzinfo=UTC)
        clock.now = lambda: self.now
        self.engine = service.engines.of(service.vocabulary("digits"))
        self.hear = self.engine.hear
        self.users = [self.enrol(speaker, speed) for speed in SPEEDS for speaker in speakers("phone", "enrol")]
        self.engine.hear = lambda samples, words: self.answer

    def enrol(self, speaker, speed):
        person = self.service.people.add(f"{speaker} at {speed}")
        clips = [at_speed(clip, speed) for clip in speakers("phone", "enrol")[speaker]]
        # A few of the corpus's enrolments lack a digit, or have a take with no speech.
        spoken = [clip for clip in clips if self.hear(clip.samples, clip.words).quality.has_speech]
        digits = self.service.vocabularies["digits"]
        self.service.vocabularies["digits"] = digits.model_copy(update={"parts": (spoken[0].words,)})
        self.service.enrol(person.number, "digits", [Reference(clip.samples, clip.words) for clip in spoken], pin=PIN)
        self.service.vocabularies["digits"] = digits
        return SimpleNamespace(id=person.id, number=person.number, speaker=speaker, speed=speed)

    def claimant(self, user):
        with self.service.database.reading() as session:
            voice = voice_of(session, user.id, "digits")
        voices = self.service.voices
        return self.engine.claimant(voices.voiceprint(voice, self.engine), voices.site("digits", self.engine))

    def new_day(self):
        self.now += timedelta(days=3)
        with self.service.database.writing() as session:
            for table in (Lockout, Throttle, HeardAnswer, RefusedVoice, WatchedVoice):
                session.query(table).delete()
            for user in self.users:
                remember_phone(session, user.id, PANEL.peer)
        return self.now

    def call(self, point, user, answers, pin):
        """A caller who runs out of answers stays silent."""
        conversation, left = self.service.verification(point, PANEL, user.number), list(answers)
        step, silence = conversation.start(), np.zeros(0, np.float32)
        while isinstance(step, Ask):
            self.answer = left.pop(0) if left else self.hear(silence, ("zero",))
            step = conversation.reply(pin if step.topic is Topic.PIN else self.answer.samples)
        return step


def impostors(site, rng):
    """{(speaker, line): the answers of each round}."""
    rounds = {}
    for speaker, clips in speakers("phone", "test").items():
        own = [site.hear(clip.samples, clip.words) for clip in clips]
        chosen = [rng.permutation(len(clips))[:ANSWERS] for _ in range(ROUNDS)]
        rounds[speaker, "own line"] = [[own[row] for row in rows] for rows in chosen]
        rounds[speaker, "changing lines"] = [
            [site.hear(line.carry(clips[row].samples, rng), clips[row].words) for row in rows]
            for rows, line in ((rows, real_line(rng)) for rows in chosen)
        ]
    return rounds


def targets(site, speaker):
    return [user for user in site.users if user.speaker != speaker][:USERS]


def sift(site, rounds):
    """The (impostor, round, user's id) accepted on a quiet site, and those that are likely. No check objects."""
    accepted, likely, unchecked = set(), set(), SimpleNamespace(checks=())
    for user in site.users:
        claimant = site.claimant(user)
        claimant.model.compare = cache(claimant.model.compare)
        for impostor in (each for each in rounds if user in targets(site, each[0])):
            for turn, answers in enumerate(rounds[impostor]):
                call = Verification(unchecked, claimant, Calibrated(), History([]))
                for answer in answers:
                    if call.decision is Decision.UNDECIDED:
                        call.judge(answer)
                    if call.likely:
                        likely.add((impostor, turn, user.id))
                if call.decision is Decision.ACCEPT:
                    accepted.add((impostor, turn, user.id))
    return accepted, likely


def schedule(site, impostor, rng):
    """(round, user, the PIN guessed), in the day's order."""
    users = targets(site, impostor[0])
    order = [(turn, users[index]) for turn in rng.permutation(ROUNDS) for index in rng.permutation(USERS)]
    return [(*each, f"{guess:04}") for each, guess in zip(order, rng.integers(PINS, size=len(order)), strict=True)]


def gets_in(site, point, impostor, rounds, accepted, likely, rng):
    calls = schedule(site, impostor, rng)
    lucky = [
        index
        for index, (turn, user, guess) in enumerate(calls)
        if (impostor, turn, user.id) in accepted or (guess == PIN and (impostor, turn, user.id) in likely)
    ]
    if not lucky:
        return False
    began = site.new_day()
    played = {*range(FIRST_CALLS), *(max(index - back, 0) for index in lucky for back in range(CALLS_BEFORE + 1))}
    for index in sorted(played):
        site.now, (turn, user, guess) = began + index * BETWEEN_CALLS, calls[index]
        if site.call(point, user, rounds[impostor][turn], guess).result is Result.ACCEPTED:
            return True
    return False


def morning(site, point, impostor, rounds, owners, rng, *, attacked):
    began, endings = site.new_day(), {"owners": Counter(), "impostor": Counter()}
    users = targets(site, impostor[0])
    for index, (turn, user, guess) in enumerate(schedule(site, impostor, rng)[: MORNING_ROUNDS * USERS]):
        site.now = began + index * BETWEEN_CALLS
        if attacked:
            endings["impostor"][str(site.call(point, user, rounds[impostor][turn], guess).reason)] += 1
        if index % MORNING_ROUNDS == MORNING_ROUNDS - 1:
            owner = users[index // MORNING_ROUNDS]
            outcome = site.call(point, owner, owners(owner.speaker, owner.speed), PIN)
            endings["owners"][f"{outcome.result}/{outcome.reason}"] += 1
    return {who: dict(counts.most_common()) for who, counts in endings.items() if counts}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--orders", type=int, default=5, help="days for each impostor and kind of line")
    orders, rng = parser.parse_args().orders, np.random.default_rng(0)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as data:
        Path(data, "voicelatch.toml").write_text(SETTINGS)
        with Service.open(data, create=True) as service:
            site = Site(service)
            measure(site, impostors(site, rng), orders, rng)


def measure(site, rounds, orders, rng):
    accepted, likely = sift(site, rounds)
    attempts = len(rounds) * USERS * ROUNDS
    print(f"Of {attempts} attempts, {len(accepted)} would be accepted on a quiet site, and {len(likely)} are likely.")
    print(f"Unwatched, {len({each[0] for each in accepted})} of {len(rounds)} impostors would get in.", flush=True)

    @cache
    def owners(speaker, speed):
        clips = [at_speed(clip, speed) for clip in speakers("phone", "test")[speaker][: 2 * ANSWERS]]
        return [site.hear(clip.samples, clip.words) for clip in clips]

    for point in site.service.settings.access_points:
        days = [each for each in rounds for _ in range(orders)]
        won = Counter(each[1] for each in days if gets_in(site, point, each, rounds, accepted, likely, rng))
        print(f"{point}: the impostor got in on {won.total()} of {len(days)} days {dict(won)}", flush=True)
    impostor = next(each for each in rounds if each[1] == "changing lines")
    for point in site.service.settings.access_points:
        for attacked in (False, True):
            endings = morning(site, point, impostor, rounds, owners, rng, attacked=attacked)
            print(f"{point}, {'attacked' if attacked else 'quiet'}: {endings}", flush=True)


if __name__ == "__main__":
    main()
