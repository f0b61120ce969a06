"""SpeakerKey's experiments on the Arabic digits: its three optimisations, and the error rate of each word."""

import numpy as np
from scipy.stats import spearmanr

from benchmarks.papers import common
from benchmarks.papers.common import eer, label, table, trials
from ivr.scoring.papers.nodes import Nodes, cut_words, node_bands
from ivr.scoring.papers.options import NodesOptions
from ivr.training.papers.parts import node_chains, node_statistics, node_takes

STEPS = {
    "none": (1, 1, "none"),
    "alpha 0.3": (0.3, 1, "none"),
    "and beta 0.7": (0.3, 0.7, "none"),
    "and full covariances": (0.3, 0.7, "full"),
}
SHARES = (0, 0.3, 0.5, 0.7, 1)
SYLLABLES = {
    "sifr": 1, "wahid": 2, "ithnan": 2, "khamsa": 2, "sitta": 2, "sabaa": 2, "tisaa": 2, "thalatha": 3, "arbaa": 3,
    "thamaniya": 4,
}  # fmt: skip
LINES = {"same line": "test", "mixed lines": "test-mixed"}


class Experiment:
    """The alignments are made once: no option changes them."""

    def __init__(self):
        task = common.words_task()
        self.chains = node_chains(task.world, task.names, skip=8)
        self.takes = node_takes(task.world, self.chains)
        self.sides = [self._mapped(common.arabic(part)) for part in ("enrol", *LINES.values())]

    def _mapped(self, heard):
        hearings = [(each.speaker, each.versions[0]) for each in heard]
        return [
            (speaker, utterance.words, [node_bands(self.chains, word) for word in cut_words(utterance)])
            for speaker, utterance in hearings
        ]

    def trials(self, alpha, beta, covariance):
        """On the same line, and on mixed ones."""
        options = NodesOptions(alpha=alpha, beta=beta, covariance=covariance, others=56)
        method = Nodes(node_statistics(self.chains, self.takes, options))
        enrolment, *tests = ([(who, method.from_bands(*take)) for who, *take in side] for side in self.sides)
        return [trials(method, enrolment, each) for each in tests]

    def rates(self, *choice):
        return [eer(each) for each in self.trials(*choice)]


def run():
    experiment = Experiment()
    figure, axes = common.panels(1, 3)
    table("Step", LINES, {name: experiment.rates(*choice) for name, choice in STEPS.items()})
    sweeps = {"alpha": [(share, 0.7) for share in SHARES], "beta": [(0.3, share) for share in SHARES]}
    for each, (name, choices) in zip(axes, sweeps.items(), strict=False):
        rows = dict(zip(LINES, np.array([experiment.rates(*choice, "full") for choice in choices]).T, strict=True))
        table(name, SHARES, rows)
        for line, rates in rows.items():
            each.plot(SHARES, rates, "o-", label=line)
        each.set_ylim(bottom=0)
        label(each, {"alpha": "Deconvolution", "beta": "Cohort weight"}[name], name)

    said = np.array([words[0] for _, words, _ in experiment.sides[1]])
    rows = {
        line: [eer(each[said[each.rows] == word]) for word in SYLLABLES]
        for line, each in zip(LINES, experiment.trials(0.3, 0.7, "full"), strict=True)
    }
    table("Word", [*SYLLABLES, "mean"], {line: [*rates, np.mean(rates)] for line, rates in rows.items()})
    for line, rates in rows.items():
        print(f"Rank correlation with syllables, {line}: {spearmanr([*SYLLABLES.values()], rates).statistic:.2f}")
        axes[2].plot([*SYLLABLES.values()], rates, "o")
    axes[2].set(xticks=range(1, 5), ylim=(0, None))
    label(axes[2], "Each word", "syllables")
    common.save(figure, "speakerkey")
