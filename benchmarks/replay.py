"""How many copies of earlier audio are called `replay`, how many fresh answers are, and what the check costs.

python -m benchmarks.replay
"""

import io
import time
from collections import defaultdict

import numpy as np
import soundfile

from benchmarks.speech_sets import halves, joined, pick, print_rates, real_line, speakers, word_ranges
from ivr.audio import RATE
from ivr.audio.files import decode_audio
from ivr.scoring.engine import Engine
from ivr.scoring.fingerprint import History, fingerprint, is_replay
from ivr.scoring.verdicts import Decision, Verdict
from ivr.scoring.verification import Calibrated, Verification
from ivr.training.evaluation import enrol_all

EARLIER_ANSWERS = 50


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
    others = [fingerprint(clip.samples) for own in speakers("phone", "test").values() for clip in own[:2]]
    others = others[:EARLIER_ANSWERS]
    outcomes = defaultdict(list)
    for name in ("phone", "words", "door"):
        for speaker, half in halves(name).items():
            clips = speakers(name, "enrol")[speaker]
            references, words = [fingerprint(clip.samples) for clip in clips], cut_words(engine, clips)
            history, full = History(references), History(references + others)
            for clip in clips:
                if name != "phone":
                    attacks = {f"`{name}`, a single word recorded again": again(rng, clip.samples)}
                else:
                    attacks = {
                        "whole, direct": clip.samples[rng.integers(256) :],
                        "spliced, direct": splice(rng, words)[0],
                        "whole, recorded again": again(rng, clip.samples),
                        "spliced, recorded again": again(rng, splice(rng, words)[0]),
                        "spliced, Opus, recorded again": again(rng, as_voice_message(splice(rng, words)[0])),
                    }
                prints = {attack: fingerprint(samples) for attack, samples in attacks.items()}
                for attack, copy in prints.items():
                    outcomes[attack, half].append(is_replay(copy, history))
                if copy := prints.get("spliced, recorded again"):
                    outcomes["spliced, recorded again, with a full history", half].append(is_replay(copy, full))
    print_rates("Copies called `replay`", outcomes)


def fresh_answers(rng):
    outcomes = defaultdict(list)
    for name in ("phone", "words", "door", "callers"):
        for speaker, half in halves(name).items():
            references, tests = (
                [fingerprint(clip.samples) for clip in speakers(name, part)[speaker]] for part in ("enrol", "test")
            )
            for index, test in enumerate(tests):
                earlier = (tests[index + 1 :] + tests[:index])[-EARLIER_ANSWERS:]
                outcomes[f"`{name}`, against the references", half].append(is_replay(test, references))
                outcomes[f"`{name}`, and other answers too", half].append(is_replay(test, references + earlier))
            # Fresh words strung together: last takes as the answer, first takes as what was heard.
            later = [clip.samples for clip in speakers(name, "test")[speaker][::-1]]
            history = History(references + tests[: len(tests) // 2])
            for count in (3, 9) * 5 if name != "phone" else ():
                string = joined(rng, [later[at] for at in rng.choice(len(later) // 2, count, replace=False)])
                outcomes[f"{count} words of the last three sets", half].append(is_replay(fingerprint(string), history))
    print_rates("Fresh answers called `replay`", outcomes)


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
    copies(english, generator)
    fresh_answers(generator)
    unheard_splices(english, generator)
    cost()
