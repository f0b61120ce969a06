"""The calibrated systems on whole calls, and whether adding one to `fused` helps.

Only the voice is judged here. `voicelatch evaluate` adds the word and replay checks, which refuse a few more calls.
"""

from dataclasses import replace

import numpy as np

from benchmarks.papers import common
from ivr.scoring.engine import Engine
from ivr.scoring.hmm.world import World
from ivr.scoring.papers.options import DtwOptions, HmmOptions, NodesOptions
from ivr.scoring.papers.system import PaperModel, PaperSystem
from ivr.scoring.utterance import Utterance
from ivr.scoring.verdicts import Decision, Verdict
from ivr.scoring.verification import Calibrated
from ivr.scoring.voiceprint import Reference
from ivr.training.evaluation import Results, by_session
from ivr.training.hmm.worlds import fused_world, train_words
from ivr.training.papers.parts import dtw_part, hmm_part, nodes_part
from ivr.training.papers.worlds import calibrated

PARTS = {"dtw": (dtw_part, DtwOptions()), "hmm": (hmm_part, HmmOptions()), "nodes": (nodes_part, NodesOptions())}
SETS = {"words": ("test", "test-mixed"), "door": ("test",), "phone": ("test", "test-mixed")}
LEVELS = (0.001, 0.01)
WEIGHTS = (0, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5)


def arabic_engines():
    """What `world train` makes with each system's defaults; they share the word models here."""
    models, heard = train_words(common.clips("bench/words/world"))
    engines = {"fused": Engine(fused_world(models, heard))}
    for system, (part, options) in PARTS.items():
        arrays = calibrated(system, part, heard, models.names, options)
        engines[system] = Engine(World(system, None if system == "dtw" else models, arrays))
    return engines


def features(engine, clip):
    utterance = Utterance.of(clip.samples, clip.words)
    return engine.system.features(utterance.aligned(engine.world.words) if engine.world.words else utterance)


def claims(engine, enrolment):
    speakers, system = {}, engine.system
    for clip in enrolment:
        speakers.setdefault(clip.speaker, []).append(clip)
    if isinstance(system, PaperSystem):
        # Not by the engine, which would also prepare the word check.
        takes = [[features(engine, clip).segments for clip in own] for own in speakers.values()]
        return [system.claim(system.voiceprint(own), None) for own in takes]
    voiceprints = [engine.enrol([Reference(clip.samples, clip.words) for clip in own]) for own in speakers.values()]
    site = engine.site(voiceprints)
    return [engine.claimant(voiceprint, site).model for voiceprint in voiceprints]


def evidence(claim, answers):
    """Each answer's rows. The published systems score all answers at once, which is several times quicker."""
    if not isinstance(claim, PaperModel):
        return [claim.compare(answer) for answer in answers]
    rows = claim.compare(replace(answers[0], segments=[each for answer in answers for each in answer.segments]))
    return np.split(rows, np.cumsum([len(answer.segments) for answer in answers])[:-1])


def accepted(claim, answers, words):
    """At each of the LEVELS."""
    decisions = [Decision.UNDECIDED] * len(LEVELS)
    for count in range(1, len(answers) + 1):
        state = claim.llr(np.concatenate(answers[:count])), [Verdict.UNSURE] * count, words * count
        decisions = [
            Calibrated(level).decide(*state) if decision is Decision.UNDECIDED else decision
            for level, decision in zip(LEVELS, decisions, strict=True)
        ]
        if Decision.UNDECIDED not in decisions:
            break
    return [decision is Decision.ACCEPT for decision in decisions]


def judged(engine, ready, genders, tests):
    """Trials of single answers, and of calls at each level."""
    answers = [features(engine, clip) for clip in tests]
    sessions, scores, outcomes = list(by_session(tests).values()), [], []
    for claim in ready:
        rows = evidence(claim, answers)
        scores.append([claim.llr(each) for each in rows])
        outcomes.append([accepted(claim, [rows[row] for row in call], len(tests[0].words)) for call in sessions])
    firsts = [tests[call[0]] for call in sessions]
    calls = [Results(firsts, genders, each, None).trials() for each in np.array(outcomes, float).T]
    return Results(tests, genders, np.array(scores).T, None).trials(), calls


def cllr(trials):
    """In bits: 0 is perfect, and 1 is no better than not listening."""
    sides = -trials.scores[trials.genuine], trials.scores[~trials.genuine]
    return sum(np.logaddexp(0, side).mean() for side in sides) / (2 * np.log(2))


def fusion(answers):
    """One weight for all sets, chosen on every other claimed speaker and measured on the rest; and the reverse."""
    rows = {"fused": [common.eer(each["fused"]) for each in answers.values()]}
    halves = [np.unique(each["fused"].claimed, return_inverse=True)[1] % 2 for each in answers.values()]
    for system in PARTS:

        def sums(weights, system=system):
            return [
                replace(each["fused"], scores=(each["fused"].scores + weight * each[system].scores) / (1 + weight))
                for each, weight in zip(answers.values(), weights, strict=True)
            ]

        def error(weight, half):
            pairs = zip(sums([weight] * len(answers)), halves, strict=True)
            return np.mean([common.eer(each[side == half]) for each, side in pairs])

        chosen = np.array([min(WEIGHTS, key=lambda weight, half=half: error(weight, half)) for half in (1, 0)])
        name = f"with {system} (weights {chosen[0]:g} and {chosen[1]:g})"
        rows[name] = [common.eer(each) for each in sums([chosen[side] for side in halves])]
    common.table("EER", answers, rows)


def run():
    english = {system: Engine.load(system=system) for system in ("fused", *PARTS)}
    print("\n| System | Set | EER | Cllr |", *(f"Level {level:.1%}: strangers in | owners out |" for level in LEVELS))
    print("|---" * (4 + 2 * len(LEVELS)) + "|")
    answers = {}
    for name, parts in SETS.items():
        enrolment = common.clips(f"bench/{name}/enrol")
        genders = {clip.speaker: clip.gender for clip in enrolment}
        tests = {name + part.removeprefix("test"): common.clips(f"bench/{name}/{part}") for part in parts}
        for system, engine in (arabic_engines() if name == "words" else english).items():
            ready = claims(engine, enrolment)
            for title, clips in tests.items():
                single, calls = judged(engine, ready, genders, clips)
                answers.setdefault(title, {})[system] = single
                if system not in PARTS:
                    continue
                cells = [
                    f"{strangers.mean():.2%} ({strangers.sum():.0f} of {len(strangers)}) | {1 - owners.mean():.0%} |"
                    for strangers, owners in ((each.scores[~each.genuine], each.scores[each.genuine]) for each in calls)
                ]
                print(f"| {system} | {title} | {common.eer(single):.1f} | {cllr(single):.2f} |", *cells, flush=True)
    fusion(answers)
