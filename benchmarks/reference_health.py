"""How many calls it takes to find and replace a spoiled word, and how often a sound one is recorded anew.

Real voices answer real conversations, with no PBX. The corpus has too few takes never to reuse one, so the
fingerprints of earlier answers are forgotten between calls.

    python -m benchmarks.reference_health [--rounds 2]
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.resetting import reset_limits
from benchmarks.speech_sets import folder, joined
from ivr.access.service import Service
from ivr.access.steps import Ask, Topic
from ivr.sandbox.voices import recorded_voices
from ivr.scoring.voiceprint import Reference

CALLS = 10
SETTINGS = """
[access_points.triplets]
[access_points.words]
vocabulary = "own-words"
"""
OWN_WORDS = 'language = "en"\nwords = ["zero", "one", "two", "three", "four", "five", "six", "seven"]'
SPOILS = {
    "nothing": lambda voice, other, word, rng: voice.say(word),
    "another voice": lambda voice, other, word, rng: other.say(word),
    "another word": lambda voice, other, word, rng: voice.say("eight" if word != "eight" else "two"),
    "a burst of noise": lambda voice, other, word, rng: (rng.normal(0, 0.1, 3200) * np.hanning(3200)).astype("f4"),
}


def phrase(rng, pieces):
    sound = np.pad(joined(rng, pieces), 1600)
    return sound + rng.normal(0, 3e-4, len(sound)).astype(np.float32)


def enrol(service, number, vocabulary, say, rng):
    script = service.vocabulary(vocabulary).script()
    service.enrol(number, vocabulary, [Reference(phrase(rng, map(say, each.words)), each.words) for each in script])


def call(service, point, number, voice, rng):
    """Whether it was accepted, and the words of each phrase that was recorded anew."""
    reset_limits(service)
    conversation, repairs = service.verification(point), []
    step = conversation.start()
    while isinstance(step, Ask):
        repairs += [set(step.phrase.words)] if step.topic is Topic.REPAIR else []
        step = conversation.reply(phrase(rng, map(voice.say, step.phrase.words)) if step.speech else number)
    service.drain()
    return step.result == "accepted", repairs


def trial(service, point, number, voice, other, spoil, rng):
    """The call in which the word was replaced (or None), the calls rejected, and the sound words replaced."""
    vocabulary = service.vocabulary(service.settings.access_points[point].vocabulary)
    word, user = str(rng.choice(vocabulary.words)), service.people.get(number).id
    voice.used.clear()
    enrol(service, number, vocabulary.name, lambda w: spoil(voice, other, w, rng) if w == word else voice.say(w), rng)
    found, rejected, needless = None, 0, 0
    for count in range(1, CALLS + 1):
        accepted, repairs = call(service, point, number, voice, rng)
        rejected += not accepted
        needless += bool(repairs) and (spoil is SPOILS["nothing"] or word not in set.intersection(*repairs))
        left = [each for each in service.recordings.references(user) if each.vocabulary == vocabulary.name]
        if not found and not any(each.source == "enrolment" and word in each.words.split() for each in left):
            found = count
    return found, rejected, needless


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2)
    rounds, rng, results = parser.parse_args().rounds, np.random.default_rng(0), defaultdict(list)
    voices = recorded_voices(folder() / "callers.csv")
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch)
        (data / "vocabularies").mkdir()
        (data / "vocabularies/own-words.toml").write_text(OWN_WORDS)
        (data / "voicelatch.toml").write_text(SETTINGS)
        with Service.open(data, create=True) as service:
            for point, settings in service.settings.access_points.items():
                numbers = [service.people.add(voice.name).number for voice in voices]
                for number, voice in zip(numbers, voices, strict=True):
                    enrol(service, number, settings.vocabulary, voice.say, rng)
                for name, spoil in SPOILS.items():
                    for index in list(range(len(voices))) * rounds:
                        outcome = trial(service, point, numbers[index], voices[index], voices[index - 1], spoil, rng)
                        results[point, name].append(outcome)
    print(
        f"| Challenge | Spoiled by | Replaced within {CALLS} calls | Median call | Calls rejected | Needless repairs |"
    )
    print("|---|---|---|---|---|---|")
    for (point, name), trials in results.items():
        found, rejected, needless = zip(*trials, strict=True)
        found = [count for count in found if count]
        replaced = "|" if name == "nothing" else f"{len(found)} of {len(trials)} | {np.median(found or [np.nan]):g}"
        print(f"| {point} | {name} | {replaced} | {sum(rejected)} of {CALLS * len(trials)} | {sum(needless)} |")


if __name__ == "__main__":
    main()
