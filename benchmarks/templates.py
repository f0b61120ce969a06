"""The word check with no world: how many wrong words the caller's own references catch, and right ones they refuse.

python -m benchmarks.templates
"""

import time
from collections import defaultdict

import numpy as np

from benchmarks.speech_sets import halves, pick, print_rates, speakers
from ivr.scoring.bundle import bundle
from ivr.scoring.checks.template_learning import TemplateTake, learn_templates
from ivr.scoring.utterance import Utterance

COPIES = 5
"""Simulated lines for each reference, as in an enrolment."""
SETS = [("words", ("test", "test-mixed")), ("door", ("test",)), ("phone", ("test", "test-mixed"))]


def recording(rng, clip):
    utterance = Utterance.of(clip.samples, clip.words)
    copies = [utterance.bands, *(utterance.over_random_channel(rng).bands for _ in range(COPIES))]
    return TemplateTake(clip.words, copies, utterance.quality.speech)


def analysed(clip):
    utterance = Utterance.of(clip.samples, clip.words)
    return utterance.bands, utterance.quality.speech


def heard(templates, bands, speech, words):
    return not (templates.fits(bands, speech, words) < bundle().words.template_wrong_below).any()


def main():
    caught, refused, seconds = defaultdict(list), defaultdict(list), []
    for name, parts in SETS:
        for speaker, half in halves(name).items():
            rng = np.random.default_rng(list(speaker.encode()))
            references = [recording(rng, clip) for clip in speakers(name, "enrol")[speaker]]
            templates = learn_templates(references)
            for part in parts:
                for clip in speakers(name, part)[speaker]:
                    answer, prompt, place = analysed(clip), list(clip.words), rng.integers(len(clip.words))
                    prompt[place] = pick(rng, [word for word in templates.words if word != prompt[place]])
                    began = time.process_time()
                    refused[f"`{name}`, {part}", half].append(not heard(templates, *answer, clip.words))
                    seconds.append(time.process_time() - began)
                    caught[f"`{name}`, {part}", half].append(not heard(templates, *answer, prompt))
            if name == "words":
                fewer = learn_templates([each for each in references if each.words[0] not in templates.words[::4]])
                for clip in speakers(name, "test")[speaker]:
                    if clip.words[0] not in fewer.words:
                        passed = heard(fewer, *analysed(clip), [pick(rng, fewer.words)])
                        caught["`words`, a word outside the vocabulary", half].append(not passed)
    print_rates("Wrong words caught", caught)
    print_rates("Right answers refused", refused)
    print(f"\nOne check: {1000 * np.median(seconds):.2f} ms")


if __name__ == "__main__":
    main()
