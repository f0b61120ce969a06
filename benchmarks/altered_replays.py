"""How many copies are caught after their speed, pitch or tempo was changed, and how many fresh answers are accused.

python -m benchmarks.altered_replays          the rates with the shipped weights
python -m benchmarks.altered_replays --fit    new weights for models/alteration.json, from every other speaker

Changes are of 0.5% to 12% either way. Pitch and tempo go through SoX's overlap-add or librosa's phase vocoder.
"""

import subprocess
import sys
import time
from collections import defaultdict

import numpy as np
import soxr

from benchmarks.replay import EARLIER_ANSWERS, Trial, again, cut_words, heard, logistic, save_weights, splice
from benchmarks.speech_sets import halves, pick, print_rates, speakers
from ivr.audio import RATE
from ivr.scoring.checks.alteration import TERMS, Weights
from ivr.scoring.engine import Engine
from ivr.scoring.fingerprint import History, is_altered_replay, is_replay

LEAST, MOST = 0.005, 0.12
RAW = ("-t", "f32", "-r", RATE, "-c", 1, "-")
COPIES_OF_A_KIND = 4
FRESH_ACCUSED = 0.0005
ROUNDS = 4


def sox(*arguments, given):
    return subprocess.run(["sox", "-V0", *map(str, arguments)], input=given, capture_output=True, check=True).stdout


def by_sox(samples, *effect):
    return 2 * np.frombuffer(sox(*RAW, *RAW, *effect, given=(samples / 2).astype(np.float32).tobytes()), np.float32)


def altered(rng, samples, kind):
    factor, overlap_add = 1 + rng.choice([-1, 1]) * rng.uniform(LEAST, MOST), rng.random() < 0.5
    if kind == "speed":
        return soxr.resample(samples, factor * RATE, RATE)
    if overlap_add:
        return by_sox(samples, *(("tempo", "-s", factor) if kind == "tempo" else ("pitch", 1200 * np.log2(factor))))
    import librosa  # The quick tests go without it.

    if kind == "tempo":
        return librosa.effects.time_stretch(samples, rate=factor, n_fft=256)
    return librosa.effects.pitch_shift(samples, sr=RATE, n_steps=12 * np.log2(factor), n_fft=256)


def trials(engine, rng):
    """Each answer meets the speaker's enrolment and their other answers."""
    for speaker, half in halves("phone").items():
        enrolment, tests = (speakers("phone", part)[speaker] for part in ("enrol", "test"))
        references, answers = ([heard(clip.samples) for clip in clips] for clips in (enrolment, tests))
        words, history = cut_words(engine, enrolment), History(references + answers[:EARLIER_ANSWERS])
        for kind in ("speed", "pitch", "tempo") * COPIES_OF_A_KIND:
            for form, samples in (("whole", pick(rng, enrolment).samples), ("spliced", splice(rng, words)[0])):
                copy = altered(rng, samples, kind)
                yield Trial(f"{kind}, {form}, direct", True, half, heard(copy), history)
                yield Trial(f"{kind}, {form}, over another line", True, half, heard(again(rng, copy)), history)
        for index, clip in enumerate(tests):
            others = History(references + (answers[index + 1 :] + answers[:index])[:EARLIER_ANSWERS])
            yield Trial("fresh, direct", False, half, answers[index], others)
            yield Trial("fresh, over another line", False, half, heard(again(rng, clip.samples)), others)


def other_fresh_answers():
    """The weights are fitted to triplets, and must not accuse single words or free speech either."""
    for name in ("words", "door", "books"):
        for speaker, half in halves(name).items():
            references, answers = (
                [heard(clip.samples) for clip in speakers(name, part).get(speaker, ())] for part in ("enrol", "test")
            )
            history = History(references + answers[1::2][:EARLIER_ANSWERS])
            yield from (Trial(f"fresh, `{name}`", False, half, answer, history) for answer in answers[::2])


def fit(tuning):
    """The terms' weights decide which overlay is best, so they are moved halfway at a time from the shipped ones."""
    terms = np.array(Weights.shipped().terms, np.float32)
    for last in [False] * (ROUNDS - 1) + [True]:
        found = [(each.history.contours.overlay(each.answer.contour, terms), each.copy) for each in tuning]
        copies = np.array([copy for overlay, copy in found if overlay])
        sums = np.array([overlay.terms for overlay, _ in found if overlay], float)
        signs = np.array([overlay.signs for overlay, _ in found if overlay], float)
        if not last:
            better = logistic(np.column_stack([sums, signs[:, :1], signs[:, -3:]]), copies)[:TERMS]
            terms = np.float32(terms + better * np.std(sums @ terms) / np.std(sums @ better)).round(3) / 2
    weights = logistic(signs, copies)
    accused = FRESH_ACCUSED * sum(not each.copy for each in tuning)
    weights[0] -= np.quantile(signs[~copies] @ weights, 1 - accused / (~copies).sum())
    save_weights(terms=terms.astype(float), signs=weights)


def report(everything):
    began = time.process_time()
    found = [is_altered_replay(each.answer, each.history) for each in everything]
    print(f"{1000 * (time.process_time() - began) / len(everything):.1f} ms to compare an answer")
    outcomes = defaultdict(list)
    for each, as_altered in sorted(zip(everything, found, strict=True), key=lambda pair: pair[0].kind):
        outcomes[each.kind, each.half].append(as_altered or is_replay(each.answer, each.history))
        if not each.copy:
            outcomes[f"{each.kind}, as an altered copy alone", each.half].append(as_altered)
    print_rates("Called `replay`", outcomes)


if __name__ == "__main__":
    every_trial = list(trials(Engine.load(), np.random.default_rng(0)))
    if "--fit" in sys.argv:
        fit([each for each in every_trial if each.half == "tuning"])
    report([*every_trial, *other_fresh_answers()])
