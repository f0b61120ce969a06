"""Random administration, kills and jumps of the clock on a real site, beside a model of what must then be true.

Nobody is lost, nobody is let in wrongly, no rule disappears, and no owner is shut out for longer than the longest
lock. For a long run: python -m tests.store.site_model [STEPS]
"""

import copy
import itertools
import random
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

import pytest
from argon2 import PasswordHasher

from ivr import clock
from ivr.access.points import AccessPoints, version
from ivr.access.service import Service
from ivr.errors import InputError
from ivr.settings import AccessPoint, load_settings
from ivr.store.erasures import RECORD_FILE
from ivr.store.maintenance.backup import back_up
from ivr.store.maintenance.restore import restore
from ivr.store.maintenance.rotation import rotate_key
from ivr.store.maintenance.transfer import move_to_postgres
from ivr.store.tables import Attempt
from tests.access import fakes
from tests.access.callers import PIN, enrol, rows, verify
from tests.access.sites import Clock
from tests.postgres import running_postgres
from tests.store.kills import killed, leftovers

RULES = """
[lockout]
longest_hours = 1
[privacy]
keep_idle_user_days = 200
keep_log_days = 100
[access_points.office]
groups = ["staff"]
pin = true
[access_points.lobby]
pin = false
"""
NOTICE = 30 * 86400
MOST_USERS = 6
WEIGHTS = {
    "add": 9,
    "enrol": 5,
    "call": 34,
    "edit": 10,
    "erase": 2,
    "set_point": 3,
    "back_up": 2,
    "restore": 1.5,
    "rotate": 1.5,
    "move": 0.5,
    "kill": 4,
    "jump": 14,
    "wait": 14,
    "lose_settings": 0.5,
}


@dataclass
class Member:
    number: str
    staff: bool
    suspended: bool = False
    enrolled: bool = False
    warned_at: float | None = field(default=None, compare=False)
    """By the monotonic clock."""


