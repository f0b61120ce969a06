"""Where the time of an enrolment and of an expert's call goes, for every voice of callers.csv.

python -m benchmarks.call_times

The calls are rehearsed on a simulated clock, so a busy machine does not matter, and neither the scoring's time nor the
network's is counted. `benchmarks.calls` has those. A time runs from pick-up to the start of the last prompt.
"""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.rehearsal import rehearse_call
from benchmarks.resetting import reset_limits
from benchmarks.speech_sets import folder
from ivr.access.service import Service
from ivr.audio.frames import FRAME_SECONDS
from ivr.dialog.prompts import PromptBook
from ivr.outcomes import Origin
from ivr.sandbox.caller import Caller
from ivr.sandbox.ear import Ear, is_sound
from ivr.sandbox.voices import recorded_voices

SETTINGS = '[access_points.default]\nidentify = "id_word"'
OWN_PHONE = Origin("201", "PJSIP/201-00000001", authenticated=True)
ROUNDS = 5


class TimedCaller(Caller):
    seconds = listened = _last = 0.0

    def hear(self, frame, now):
        if is_sound(frame) and not self._prompt:
            self.seconds, self.listened = now, self.listened + self._last
            self._last = 0
        self._last += FRAME_SECONDS * bool(self._prompt)
        return super().hear(frame, now)


def report(title, calls):
    seconds, listened = ([getattr(caller, name) for caller, _ in calls] for name in ("seconds", "listened"))
    phrases = Counter(sum(names[-1].startswith("words/") for names in caller.heard) for caller, _ in calls)
    print(f"{title}: median {np.median(seconds):.1f} s, longest {max(seconds):.1f} s", end="; ")
    print(f"prompts and the caller's reaction {np.median(listened):.1f} s; phrases {dict(phrases)}")
    print(f"    {dict(Counter(str(outcome.reason) for _, outcome in calls))}", flush=True)


def main():
    book, voices = PromptBook.load(), recorded_voices(folder() / "callers.csv")
    ear, rng = Ear(book), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as data:
        Path(data, "voicelatch.toml").write_text(SETTINGS)
        with Service.open(data, create=True) as service:

            def call(begin, voice, **keys):
                reset_limits(service)
                caller = TimedCaller(ear, voice, keys, rng=rng)
                outcome = rehearse_call(begin("default", OWN_PHONE), caller, book)
                service.drain()
                return caller, outcome

            people = service.people
            users = {people.add(voice.name).number: voice for voice in voices}
            codes = {number: people.issue_code(number).digits for number in users}
            report("Enrolments", [call(service.enrolment, users[each], code=code) for each, code in codes.items()])
            for number in users:
                people.update(number, expert=True)
            report("Experts", [call(service.verification, voice) for voice in voices * ROUNDS])


if __name__ == "__main__":
    main()
