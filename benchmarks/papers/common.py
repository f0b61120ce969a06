"""Corpora that are heard once, raw-score trials, tables and plots."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.speech_sets import folder
from ivr.scoring.papers.method import ClientModel, found
from ivr.scoring.utterance import Utterance
from ivr.training.hmm.words import train_word_models
from ivr.training.hmm.worlds import AugmentedUtterance, align_corpus, hear_corpus, vocabulary
from ivr.training.manifest import read_manifest
from ivr.training.rates import Trials

PLOTS = Path(__file__).parents[2] / "docs" / "research" / "papers"


@dataclass(frozen=True)
class Task:
    """Lists of `AugmentedUtterance`. Nobody is in both the world and the enrolment."""

    names: list
    world: list
    enrolment: list
    tests: list


def clips(name):
    return read_manifest(folder() / f"{name}.csv")


def aligned_corpus(recordings):
    """The words, models that cut them out, and the corpus as they cut it."""
    names, heard = vocabulary(recordings, None), hear_corpus(recordings)
    models = train_word_models([each.versions[0] for each in heard], names)
    return names, models, align_corpus(heard, models)


def hear(recordings, models):
    return [
        AugmentedUtterance(clip.speaker, [Utterance.of(clip.samples, clip.words).aligned(models)])
        for clip in recordings
    ]


@cache
def arabic_world():
    return aligned_corpus(clips("bench/words/world"))


@cache
def arabic(part):
    return hear(clips(f"bench/words/{part}"), arabic_world()[1])


def words_task(tests="test"):
    names, _, world = arabic_world()
    return Task(names, world, arabic("enrol"), arabic(tests))


def by_take(heard, wanted):
    """The recordings whose number among their speaker's takes of that word is in `wanted`."""
    counts, chosen = {}, []
    for each in heard:
        key = each.speaker, each.versions[0].words
        counts[key] = counts.get(key, -1) + 1
        chosen += [each] * (counts[key] in wanted)
    return chosen


def segmented(method, heard):
    return [(each.speaker, method.segments(each.versions[0])) for each in heard]


def score_matrix(method, enrolment, tests):
    """The claimed speakers, and (tests, claimed) means over each test's words, from `segmented` recordings."""
    claimed = list(dict.fromkeys(speaker for speaker, _ in enrolment))
    voices = [ClientModel.enrolled(method, found(take for who, take in enrolment if who == one)) for one in claimed]
    segments = [segment for _, take in tests for segment in take]
    scores = np.stack([voice.scores(segments) for voice in voices], axis=1)
    starts = np.cumsum([0, *(len(take) for _, take in tests)])[:-1]
    sums, counts = (np.add.reduceat(each, starts) for each in (np.nan_to_num(scores), 1.0 * np.isfinite(scores)))
    return claimed, np.where(counts > 0, sums / counts.clip(1), -np.inf)


def as_trials(claimed, scores, tests):
    rows, columns = np.indices(scores.shape).reshape(2, -1)
    return Trials(scores.ravel(), np.array([speaker for speaker, _ in tests])[rows], np.array(claimed)[columns], rows)


def trials(method, enrolment, tests):
    return as_trials(*score_matrix(method, enrolment, tests), tests)


def eer(*folds):
    """Pooled, in percent."""
    fields = ("scores", "speakers", "claimed", "rows")
    pooled = Trials(*(np.concatenate([getattr(fold, name) for fold in folds]) for name in fields))
    return 100 * pooled.curve().equal_error_rate()


def table(title, columns, rows):
    print(f"\n| {title} | {' | '.join(map(str, columns))} |\n|{'---|' * (len(columns) + 1)}")
    for name, values in rows.items():
        print(f"| {name} |", *("|" if value is None else f"{value:.1f} |" for value in values), flush=True)


def panels(rows, columns, height=2.7):
    figure = Figure(figsize=(3.1 * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def label(axes, title, x, y="EER (%)"):
    axes.set_title(title, fontsize=10)
    axes.set(xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=7, frameon=False)


def save(figure, name):
    PLOTS.mkdir(exist_ok=True)
    figure.savefig(PLOTS / f"{name}.png", dpi=90, metadata={"Software": None})
