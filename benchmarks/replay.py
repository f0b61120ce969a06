"""How many copies of earlier audio are called `replay`, how many fresh answers are, and what the check costs.

python -m benchmarks.replay          the rates with the shipped weights
python -m benchmarks.replay --fit    new weights for likenesses in doubt, from every other speaker
"""

import io
import sys
import time
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import soundfile
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.speech_sets import halves, joined, pick, print_rates, real_line, speakers, word_ranges
from ivr import shipped
from ivr.audio import RATE
from ivr.audio.conditioning import conditioned
from ivr.audio.files import decode_audio
from ivr.scoring.bundle import bundle
from ivr.scoring.checks.alteration import WEIGHTS_FILE, Weights
from ivr.scoring.engine import Engine
from ivr.scoring.fingerprint import Fingerprint, History, fingerprint, is_replay
from ivr.scoring.verdicts import Decision, Verdict
from ivr.scoring.verification import Calibrated, Verification
from ivr.training.evaluation import enrol_all

EARLIER_ANSWERS = 50
STRINGS = (3,) * 20 + (9,) * 5
FRESH_WEIGHT = 3


@dataclass(frozen=True)
class Trial:
    kind: str
    copy: bool
    half: str
    answer: Fingerprint
    history: History


def heard(samples):
    return fingerprint(conditioned(samples))


def again(rng, samples):
    """Played into a room and recorded over another line, starting at any sample."""
    return real_line(rng).carry(np.pad(samples, (rng.integers(2000), 800)), rng)


def as_voice_message(samples):
    """Through Opus at about 12 kbit/s."""
    file = io.BytesIO()
    soundfile.write(file, samples, RATE, format="OGG", subtype="OPUS", compression_level=0.975)
    return decode_audio(file.getvalue(), "message.ogg")


def cut_words(engine, clips):
    """{word: recordings}, cut tight."""
    found = defaultdict(list)
    for clip in clips:
        for word, (first, last) in zip(clip.words, word_ranges(engine, clip), strict=True):
            found[word].append(clip.samples[first:last])
    return found


def splice(rng, words):
    prompt = tuple(rng.choice(sorted(words), 3, replace=False).tolist())
    return joined(rng, [pick(rng, words[word]) for word in prompt]), prompt


def copies(engine, rng):
    others = [heard(clip.samples) for own in speakers("phone", "test").values() for clip in own[:2]]
    for name in ("phone", "words", "door"):
        for speaker, half in halves(name).items():
            clips, line = speakers(name, "enrol")[speaker], real_line(rng)
            references, words = [heard(clip.samples) for clip in clips], cut_words(engine, clips)
            history = History(references)
            if name != "phone":
                kind = f"`{name}`, a single word recorded again"
                yield from (Trial(kind, True, half, heard(again(rng, clip.samples)), history) for clip in clips)
                continue
            full = History(references + others[:EARLIER_ANSWERS])
            poor = History([heard(line.carry(clip.samples, rng)) for clip in clips])
            for clip in clips:
                spliced = again(rng, splice(rng, words)[0])
                attacks = {
                    "whole, direct": (clip.samples[rng.integers(256) :], history),
                    "spliced, direct": (splice(rng, words)[0], history),
                    "whole, recorded again": (again(rng, clip.samples), history),
                    "spliced, recorded again": (spliced, history),
                    "spliced, Opus, recorded again": (again(rng, as_voice_message(splice(rng, words)[0])), history),
                    "spliced, recorded again, with a full history": (spliced, full),
                    "spliced, recorded again, first heard over a third line": (spliced, poor),
                }
                yield from (Trial(kind, True, half, heard(copy), among) for kind, (copy, among) in attacks.items())


