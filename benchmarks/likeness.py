"""How well one voice is recognised across calls, lines and enrolments by the cosine of its vector.

python -m benchmarks.likeness          the rates at the shipped thresholds
python -m benchmarks.likeness --fit    new thresholds for models/bundle.json, from every other speaker, then the rates
"""

import sys
from collections import defaultdict

import numpy as np

from benchmarks.speech_sets import halves, print_rates, real_line, speakers
from ivr import shipped
from ivr.scoring.arrays import unit
from ivr.scoring.bundle import BUNDLE_FILE, LikenessNumbers, begin_refitting, bundle
from ivr.scoring.engine import Engine

ANSWERS_A_CALL = {"phone": 2, "door": 6, "books": 2}
"""About six words, which is what a refused call says."""
CALLS_A_SPEAKER = 6
STRANGERS_MATCHED = {"same_caller": 0.02, "listed": 0.002, "same_enrolment": 0.005}
"""On the hardest set."""
COMPARED = {"same_caller": "call", "listed": "call", "same_enrolment": "enrolment"}


def vector(engine, clips, line=None, rng=None):
    heard = [engine.hear(line.carry(clip.samples, rng) if line else clip.samples, clip.words) for clip in clips]
    return unit(np.sum([answer.voice for answer in heard], axis=0))


def calls(engine, name, speaker, rng):
    """Every other one comes over a line of its own."""
    clips, size = speakers(name, "test")[speaker], ANSWERS_A_CALL[name]
    starts = np.linspace(0, len(clips) - size, min(CALLS_A_SPEAKER, len(clips) // size)).astype(int)
    return [
        vector(engine, clips[start : start + size], real_line(rng) if index % 2 else None, rng)
        for index, start in enumerate(starts)
    ]


def cosines(engine):
    """{(set, what is compared, whether it is one person, half): cosines}. Strangers are of the same gender."""
    found, rng = defaultdict(list), np.random.default_rng(0)
    for name in ANSWERS_A_CALL:
        enrolments, half = speakers(name, "enrol"), halves(name)
        people = [
            speaker for speaker in enrolments if len(speakers(name, "test").get(speaker, ())) >= ANSWERS_A_CALL[name]
        ]
        heard = {each: calls(engine, name, each, rng) for each in people}
        enrolled = {each: vector(engine, enrolments[each]) for each in people}
        for one in people:
            for other in people:
                if half[one] == half[other] and enrolments[one][0].gender == enrolments[other][0].gender:
                    pairs = np.array(heard[one]) @ np.array(heard[other]).T
                    pairs = pairs[np.triu_indices(len(pairs), 1)] if one == other else pairs.ravel()
                    found[name, "call", one == other, half[one]] += pairs.tolist()
                    second = unit(np.sum(heard[other], axis=0))
                    found[name, "enrolment", one == other, half[one]].append(float(enrolled[one] @ second))
    return found


def fit(found):
    def threshold(key):
        strangers = (found[name, COMPARED[key], False, "tuning"] for name in ANSWERS_A_CALL)
        return round(max(float(np.quantile(each, 1 - STRANGERS_MATCHED[key])) for each in strangers), 3)

    numbers = LikenessNumbers(**{key: threshold(key) for key in STRANGERS_MATCHED})
    bundle().model_copy(update={"likeness": numbers}).save(shipped.MODELS / BUNDLE_FILE)
    return numbers


def main():
    if "--fit" in sys.argv:
        begin_refitting()
    found = cosines(Engine.load())
    numbers = fit(found) if "--fit" in sys.argv else bundle().likeness
    for key, least in numbers:
        matched = {
            (f"{name}, {'one person' if same else 'strangers'}", half): np.array(values) > least
            for (name, what, same, half), values in found.items()
            if what == COMPARED[key] and values
        }
        print_rates(f"Matched at {key} = {least}", {key: each.tolist() for key, each in matched.items()})


if __name__ == "__main__":
    main()
