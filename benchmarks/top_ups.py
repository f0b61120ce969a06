"""Rung top-ups on another handset: how many owners get through, and how many colleagues.

Whole conversations with the real service, without a PBX. Each goes over a simulated line of its own.
"""

import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.speech_sets import folder, real_line
from ivr.access.flows.registration import Registration
from ivr.access.service import Service
from ivr.access.steps import Ask, Topic
from ivr.sandbox.caller import spoken
from ivr.sandbox.site import enrol_without_a_call
from ivr.sandbox.voices import recorded_voices

ACCESS_POINTS = {"PIN": "", "ID word": 'identify = "id_word"\nkeypad = false', "voice alone": ""}
"""By the proof that the user has."""
PIN = "480017"
OWNERS_CALLS = 5


def rung(service, number, voice, id_word, rng):
    """The outcome. A colleague knows the PIN and the ID word, which is the worst case."""
    line, code = real_line(rng), service.people.issue_code(number, "digits", top_up=True).digits
    call = service.enrolment(code=code)
    step = call.start()
    while isinstance(step, Ask):
        words = step.phrase.words if step.phrase else [id_word]
        said = line.carry(spoken([voice.say(word) for word in words], rng, margin=0.3), rng)
        step = call.reply(PIN if step.topic is Topic.PIN else said)
    return step


def main():
    rng, voices = np.random.default_rng(0), recorded_voices(folder() / "callers.csv")
    for proof, point in ACCESS_POINTS.items():
        with tempfile.TemporaryDirectory() as data:
            Path(data, "voicelatch.toml").write_text(f"[access_points.default]\n{point}")
            with Service.open(data, create=True) as service:
                print(proof, "|", measure(service, voices, proof, rng), flush=True)


def measure(service, voices, proof, rng):
    numbers = [service.people.add(voice.name).number for voice in voices]
    for number, voice in zip(numbers, voices, strict=True):
        enrol_without_a_call(service, number, voice, id_word=proof == "ID word")
        if proof == "PIN":
            service.people.set_pin(number, PIN)
    endings = defaultdict(Counter)
    # A stored top-up would make the next one easier, so none is.
    with patch.object(Registration, "top_up"):
        for number, owner in zip(numbers, voices, strict=True):
            for voice in [owner] * OWNERS_CALLS + [other for other in voices if other is not owner]:
                outcome = rung(service, number, voice, owner.id_word, rng)
                endings["owners" if voice is owner else "colleagues"][str(outcome.reason)] += 1
    return " | ".join(f"{who}: {each['top_up']} of {each.total()} stored {dict(each)}" for who, each in endings.items())


if __name__ == "__main__":
    main()