def fresh_answers(rng):
    for name in ("phone", "words", "door", "callers"):
        for speaker, half in halves(name).items():
            references, tests = (
                [heard(clip.samples) for clip in speakers(name, part)[speaker]] for part in ("enrol", "test")
            )
            enrolment = History(references)
            for index, test in enumerate(tests):
                earlier = (tests[index + 1 :] + tests[:index])[-EARLIER_ANSWERS:]
                yield Trial(f"`{name}`, against the references", False, half, test, enrolment)
                yield Trial(f"`{name}`, and other answers too", False, half, test, History(references + earlier))
            # Fresh words strung together: last takes as the answer, first takes as what was heard.
            later = [clip.samples for clip in speakers(name, "test")[speaker][::-1]]
            history = History(references + tests[: len(tests) // 2])
            for count in STRINGS if name != "phone" else ():
                string = joined(rng, [later[at] for at in rng.choice(len(later) // 2, count, replace=False)])
                yield Trial(f"{count} words of the last three sets", False, half, heard(string), history)


def logistic(rows, copies):
    spread = np.where(rows.std(axis=0) > 0, rows.std(axis=0), 1)
    signed, costs = np.where(copies, 1, -1)[:, None] * rows / spread, np.where(copies, 1, FRESH_WEIGHT)
    penalty = np.where(rows.std(axis=0) > 0, 0.02, 0)

    def loss(weights):
        margins = signed @ weights
        gradient = 2 * penalty * weights - (costs * expit(-margins)) @ signed
        return costs @ np.logaddexp(0, -margins) + penalty @ weights**2, gradient

    return minimize(loss, np.zeros(rows.shape[1]), jac=True, method="L-BFGS-B").x / spread


def save_weights(**changed):
    fitted = Weights.shipped().model_dump() | {name: each.round(4).tolist() for name, each in changed.items()}
    (shipped.MODELS / WEIGHTS_FILE).write_text(Weights(**fitted).model_dump_json() + "\n")
    Weights.shipped.cache_clear()


def fit(tuning):
    """The threshold is put where as many copies are caught as by the likeness alone."""
    found = [(each, each.history.splice(each.answer)) for each in tuning]
    rows = [
        (signs, each.copy, best.likeness <= bundle().replay_above)
        for each, best in found
        if (signs := each.history.signs_in_doubt(each.answer, best))
    ]
    signs, copy, missed = map(np.array, zip(*rows, strict=True))
    weights = logistic(signs, copy)
    weights[0] -= np.quantile(signs[copy] @ weights, missed[copy].mean())
    save_weights(in_doubt=weights)


def report(title, trials):
    outcomes = defaultdict(list)
    for each in trials:
        outcomes[each.kind, each.half].append(is_replay(each.answer, each.history))
    print_rates(title, outcomes)


def unheard_splices(engine, rng):
    """The attacker has recordings of the victim that the product never heard: here, their test calls."""
    enrolled = enrol_all(engine, [clip for own in speakers("phone", "enrol").values() for clip in own])
    site, outcomes = engine.site([user.voiceprint for user in enrolled.values()]), defaultdict(list)
    for speaker, half in halves("phone").items():
        user, words = enrolled[speaker], cut_words(engine, speakers("phone", "test")[speaker])
        claimed = engine.claimant(user.voiceprint, site)
        for how in ("direct", "recorded again") * 3:
            call, line = Verification(engine, claimed, Calibrated(), user.history), real_line(rng)
            while call.decision is Decision.UNDECIDED:
                samples, prompt = splice(rng, words)
                verdict = call.judge(
                    engine.hear(samples if how == "direct" else line.carry(samples, rng), prompt)
                ).verdict
                if call.answers == 1:
                    outcomes[f"{how}: first answer called `replay`", half].append(verdict is Verdict.REPLAY)
            outcomes[f"{how}: call accepted", half].append(call.decision is Decision.ACCEPT)
    print_rates("Splices of recordings never heard", outcomes)


def cost():
    triplets = [clip.samples for own in speakers("phone", "test").values() for clip in own]
    history = History([fingerprint(samples) for samples in triplets[: 10 + EARLIER_ANSWERS]])
    began = time.process_time()
    prints = [fingerprint(samples) for samples in triplets]
    printed = time.process_time()
    for each in prints:
        is_replay(each, history)
    printing, comparing = (1000 * seconds / len(prints) for seconds in (printed - began, time.process_time() - printed))
    print(
        f"\nA triplet: {printing:.2f} ms to fingerprint, {comparing:.2f} ms against {10 + EARLIER_ANSWERS} others,",
        end=" ",
    )
    print(f"{np.mean([len(each.to_bytes()) for each in prints]) / 1000:.1f} kB")


if __name__ == "__main__":
    english, generator = Engine.load(), np.random.default_rng(0)
    copied, fresh = list(copies(english, generator)), list(fresh_answers(generator))
    if "--fit" in sys.argv:
        fit([each for each in copied + fresh if each.half == "tuning"])
    report("Copies called `replay`", copied)
    report("Fresh answers called `replay`", fresh)
    unheard_splices(english, generator)
    cost()