class SiteModel:
    """Each step that can be killed is given as a job, and then as what the model makes of its success."""

    def __init__(self, root, postgres, time, seed, on_postgres):
        self.root, self.postgres, self.time, self.rng = root, postgres, time, random.Random(seed)
        self.members, self.erased, self.backups, self.calls_at = {}, {}, [], []
        self.done, self._serials, self._kill_at = Counter(), itertools.count(), None
        self.data, self.url = self._new_folder(RULES, on_postgres)
        self.rules = self._rules(load_settings(self.data))
        self.side_door = None
        """The rules of an access point that only the database has."""
        self._open(create=True)

    def step(self, name=None):
        name = name or self.rng.choices(list(WEIGHTS), WEIGHTS.values())[0]
        self.time.advance(seconds=20)
        getattr(self, name)()
        self.done[name] += 1
        self.done["steps on PostgreSQL"] += bool(self.url)
        if name not in ("add", "enrol", "call", "edit"):
            self.site.keep_house()
        self.site.drain()
        self._check()

    def finish(self):
        for name in self.members:
            self._call_as_owner(name, "lobby")

    def close(self):
        self.site.close()

    def add(self):
        if len(self.members) < MOST_USERS:
            name, staff = f"user {next(self._serials)}", self.rng.random() < 0.7
            self.members[name] = Member(self.site.people.add(name, groups=["staff"] * staff).number, staff)

    def edit(self):
        for _, member in self._some(self.members):
            member.staff, member.suspended = self.rng.random() < 0.7, self.rng.random() < 0.2
            self.site.people.update(member.number, groups=["staff"] * member.staff, suspended=member.suspended)

    def enrol(self):
        able = {name: each for name, each in self.members.items() if not each.suspended}
        for name, member in self._some({name: each for name, each in able.items() if not each.enrolled} or able):

            def job(name=name, member=member):
                caller = enrol(self.site, name, member.number, "office")
                assert caller.outcome.result == "enrolled", caller.ended

            whole = self._run(job)
            member.enrolled |= whole or bool(self.site.people.get(member.number).enrolments)

    def call(self):
        for name, member in self._some(self.erased if self.rng.random() < 0.1 else self.members):
            point, who = self.rng.choice(["office", "lobby"]), self.rng.choice(["owner"] * 2 + ["stranger", "no PIN"])
            if who == "owner" and not self._kill_at:
                self._call_as_owner(name, point)
                continue
            voice, pin = (name, "9713") if who == "no PIN" else (f"stranger {next(self._serials)}", PIN)

            def job(voice=voice, pin=pin, number=member.number, point="office" if voice == name else point):
                assert verify(self.site, voice, number, point, pin=[pin] * 9).outcome.result != "accepted"

            self.calls_at += [self.time.monotonic] * self._run(job)

    def erase(self):
        for name, member in self._some(self.members):
            whole = self._run(lambda member=member: self.site.people.erase(member.number))
            if whole or name not in self._found():
                self.erased[name] = self.members.pop(name)

    def set_point(self):
        table = self.rng.choice([{"groups": "staff"}, {"groups": "staff", "pin": True}, {"hours": "Sat,Sun"}])
        replacing = self.side_door and version(self.side_door)
        whole = self._run(lambda: AccessPoints(self.site.store).save("side", table, replacing=replacing, actor="model"))
        wanted = AccessPoint.model_validate(table)
        if whole or self.site.settings.access_points.get("side") == wanted:
            self.side_door = wanted

    def back_up(self):
        (shelf := self.root / f"backup-{next(self._serials)}").mkdir()
        self._run(lambda: back_up(self.site.store, shelf / "site.zip"))
        assert list(shelf.glob(".*/voicelatch.db")) == []
        if (shelf / "site.zip").exists():
            shutil.copy(self.site.vault.key_file, shelf / "key")
            saved = shelf, copy.deepcopy(self.members), list(self.calls_at), self.side_door
            self.backups = [*self.backups[-4:], saved]

    def restore(self):
        """Beside settings that name only the database, as on a new machine."""
        if not self.backups:
            return
        shelf, members, calls_at, self.side_door = self.rng.choice(self.backups)
        self.site.close()
        old, old_url = self.data, self.url
        record = old / RECORD_FILE if (old / RECORD_FILE).exists() else None
        self.data, self.url = self._new_folder("", self.rng.random() < 0.4)

        def job():
            restore(shelf / "site.zip", shelf / "key", self.data, record=record)

        if not self._kill_at:
            job()
        elif killed(job, self._kill_at):
            self.done["killed part-way"] += 1
            try:
                job()
            except InputError as refusal:
                assert "holds a site already" in str(refusal)
        self._open()
        kept = {name: member for name, member in copy.deepcopy(members).items() if name not in self.erased}
        self.members, self.calls_at = kept, list(calls_at)
        for member in kept.values():
            member.warned_at = None
        shutil.rmtree(old)
        if old_url:
            self.postgres.drop(old_url)

    def rotate(self):
        if self._run(lambda: rotate_key(self.site.database, self.site.vault)):
            assert self.site.storage_problems() == []

    def move(self):
        if self.url:
            return
        url = self.postgres.new_database()

        def job():
            self.site.close()
            move_to_postgres(self.data, url)
            self._open()

        if not self._run(job) and self.site.database.file:
            job()
        self.url = url
        assert not (self.site.database.file or (self.data / "voicelatch.db").exists())

    def kill(self):
        victim = self.rng.choice(["enrol", "call", "erase", "set_point", "back_up", "restore", "rotate", "move"])
        self._kill_at = self.rng.randint(1, {"restore": 50, "rotate": 50, "erase": 8, "set_point": 8}.get(victim, 18))
        getattr(self, victim)()
        self._kill_at = None

    def jump(self):
        self.time.jump(hours=self.rng.choice([-1, 1]) * self.rng.choice([0.1, 2, 48, 24 * 45, 24 * 400]))

    def wait(self):
        self.time.advance(hours=self.rng.choice([0.1, 2, 24, 24 * 10, 24 * 29]))

    def lose_settings(self):
        self.site.close()
        away = (self.data / "voicelatch.toml").rename(self.root / "away.toml")
        with pytest.raises(InputError, match="is missing"):
            self._open(create=True)
        away.rename(self.data / "voicelatch.toml")
        self._open()

    def _run(self, job):
        """False if it was killed, and the site then started again."""
        if not self._kill_at:
            job()
            return True
        self.site.close()
        died = killed(lambda: (self._open(), job()), self._kill_at)
        self.done["killed part-way"] += died
        self._open()
        return not died

    def _call_as_owner(self, name, point):
        member = self.members.get(name)
        welcome = bool(member and member.enrolled and not member.suspended and (member.staff or point == "lobby"))
        for _ in range(2):
            caller = verify(self.site, name, (member or self.erased[name]).number, point)
            self.calls_at.append(self.time.monotonic)
            if caller.outcome.result not in ("locked", "busy"):
                break
            self.time.advance(hours=1)
        assert (caller.outcome.result == "accepted") == welcome, (name, member, point, caller.ended)
        assert not welcome or caller.outcome.user.name == name
        self.done["owners let in"] += welcome

    def _check(self):
        found, now = self._found(), self.time.monotonic
        for name in self.members.keys() - found.keys():
            warned_at = self.members.pop(name).warned_at
            assert warned_at is not None and now - warned_at >= NOTICE - 60, f"{name} went without the full notice"
            self.done["expired after notice"] += 1
        assert self.members == {
            name: Member(each.number, "staff" in each.groups, each.suspended, bool(each.enrolments))
            for name, each in found.items()
        }
        for name, member in self.members.items():
            member.warned_at = (member.warned_at or now) if found[name].expires_at else None
        self.calls_at = [at for at in self.calls_at if now - at < NOTICE - 60]
        assert rows(self.site, Attempt, Attempt.kind == "verification") >= len(self.calls_at), "recent calls are gone"
        assert self._rules(self.site.store.in_force.file) == self.rules
        assert self.site.settings.access_points == self.rules[0] | ({"side": self.side_door} if self.side_door else {})
        assert leftovers(self.data) == []

    def _found(self):
        return {person.name: person for person in self.site.people.search()}

    def _some(self, members):
        return self.rng.sample(list(members.items()), min(len(members), 1))

    def _open(self, create=False):
        self.site = Service.open(self.data, create=create, load_engine=fakes.Engine.load)

    def _new_folder(self, rules, on_postgres):
        (data := self.root / f"data-{next(self._serials)}").mkdir()
        url = self.postgres.new_database() if on_postgres else None
        (data / "voicelatch.toml").write_text((f'[storage]\ndatabase = "{url}"\n' if url else "") + rules)
        return data, url

    @staticmethod
    def _rules(settings):
        return settings.access_points, settings.lockout, settings.privacy


def play(root, postgres, seed, steps):
    """Odd seeds begin on PostgreSQL. Returns how often each thing happened."""
    time = Clock()
    with (
        patch.multiple(clock, now=lambda: time.now, monotonic=lambda: time.monotonic),
        patch("ivr.access.people.pins._hasher", PasswordHasher(time_cost=1, memory_cost=8, parallelism=1)),
        closing(SiteModel(root, postgres, time, seed, on_postgres=seed % 2)) as model,
    ):
        every_kind = ["add", "enrol"] * 3 + [name for name in WEIGHTS if name != "move"]
        for step, name in enumerate([*every_kind, *[None] * (steps - len(every_kind))]):
            try:
                model.step(name)
            except BaseException as error:
                error.add_note(f"at step {step} of seed {seed}")
                raise
        model.finish()
    return model.done


if __name__ == "__main__":
    total, steps_a_site = Counter(), 500
    with running_postgres() as server:
        for number in range(-(-int(sys.argv[1] if sys.argv[1:] else 10_000) // steps_a_site)):
            with tempfile.TemporaryDirectory() as folder:
                total += play(Path(folder), server, number, steps_a_site)
            print((number + 1) * steps_a_site, "steps:", dict(total), flush=True)
