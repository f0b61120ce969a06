"""Silence, hum, tones, noise, music and the product's own prompts, against every enrolled speaker: none may match.

python -m benchmarks.non_speech
"""

from collections import Counter, defaultdict

import numpy as np

from benchmarks.sounds import sentences, sounds, spoken_prompt
from benchmarks.speech_sets import pick, real_line, recordings, speakers
from ivr.audio import RATE
from ivr.audio.noises import excerpt
from ivr.scoring.engine import Engine
from ivr.scoring.hmm.world import WORLDS
from ivr.scoring.verdicts import Verdict
from ivr.scoring.verification import Calibrated, Verification
from ivr.training.evaluation import enrol_all


def main():
    rng, verdicts, highest = np.random.default_rng(0), defaultdict(Counter), defaultdict(list)
    kinds = sounds(rng, 4) | {"our sentences": sentences()[::3]}
    kinds["noise"] += [0.1 * excerpt(rng, noise, 2 * RATE).clip(-10, 10) for noise in recordings("noise") * 2]
    for name, world in (("phone", "english"), ("door", "english"), ("words", "universal"), ("days", "universal")):
        engine = Engine.load(WORLDS / world)
        clips = [clip for own in speakers(name, "enrol").values() for clip in own]
        asked = [(kind, one, pick(rng, clips).words) for kind, found in kinds.items() for one in found]
        if world == "english":
            asked += [("our prompt for the words", spoken_prompt(clip.words), clip.words) for clip in clips[:30]]
        asked += [(kind, real_line(rng).carry(one, rng), words) for kind, one, words in asked]
        answers = [(kind, engine.hear(one, words)) for kind, one, words in asked]
        enrolled = enrol_all(engine, clips)
        site = engine.site([user.voiceprint for user in enrolled.values()])
        for claimed, user in enrolled.items():
            speaker = engine.claimant(user.voiceprint, site)
            for kind, answer in answers:
                judgement = Verification(engine, speaker, Calibrated(), user.history).judge(answer)
                verdicts[kind][judgement.verdict] += 1
                highest[kind] += [judgement.score] if judgement.verdict.about_voice else []
                if judgement.verdict is Verdict.MATCH:
                    print(f"MATCH: {kind} as {answer.words} for {claimed} of {name}, at {judgement.score:.1f}")
    print("| Sound | Trials | `match` | `unsure` | Highest score that counted |\n|---|---|---|---|---|")
    for kind, counts in verdicts.items():
        top = f"{max(highest[kind]):.1f}" if highest[kind] else "none"
        print(f"| {kind} | {counts.total():,} | {counts[Verdict.MATCH]} | {counts[Verdict.UNSURE]} | {top} |")


if __name__ == "__main__":
    main()
