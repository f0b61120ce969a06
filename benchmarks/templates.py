"""The word check with no world: how many wrong words the caller's own references catch, and right ones they refuse.

python benchmarks/templates.py
"""

import time
from collections import defaultdict

import numpy as np
from speech_sets import halves, pick, print_rates, speakers

from ivr.scoring.engine import Engine
from ivr.scoring.hearing import Hearing
from ivr.scoring.voiceprint import Reference
from ivr.scoring.world import WORLDS

SETS = [("words", ("test", "test-mixed")), ("door", ("test",)), ("phone", ("test", "test-mixed"))]


def word_check(engine, clips):
    voiceprint = engine.enrol([Reference(clip.samples, clip.words) for clip in clips])
    return engine.speaker(voiceprint, engine.site([])).pronunciation, sorted(voiceprint.words)


def main():
    engine, rng = Engine.load(WORLDS / "universal"), np.random.default_rng(0)
    caught, refused, seconds = defaultdict(list), defaultdict(list), []
    for name, parts in SETS:
        for speaker, half in halves(name).items():
            references = speakers(name, "enrol")[speaker]
            check, words = word_check(engine, references)
            for part in parts:
                for clip in speakers(name, part)[speaker]:
                    prompt, place = list(clip.words), rng.integers(len(clip.words))
                    prompt[place] = pick(rng, [word for word in words if word != prompt[place]])
                    right, wrong = (Hearing.of(clip.samples, tuple(each)) for each in (clip.words, prompt))
                    began = time.process_time()
                    refused[f"`{name}`, {part}", half].append(check.missed(right).any())
                    seconds.append(time.process_time() - began)
                    caught[f"`{name}`, {part}", half].append(check.missed(wrong).any())
            if name == "words":
                check, known = word_check(engine, [clip for clip in references if clip.words[0] not in words[::4]])
                for clip in speakers(name, "test")[speaker]:
                    if clip.words[0] not in known:
                        missed = check.missed(Hearing.of(clip.samples, (pick(rng, known),)))
                        caught["`words`, a word outside the vocabulary", half].append(missed.any())
    print_rates("Wrong words caught", caught)
    print_rates("Right answers refused", refused)
    print(f"\nOne check: {1000 * np.median(seconds):.2f} ms")


if __name__ == "__main__":
    main()
