"""The Frankfurt field trial's HMM experiments: single words, three references, one threshold for everybody."""

from dataclasses import replace

import numpy as np
from scipy.stats import spearmanr

from benchmarks.papers import common
from benchmarks.papers.common import Task, by_take, eer, label, segmented, table, trials
from benchmarks.speech_sets import pick, recordings
from ivr.audio.simulation import SimulatedChannel, random_handset
from ivr.scoring.papers.hmm import Hmm, cohort_level
from ivr.scoring.papers.options import HmmOptions
from ivr.scoring.utterance import Utterance
from ivr.training.hmm.worlds import AugmentedUtterance
from ivr.training.papers.parts import hmm_part

PUBLISHED_FEATURES = {
    "LPC": 11.56, "LPC-E": 11.68, "LPC-D": 9.29, "LPC-E-D": 9.28, "LPC-E-D-N": 9.43, "LPC-D-A": 9.24,
    "LPC-E-D-A": 8.91, "LPC-E-D-A-N": 8.97, "MFCC": 11.22, "MFCC-E": 10.94, "MFCC-0": 12.55, "MFCC-D": 10.33,
    "MFCC-E-D": 9.40, "MFCC-0-D": 10.15, "MFCC-E-D-N": 9.77, "MFCC-0-D-N": 9.82, "MFCC-D-A": 10.05,
    "MFCC-E-D-A": 9.36, "MFCC-0-D-A": 9.86, "MFCC-E-D-A-N": 9.77, "MFCC-0-D-A-N": 9.69,
}  # fmt: skip
STATES, TOTALS, COHORTS = (1, 2, 4, 8), (4, 8, 16, 32), (1, 2, 3, 5, 8, 12)
RECIPE = HmmOptions(features="LPC-E-D-A-N", coefficients=14, states=4, mixtures=6, relevance=0, rounds=2)
"""The paper's best: maximum likelihood with fixed variances, and 24 Gaussians a word."""


def german_tasks():
    """The German digits in their studio and in one simulated corridor, in two folds by speaker."""
    names, _, studio = common.aligned_corpus(common.clips("heidelberg/german"))
    rng = np.random.default_rng(0)
    room = max(recordings("rooms"), key=lambda each: np.square(each).sum() / np.square(each).max())
    room, handset, corridor = room[np.abs(room).argmax() :], random_handset(rng), []
    for each in studio:
        line = SimulatedChannel(room, pick(rng, recordings("noise")), rng.uniform(15, 30), handset, 0, "ALAW")
        clean = each.versions[0]
        heard = Utterance.of(line.carry(clean.samples, rng), clean.words)
        corridor.append(AugmentedUtterance(each.speaker, [replace(heard, alignment=clean.alignment)]))
    speakers, tasks = sorted({each.speaker for each in studio}), {"studio": [], "corridor": []}
    for clients in (speakers[::2], speakers[1::2]):
        for name, heard in (("studio", studio), ("corridor", corridor)):
            own = [each for each in heard if each.speaker in clients]
            world = [each for each in heard if each.speaker not in clients]
            tasks[name].append(Task(names, world, by_take(own, range(3)), by_take(own, range(3, 8))))
    return tasks


def measured(tasks, options, variances=None):
    """An EER for each way of treating the variances, which share their worlds."""
    folds = []
    for task in tasks:
        world = hmm_part(task.world, task.names, options)
        sides = [segmented(Hmm(world), side) for side in (task.enrolment, task.tests)]
        changed = [options.model_copy(update={"variances": way}) for way in variances or [options.variances]]
        folds.append([trials(Hmm({**world, **each.arrays()}), *sides) for each in changed])
    return [eer(*each) for each in zip(*folds, strict=True)]


def feature_types(corpora, axes):
    one_state = {"states": 1, "mixtures": 8, "variances": "trained"}
    rows = {
        name: [published]
        + [measured(tasks, RECIPE.model_copy(update=one_state | {"features": name}))[0] for tasks in corpora.values()]
        for name, published in PUBLISHED_FEATURES.items()
    }
    table("Features", ["published", *corpora], rows)
    published, *ours = np.array(list(rows.values())).T
    lpc = np.char.startswith(list(rows), "LPC")
    for index, (name, rates) in enumerate(zip(corpora, ours, strict=True)):
        print(f"Rank correlation with the published, {name}: {spearmanr(published, rates).statistic:.2f}")
        axes.plot(published[lpc], rates[lpc], "o", color=f"C{index}", label=f"{name}, LPC")
        axes.plot(published[~lpc], rates[~lpc], "x", color=f"C{index}", label=f"{name}, MFCC")
    label(axes, "21 feature types", "published EER (%)", "our EER (%)")


