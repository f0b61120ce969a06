"""How many spoiled enrolment takes are caught, and how many good ones are asked for again.

python -m benchmarks.takes          the rates on the held-out half (--tuning: on the other)
python -m benchmarks.takes --fit    new weights for ivr/scoring/takes.py, from the tuning half (needs scikit-learn)
"""

import sys
import time
from collections import Counter, defaultdict

import numpy as np

from benchmarks.speech_sets import halves, pick, print_rates, speakers, word_ranges
from benchmarks.spoiling import SPOILERS, Take, other_speaker
from ivr import shipped
from ivr.scoring.bundle import BUNDLE_FILE, TakeNumbers, bundle
from ivr.scoring.checks.take_signs import Signs
from ivr.scoring.checks.takes import REASONS, TAKES_TO_OUTVOTE, deviations, review_takes, suspicions
from ivr.scoring.engine import Engine
from ivr.scoring.hmm.world import WORLDS

SETS = [("phone", "english", 2), ("phone", "universal", 1), ("words", "universal", 3), ("door", "english", 3)]
SETS += [("callers", "english", 4)]
"""The set, its world, and how often each speaker gets each kind of spoiling."""
GOOD_REFUSED = 0.022


def enrolments(wanted_halves, repeats=1):
    """(set, half, answers, the judged takes' indices, the spoiler or None)."""
    english = Engine.load()
    for name, world, times in SETS:
        engine, label = Engine.load(WORLDS / world), f"`{name}`, {world} world"
        enrolled, later = (
            {
                speaker: [Take(clip.samples, clip.words, word_ranges(english, clip)) for clip in clips[:40]]
                for speaker, clips in speakers(name, part).items()
            }
            for part in ("enrol", "test")
        )
        for number, (speaker, half) in enumerate(halves(name).items()):
            if half not in wanted_halves:
                continue
            rng, takes = np.random.default_rng([number, times]), enrolled[speaker]
            strangers = [take for other, each in enrolled.items() if other != speaker for take in each]
            answers = [engine.hear(take.samples, take.words) for take in takes]
            # The product's own script has every word three times; `phone` does not always.
            counts = Counter(word for take in takes for word in set(take.words))
            judged = [at for at, take in enumerate(takes) if min(map(counts.get, take.words)) >= TAKES_TO_OUTVOTE]
            yield label, half, answers, judged, None
            for spoil in [*SPOILERS] * times * repeats if judged else ():
                at = pick(rng, judged)
                spoiled = engine.hear(spoil(rng, takes[at], later[speaker], strangers), takes[at].words)
                yield label, half, [*answers[:at], spoiled, *answers[at + 1 :]], [at], spoil


def fit():
    from sklearn.linear_model import LogisticRegression

    rows, classes = [], []
    for _, _, answers, judged, spoil in enrolments({"tuning"}, repeats=2):
        found = deviations(answers)
        rows += (measured := [found[at] for at in judged if found.get(at) is not None])
        classes += [1 + REASONS.index(SPOILERS[spoil]) if spoil else 0] * len(measured)
    rows, classes = np.array(rows), np.array(classes)
    spread = rows.std(axis=0)
    model = LogisticRegression(alpha=0.5, max_iter=2000).fit(rows / spread, classes)
    weights, constants = ((model.coef_[1:] - model.coef_[0]) / spread).T, model.intercept_[1:] - model.intercept_[0]
    good = np.logaddexp.reduce(rows[classes == 0] @ weights + constants, axis=1)
    table = dict(
        zip((*Signs._fields, "log_words", "one"), np.vstack([weights, constants]).round(2).tolist(), strict=True)
    )
    fitted = TakeNumbers(weights=table, spoiled_above=round(float(np.quantile(good, 1 - GOOD_REFUSED)), 1))
    bundle().model_copy(update={"takes": fitted}).save(shipped.MODELS / BUNDLE_FILE)


def id_words():
    engine, rng, outcomes = Engine.load(WORLDS / "universal"), np.random.default_rng(0), defaultdict(list)
    for name in ("names", "words", "door"):
        for speaker, half in halves(name).items():
            by_word = defaultdict(list)
            for clip in speakers(name, "enrol")[speaker]:
                by_word[clip.words].append(engine.hear(clip.samples, ()))
            for takes in by_word.values():
                outcomes["Good takes refused", half] += [flaw is not None for flaw in review_takes(takes)]
                if others := [each[0] for each in by_word.values() if each is not takes]:
                    flaws = review_takes([*takes[1:], pick(rng, others)])
                    outcomes["Another word caught", half].append(flaws[-1] is not None)
    print_rates("ID words", outcomes)


def main():
    good, caught, kinds, slowest = defaultdict(list), defaultdict(list), defaultdict(list), []
    for label, half, answers, judged, spoil in enrolments({"tuning" if "--tuning" in sys.argv else "held out"}):
        began = time.process_time()
        found = suspicions(answers)
        slowest.append(time.process_time() - began)
        for at in judged:
            # Every suspect counts, also one that `review_takes` would name only after a worse one was redone.
            flaw = answers[at].flaw or (
                found[at] and found[at].log_odds > bundle().takes.spoiled_above and found[at].reason
            )
            if spoil is not other_speaker:
                for row in ("All", label):
                    (caught if spoil else good)[row, half].append(bool(flaw))
            if spoil:
                kinds[spoil.__name__.replace("_", " "), half].append(bool(flaw))
            if spoil and flaw:
                kinds["of those caught, with the right reason", half].append(flaw is SPOILERS[spoil])
    print_rates("Good takes refused", good)
    print_rates("Spoiled takes caught, the first four kinds", caught)
    print_rates("Caught, by kind", dict(sorted(kinds.items(), key=lambda item: item[0][0].startswith("of "))))
    id_words()
    print(f"\nReviewing a whole enrolment: {1000 * np.median(slowest):.0f} ms")


if __name__ == "__main__":
    fit() if "--fit" in sys.argv else main()
