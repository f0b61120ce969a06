"""How well spoken ID words are told apart, and how quickly among 10,000 and 100,000 users.

python -m benchmarks.id_words
"""

import time
from collections import defaultdict

import numpy as np

from benchmarks.speech_sets import folder, real_line, speakers
from ivr.scoring.engine import Engine
from ivr.scoring.hmm.world import WORLDS
from ivr.scoring.idword import IdWord
from ivr.training.manifest import read_manifest

CROWD = 10_000


def heard(engine, takes):
    return [engine.hear(take, ()) for take in takes]


def share(outcomes):
    return f"{100 * np.mean(outcomes):.1f}% of {len(outcomes)}"


def report(name, directory, numbers, tests):
    found = [(numbers.get(speaker), directory.identify(samples)) for speaker, samples in tests]
    users = [(owner, taken) for owner, taken in found if owner is not None]
    right, nobody = [owner == taken for owner, taken in users], [taken is None for _, taken in users]
    strangers = [taken is not None for owner, taken in found if owner is None]
    print(f"| {name} | {share(right)} | {100 * np.mean(nobody):.1f}% | {share(strangers)} |")


def crowd(engine, count):
    """Other people's words, as many as fill the directory. One take stands for three, so the work is the same."""
    clips = read_manifest(folder() / "train" / "commands.csv")
    answers = (engine.hear(clip.samples, ()) for clip in clips[:count])
    words = (IdWord.of(engine.stamp, [answer]) for answer in answers)
    return [IdWord(word.stamp, word.voice, word.outline, [*word.contours] * 3) for word in words]


def confusions(engine):
    """Each user's takes against everybody else's; and a speaker's later takes against their own earlier ones."""
    for name in ("words", "door"):
        refused = []
        for speaker, clips in speakers(name, "enrol").items():
            takes = defaultdict(lambda: ([], []))
            for occasion, part in enumerate((clips, speakers(name, "test")[speaker])):
                for clip in part:
                    takes[clip.words][occasion].append(clip.samples)
            refused += [
                engine.id_word_index({1: engine.id_word(old)}).confusable(heard(engine, new[-3:]))
                for old, new in takes.values()
            ]
        print(f"The same speaker and word under a second number, `{name}`: {share(refused)} refused")


def main():
    engine, rng = Engine.load(WORLDS / "universal"), np.random.default_rng(0)
    takes = [[clip.samples for clip in clips] for clips in speakers("names", "enrol").values()]
    numbers = {speaker: number for number, speaker in enumerate(speakers("names", "enrol"))}
    words = {number: engine.id_word(each) for number, each in enumerate(takes)}
    tests = [(speaker, clip.samples) for speaker, clips in speakers("names", "test").items() for clip in clips]
    mixed = [(speaker, real_line(rng).carry(samples, rng)) for speaker, samples in tests * 3]
    small = engine.id_word_index(words)
    everybody = words | dict(enumerate(crowd(engine, CROWD - len(words)), len(words)))
    stored = {number: word.to_bytes() for number, word in everybody.items()}
    began = time.process_time()
    large = engine.id_word_index({number: IdWord.from_bytes(data) for number, data in stored.items()})
    loading = time.process_time() - began

    print("| Directory and line | Users: right | Users: taken for nobody | Strangers: taken for somebody |")
    print("|---|---|---|---|")
    report(f"{len(words)} users, their own line", small, numbers, tests)
    report(f"{len(words)} users, another line", small, numbers, mixed)
    began = time.process_time()
    report(f"{CROWD:,} users, their own line", large, numbers, tests)
    identifying = (time.process_time() - began) / len(tests)
    report(f"{CROWD:,} users, another line", large, numbers, mixed)

    print(f"\nAmong {CROWD:,}: {1000 * identifying:.0f} ms to identify, {loading:.2f} s to load,", end=" ")
    print(f"{np.mean([len(data) for data in stored.values()]) / 1000:.1f} kB a user")
    tenfold = engine.id_word_index(dict(enumerate([*everybody.values()] * 10)))
    began = time.process_time()
    for _, samples in tests:
        tenfold.identify(samples)
    print(f"Among ten copies of them: {1000 * (time.process_time() - began) / len(tests):.0f} ms to identify")
    for size, directory in ((len(words), small), (CROWD, large)):
        began = time.process_time()
        refused = [directory.confusable(heard(engine, each), number) for number, each in enumerate(takes)]
        print(f"Refused as confusable among {size:,}: {share(refused)}", end=" ")
        print(f"({1000 * (time.process_time() - began) / len(takes):.0f} ms each)")
    confusions(engine)


if __name__ == "__main__":
    main()
