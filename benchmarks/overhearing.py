"""Listening at the help desk: how often each advice is shown, and how well a change of speaker is flagged.

python -m benchmarks.overhearing [--published MODEL]   the rates, with each half of the speakers judged by numbers that
                                                       were fitted to the other half
python -m benchmarks.overhearing --fit                 also writes the numbers for all speakers to models/bundle.json
"""

import argparse
import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.optimize import minimize

from benchmarks.speech_sets import folder, speakers
from ivr import shipped
from ivr.audio import RATE
from ivr.scoring.bundle import BUNDLE_FILE, ListeningNumbers, bundle
from ivr.scoring.engine import Engine
from ivr.scoring.listening import COMPARED, Advice, Listener
from ivr.scoring.pieces import PIECE_SECONDS, Pieces
from ivr.scoring.speaker.published import PublishedModel
from ivr.scoring.speaker.second_opinion import PublishedCohort, SecondOpinion
from ivr.training.evaluation import enrol_all, with_published
from ivr.training.manifest import read_manifest

FITTED = ("books", "days", "phone")
OTHER_WORDS = "other words"
"""Enrolled on English digits at a door, and heard saying German ones in a studio. Nothing is fitted to it."""
RUN, CHUNK = 4, RATE // 10
IMPOSTORS_LIKELY, OWNERS_DOUBTED, FALSE_ALARMS = 0.005, 0.01, 0.005
"""What is fitted to, on the hardest set. The first and last leave room for other speakers."""
FLAG_WITHIN, TAKEOVERS_AFTER = 10, (0, 1, 3, 5)


@dataclass
class Trial:
    name: str
    half: int
    owner: bool
    scores: list


class Remembering:
    """A speaker model that compares each piece once, however many conversations have it."""

    def __init__(self, model):
        self.compare, self.llr, self.likeness = cache(model.compare), model.llr, model.likeness