def states_and_mixtures(name, tasks, axes):
    rows = {}
    for states in STATES:
        totals = [total for total in TOTALS if total >= states]
        shapes = [RECIPE.model_copy(update={"states": states, "mixtures": total // states}) for total in totals]
        rates = np.array([measured(tasks, shape, ("trained", "fixed")) for shape in shapes]).T
        for way, style, row in zip(("trained", "fixed"), ("--", "-"), rates, strict=True):
            rows[f"{states}-state, {way}"] = [None] * (len(TOTALS) - len(totals)) + row.tolist()
            axes.plot(totals, row, style, color=f"C{STATES.index(states)}", label=f"{states}-state" * (way == "fixed"))
    table(f"Gaussians a word, {name}", TOTALS, rows)
    axes.set_xscale("log", base=2)
    axes.set_xticks(TOTALS, TOTALS)
    label(axes, f"{name}: fixed (solid), trained", "Gaussians a word")


def references(tasks):
    """Both on the last two takes."""
    folds = []
    for task in tasks:
        method = Hmm(hmm_part(task.world, task.names, RECIPE))
        tests = segmented(method, by_take(task.tests, (3, 4)))
        enrolments = task.enrolment, task.enrolment + by_take(task.tests, range(3))
        folds.append([trials(method, segmented(method, each), tests) for each in enrolments])
    return [eer(*each) for each in zip(*folds, strict=True)]


def normalisations(tasks):
    """The world's EER; then, for each cohort size, that with world speakers and that with the other clients."""
    folds = []
    for task in tasks:
        method = Hmm(hmm_part(task.world, task.names, RECIPE))
        enrolment, tests = segmented(method, task.enrolment), segmented(method, task.tests)
        claimed, scores = common.score_matrix(method, enrolment, tests)
        # The world's term is the same in every column, so it cancels.
        outsiders = common.score_matrix(method, segmented(method, by_take(task.world, range(3))), tests)[1]
        others = np.stack([np.delete(scores, column, axis=1) for column in range(len(claimed))], axis=1)
        levels = [0] + [cohort_level(rivals, size) for rivals in (outsiders[:, None], others) for size in COHORTS]
        heard = np.isfinite(scores)
        normalised = [np.subtract(scores, level, where=heard, out=scores.copy()) for level in levels]
        folds.append([common.as_trials(claimed, each, tests) for each in normalised])
    world, *cohorts = (eer(*each) for each in zip(*folds, strict=True))
    return world, cohorts[: len(COHORTS)], cohorts[len(COHORTS) :]


def environments(studio, corridor):
    """Corridor clients: started from and normalised by their own world, or the studio's."""
    folds = []
    for elsewhere, task in zip(studio, corridor, strict=True):
        foreign, own = (Hmm(hmm_part(each.world, task.names, RECIPE)) for each in (elsewhere, task))
        enrolment = segmented(own, task.enrolment)
        pairs = (own, own), (foreign, own), (foreign, foreign)
        folds.append([trials(start, enrolment, segmented(norm, task.tests)) for start, norm in pairs])
    return [eer(*each) for each in zip(*folds, strict=True)]


def run():
    german = german_tasks()
    corpora = {"words": [common.words_task()], "corridor": german["corridor"]}
    figure, axes = common.panels(2, 2)
    figure.set_size_inches(8, 6)
    feature_types(corpora, axes[0])
    for each, (name, tasks) in zip(axes[2:], corpora.items(), strict=True):
        states_and_mixtures(name, tasks, each)
    table("References", (3, 6), {name: references(tasks) for name, tasks in corpora.items()})
    rows = {}
    for index, (name, tasks) in enumerate(corpora.items()):
        world, outsiders, clients = normalisations(tasks)
        rows |= {f"{name}, world speakers": [world, *outsiders], f"{name}, other clients": [world, *clients]}
        axes[1].axhline(world, color=f"C{index}", label=f"{name}, world")
        axes[1].plot(COHORTS, outsiders, "--", color=f"C{index}", label="cohort of world speakers")
        axes[1].plot(COHORTS, clients, ":", color=f"C{index}", label="cohort of other clients")
    table("Cohort size", ("world", *COHORTS), rows)
    label(axes[1], "Normalisation", "cohort size")
    axes[1].legend(fontsize=7, frameon=False, ncols=2, loc="upper center")
    axes[1].set_ylim(0, 14)
    rates = {"corridor": environments(german["studio"], german["corridor"])}
    table("World", ("own", "starts from the studio's", "and is normalised by it"), rates)
    common.save(figure, "field-trial")
