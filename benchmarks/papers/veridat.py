"""VeriDat's experiments: digit triplets, sub-word HMMs, and the gender-balanced mean of per-speaker EERs.

The world is AN4's numbers. The callers of bench/phone are split into clients, impostors and a development set.
Every recording is heard in four conditions; where one set must stand for all four, recordings take turns.
"""

from functools import cache
from itertools import product

import numpy as np

from benchmarks.papers import common
from benchmarks.speech_sets import pick, recordings
from ivr.audio.simulation import SimulatedChannel
from ivr.scoring.papers.hmm import Hmm
from ivr.scoring.papers.options import HmmOptions
from ivr.scoring.utterance import Utterance
from ivr.training.papers.parts import hmm_worlds
from ivr.training.protocol import balanced_mean, speaker_rates, split_speakers

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
RECIPE = HmmOptions(features="LPC-E-D-A", coefficients=12, states="phonemes", mixtures=1, relevance=0)
SHARES = {"client": 3, "impostor": 2, "development": 1}
FQ, FN, GQ, GN = ALL = tuple(product(("ALAW", "GSM610"), (False, True)))
"""Fixed or GSM, and quiet or noisy."""
SUBSETS = {"Base": ALL, "F": (FQ, FN), "Q": (FQ, GQ), "FQ": (FQ,)}
SPLITS = {"Fixed/GSM": ("network", (FQ, FN), (GQ, GN)), "Quiet/Noisy": ("noise", (FQ, GQ), (FN, GN))}
CHEATS = {"1/1": None, "2/2": "both", "1/2": "client", "2/1": "world"}
"""How many world models, and how many client models."""
PUBLISHED = {
    "Base": (11.2, 9.2), "F": (7.2, 5.5), "Q": (7.8, 6.3), "FQ": (2.8, 1.9), "FilterFQ": (3.4, 1.6),
    "Fixed/GSM 1/1": (12.5, 11.0), "Fixed/GSM 2/2": (12.5, 10.8), "Fixed/GSM 1/2": (15.2, 13.5),
    "Fixed/GSM 2/1": (13.0, 11.5), "Quiet/Noisy 1/1": (12.6, 10.9), "Quiet/Noisy 2/2": (14.5, 12.8),
    "Quiet/Noisy 1/2": (15.2, 13.5), "Quiet/Noisy 2/1": (12.2, 10.7),
}  # fmt: skip
GOATS = 2
"""A tenth of the clients, as published."""


@cache
def over(clip, condition):
    codec, noisy = condition
    rng = np.random.default_rng([len(clip.samples), noisy])
    snr = rng.uniform(5, 15) if noisy else 90
    line = SimulatedChannel(None, pick(rng, recordings("noise")), snr, np.zeros(2, np.float32), 0, codec)
    return Utterance.of(line.carry(clip.samples, rng), clip.words)


def in_turn(clips, conditions):
    return [(clip, conditions[index % len(conditions)]) for index, clip in enumerate(clips)]


class Protocol:
    def __init__(self):
        self.world = [clip for clip in common.clips("train/an4") if sum(word in DIGITS for word in clip.words) >= 3]
        enrolment, tests = common.clips("bench/phone/enrol"), common.clips("bench/phone/test")
        sets = split_speakers(enrolment, seed=0, shares=SHARES)
        self.enrolment, self.development = sets["client"], sets["development"]
        self.genders = {clip.speaker: clip.gender for clip in enrolment}
        self.impostors = sorted({clip.speaker for clip in sets["impostor"]})
        callers = {clip.speaker for clip in self.enrolment}.union(self.impostors)
        self.tests = [clip for clip in tests if clip.speaker in callers]

    def worlds(self, lines, options):
        return hmm_worlds([[over(*each) for each in in_turn(self.world, line)] for line in lines], DIGITS, options)

    def rates(self, method, enrolment, tests, line_of=lambda condition: 0):
        """Each client's EER against the impostors of their gender. `line_of` cheats: it is told the condition."""
        sides = [
            [(clip.speaker, method.segments(over(clip, condition), line_of(condition))) for clip, condition in side]
            for side in (enrolment, tests)
        ]
        trials = common.trials(method, *sides)
        genders = [np.array([self.genders[name] for name in side]) for side in (trials.speakers, trials.claimed)]
        return speaker_rates(trials[trials.genuine | np.isin(trials.speakers, self.impostors) & np.equal(*genders)])

    def means(self, rates):
        """With every client, and without the worst."""
        sheep = dict(sorted(rates.items(), key=lambda item: item[1])[:-GOATS])
        return [100 * balanced_mean(each, self.genders) for each in (rates, sheep)]

    def subsets(self):
        for name, conditions in SUBSETS.items():
            method = Hmm(self.worlds([conditions], RECIPE))
            sides = in_turn(self.enrolment, conditions), in_turn(self.tests, conditions)
            yield name, self.rates(method, *sides)
        # We have no noise labels, so the filter drops what is noisier than the development set's worst fifth.
        least = np.percentile([over(clip, FQ).quality.snr for clip in self.development], 20)
        yield (
            "FilterFQ",
            self.rates(method, *([one for one in side if over(*one).quality.snr > least] for side in sides)),
        )

    def cheats(self):
        for split, (conditions, *lines) in SPLITS.items():
            world = self.worlds(lines, RECIPE.model_copy(update={"conditions": conditions}))
            # As published, each model has as much speech as any other: two models have twice as much in all.
            doubled = [each for line in lines for each in in_turn(self.enrolment, line)]
            halved = [each for index, line in enumerate(lines) for each in in_turn(self.enrolment[index::2], line)]
            for cheat, separate in CHEATS.items():
                options = RECIPE.model_copy(update={"conditions": conditions, "separate": separate} if separate else {})
                method, enrolment = Hmm({**world, **options.arrays()}), doubled if cheat[-1] == "2" else halved
                rates = self.rates(
                    method, enrolment, in_turn(self.tests, ALL), lambda one, two=lines[1]: int(one in two)
                )
                yield f"{split} {cheat}", rates


def run():
    protocol = Protocol()
    rows = {
        name: [*PUBLISHED[name], *protocol.means(rates)]
        for experiments in (protocol.subsets(), protocol.cheats())
        for name, rates in experiments
    }
    over.cache_clear()
    common.table("Experiment", ("published", "without goats", "ours", "without goats"), rows)
    figure, axes = common.panels(1, 2, height=3.4)
    figure.set_size_inches(8, 3.4)
    for each, title, column in zip(axes, ("Published", "Ours"), (0, 2), strict=True):
        each.barh(list(rows), [row[column] for row in rows.values()], color="lightsteelblue", label="all clients")
        each.barh(list(rows), [row[column + 1] for row in rows.values()], color="C0", label="without goats")
        each.invert_yaxis()
        common.label(each, title, "mean EER (%)", "")
        each.legend(fontsize=7, frameon=False, loc=(0.68, 0.66))
    axes[1].set_yticklabels([])
    common.save(figure, "veridat")