def recordings(name):
    """{(speaker, day): samples}. `books` and `phone` have all of a speaker's tests end to end."""
    if name == OTHER_WORDS:
        clips = read_manifest(folder() / "heidelberg/german.csv")
        clips = [clips[index] for index in np.random.default_rng(0).permutation(len(clips))[: len(clips) // 2]]
    else:
        clips = [clip for own in speakers(name, "test").values() for clip in own]
    found = defaultdict(list)
    for clip in clips:
        found[clip.speaker, clip.session if name == "days" else ""].append(clip.samples)
    return {key: np.concatenate(parts) for key, parts in found.items()}


def cut(engine, samples):
    pieces = Pieces()
    found = (pieces.add(samples[start : start + CHUNK]) for start in range(0, len(samples), CHUNK))
    return [engine.hear(piece, ()) for piece in found if piece is not None]


def prepare(engine, name, model):
    """Each user's gender and claimant, and each recording's pieces."""
    own = speakers("door" if name == OTHER_WORDS else name, "enrol")
    users = enrol_all(engine, [clip for clips in own.values() for clip in clips])
    site = engine.site([user.voiceprint for user in users.values()])
    claimants = {key: engine.claimant(user.voiceprint, site) for key, user in users.items()}
    claimants = {key: replace(each, model=Remembering(each.model)) for key, each in claimants.items()}
    if model:
        voices = {key: user.published for key, user in with_published(model, users).items()}
        cohort = PublishedCohort(model, voices)
        claimants = {
            key: replace(each, second_opinion=SecondOpinion(cohort, voices[key], {key}))
            for key, each in claimants.items()
        }
    heard = {key: cut(engine, samples) for key, samples in recordings(name).items()}
    return {key: user.gender for key, user in users.items()}, claimants, heard


def after_challenge(claimant, pieces):
    """The first piece is the challenge's."""
    listener = Listener(claimant)
    listener.begin_challenge()
    listener.score(pieces[0])
    listener.end_challenge(passed=True)
    return [listener.score(piece) for piece in pieces[1:]]


def trials(name, genders, claimants, heard):
    """Runs of 8 s against every user of the same gender, and conversations with and without a change of speaker."""
    runs, talks, rng = [], [], np.random.default_rng(0)
    halves = {speaker: index % 2 for index, speaker in enumerate(dict.fromkeys(speaker for speaker, _ in heard))}
    for (speaker, _), pieces in heard.items():
        for start in range(0, len(pieces) - RUN + 1, RUN):
            for user in (user for user in claimants if genders[user] == genders[speaker]):
                listener = Listener(claimants[user])
                scores = [listener.score(piece) for piece in pieces[start : start + RUN]]
                runs.append(Trial(name, halves[speaker], user == speaker, scores))
        others = [each for (other, _), each in heard.items() if other != speaker and genders[other] == genders[speaker]]
        others = [each for each in others if len(each) > COMPARED]
        for start in range(0, len(pieces) - TAKEOVERS_AFTER[-1], RUN):
            talks.append(Trial(name, halves[speaker], True, after_challenge(claimants[speaker], pieces[start:])))
            for later in TAKEOVERS_AFTER if others else ():
                theirs = others[rng.integers(len(others))]
                theirs = theirs[rng.integers(len(theirs) - COMPARED) :]
                # A piece's time is allowed for the one that has both voices.
                seconds = PIECE_SECONDS + np.cumsum([len(piece.samples) / RATE for piece in theirs])
                both = pieces[start : start + 1 + later] + theirs[: np.count_nonzero(seconds <= FLAG_WITHIN)]
                talks.append(Trial(name, halves[speaker], False, after_challenge(claimants[speaker], both)[later:]))
    return runs, talks


def fit(runs, talks):
    def quantiles(owner, pick, share):
        chosen = (
            [pick(each.llr for each in run.scores[1:]) for run in runs if (run.name, run.owner) == (name, owner)]
            for name in FITTED
        )
        return [float(np.quantile(each, share)) for each in chosen]

    same = [
        [each.continuity.terms for each in talk.scores if each.continuity]
        for talk in talks
        if talk.owner and talk.name in FITTED
    ]
    other = [
        talk.scores[COMPARED - 1].continuity.terms
        for talk in talks
        if not talk.owner and talk.name in FITTED and len(talk.scores) >= COMPARED
    ]
    # With as much earlier speech on both sides, or its amount would pass for evidence.
    kept = np.array([each[later] for each in same for later in TAKEOVERS_AFTER if later < len(each)])
    taken = np.array(other)

    def loss(weights):
        return (
            np.logaddexp(0, -kept @ weights).mean() + np.logaddexp(0, taken @ weights).mean() + 1e-5 * weights @ weights
        )

    weights = minimize(loss, np.zeros(kept.shape[1])).x.round(3)
    return ListeningNumbers(
        likely_above=round(max(math.log(10), *quantiles(False, max, 1 - IMPOSTORS_LIKELY)), 2),
        somebody_else_below=round(min(-math.log(10), *quantiles(True, min, OWNERS_DOUBTED)), 2),
        continuity=tuple(weights.tolist()),
        changed_below=round(
            min(-math.log(30), float(np.quantile([min(each @ weights) for each in same], FALSE_ALARMS))), 2
        ),
    )


def share(flags):
    return f"{100 * np.mean(flags):.1f}%"


def report(title, runs, talks, numbers):
    """`numbers` are by the half that they judge."""
    print(f"\n| {title} | Speech | Owners: likely / unsure / somebody else | Impostors: the same | Owners, impostors |")
    print("|---|---|---|---|---|")
    names = list(dict.fromkeys(run.name for run in runs))
    for name in names:
        for pieces in (2, RUN):
            shown = {True: [], False: []}
            for run in (run for run in runs if run.name == name):
                shown[run.owner].append(run.scores[pieces - 1].opinion(numbers[run.half]).advice)
            rates = (
                " / ".join(share([each is advice for each in found]) for advice in Advice) for found in shown.values()
            )
            print(
                f"| {name} | {pieces * PIECE_SECONDS} s |",
                " | ".join(rates),
                f"| {len(shown[True])}, {len(shown[False])} |",
            )
    print(f"\n| {title} | Changes flagged within {FLAG_WITHIN} s | False alarms | in talk of |\n|---|---|---|---|")
    for name in names:
        flagged = {False: [], True: []}
        for talk in (talk for talk in talks if talk.name == name):
            flagged[talk.owner].append(any(each.opinion(numbers[talk.half]).changed for each in talk.scores))
        seconds = PIECE_SECONDS * np.mean([len(talk.scores) for talk in talks if talk.name == name and talk.owner])
        print(f"| {name} |", *(f"{share(each)} of {len(each)} |" for each in flagged.values()), f"{seconds:.0f} s |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--published", type=PublishedModel.named)
    options, engine = parser.parse_args(), Engine.load()
    found = {"Built-in models": ([], [])} | ({"With the published model": ([], [])} if options.published else {})
    for name in (*FITTED, OTHER_WORDS):
        genders, claimants, heard = prepare(engine, name, options.published)
        alone = {key: replace(each, second_opinion=None) for key, each in claimants.items()}
        for (runs, talks), chosen in zip(found.values(), (alone, claimants), strict=False):
            more_runs, more_talks = trials(name, genders, chosen, heard)
            runs += more_runs
            talks += more_talks
    # No number is fitted to the published model, which a site may choose for itself.
    built_in = found["Built-in models"]
    numbers = [fit(*([trial for trial in each if trial.half != half] for each in built_in)) for half in (0, 1)]
    for title, (runs, talks) in found.items():
        report(title, runs, talks, numbers)
    print(f"\nFitted to all: {fit(*built_in)}\nShipped: {bundle().listening}")
    if options.fit:
        bundle().model_copy(update={"listening": fit(*built_in)}).save(shipped.MODELS / BUNDLE_FILE)


if __name__ == "__main__":
    main()
