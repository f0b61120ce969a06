"""How often the Python API refuses an enrolment whose recordings have the right phrases, and the wrong ones."""

import numpy as np

from benchmarks.speech_sets import speakers
from ivr.access.voiceprints.pairing import require_right_words
from ivr.errors import InputError
from ivr.scoring.engine import Engine
from ivr.scoring.hmm.world import WORLDS


def pairings(clips, rng):
    order = np.arange(len(clips))
    swapped, other = order.copy(), next(at for at in order[::-1] if clips[at].words != clips[0].words)
    swapped[[0, other]] = other, 0
    return {"right": order, "off by one": np.roll(order, 1), "shuffled": rng.permutation(order), "two swapped": swapped}


def refused(engine, clips, order):
    answers = [engine.hear(clips[at].samples, clip.words) for clip, at in zip(clips, order, strict=True)]
    try:
        require_right_words(engine, answers)
    except InputError:
        return True
    return False


def main():
    rng = np.random.default_rng(0)
    for name, world in (("phone", "english"), ("callers", "english"), ("words", "universal")):
        engine, counts = Engine.load(WORLDS / world), {}
        for clips in speakers(name, "enrol").values():
            for how, order in pairings(clips, rng).items():
                counts.setdefault(how, []).append(refused(engine, clips, order))
        print(
            name, "refused:", "; ".join(f"{how} {sum(each)} of {len(each)}" for how, each in counts.items()), flush=True
        )


if __name__ == "__main__":
    main()
