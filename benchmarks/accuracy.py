"""The default system's error rates, beside the peer's: python -m benchmarks.accuracy [PART...]

Parts: answers, calls, published, first_calls, words, adaptation, top_up, site_world. Every claim is scored with a
calibration that was fitted without the claimed speaker. VOICELATCH_PEER may hold a command that takes ENROL.csv
TEST.csv SCORES.csv, and the part `published` needs an ONNX file in VOICELATCH_PUBLISHED.
"""

import csv
import math
import os
import shlex
import subprocess
import sys
import tempfile
import zlib
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from unittest.mock import Mock

import numpy as np

from benchmarks.speech_sets import folder
from ivr.scoring.bundle import bundle
from ivr.scoring.engine import CHECKS, Engine
from ivr.scoring.fingerprint import History
from ivr.scoring.hmm.world import WORLDS, World
from ivr.scoring.speaker.fusion import Fused
from ivr.scoring.speaker.gallery import Gallery
from ivr.scoring.speaker.published import PublishedModel
from ivr.scoring.speaker.second_opinion import SecondOpinion
from ivr.scoring.systems import fused, shipped_background
from ivr.scoring.verdicts import Decision, Verdict
from ivr.scoring.verification import Calibrated, Verification
from ivr.scoring.voiceprint import Reference
from ivr.training.calibrating import all_but_a_quarter, fit, gather, sites_of
from ivr.training.evaluation import Results, by_session, enrol_all, evaluate, self_calibrated, with_published
from ivr.training.manifest import read_manifest
from ivr.training.rates import Curve, Trials
from ivr.training.site_world import adapt_world
from ivr.training.summary import LONG_SESSION, share

BUILT = Path("build/worlds")
"""Made by `make bench`: worlds that have heard neither the words nor the door speakers."""
SETS = {
    "phone": ("phone", "test", WORLDS / "english"),
    "phone mixed": ("phone", "test-mixed", WORLDS / "english"),
    "words": ("words", "test", BUILT / "words"),
    "words mixed": ("words", "test-mixed", BUILT / "words"),
    "door": ("door", "test", BUILT / "door"),
    "days": ("days", "test", WORLDS / "universal"),
    "books": ("books", "test", WORLDS / "universal"),
    "books mixed": ("books", "test-mixed", WORLDS / "universal"),
}
PROMPTED = list(SETS)[:5]
FOLDS = 4
TOP_UP_TRIPLETS = 4
SITE_REFERENCES = 18


def fold_of(speaker):
    return zlib.crc32(speaker.encode()) % FOLDS


class CrossValidated(Fused):
    def __init__(self, world):
        super().__init__(fused(world).extractors, bundle(), shipped_background())
        self.speakers = {}

    def model(self, voiceprint, site):
        speaker = next(self.speakers[each] for each in Gallery(voiceprint).references if each in self.speakers)
        system = Fused(self.extractors, self.numbers, shipped_background())
        system.calibration = calibrations()[fold_of(speaker)]
        return system.model(voiceprint, site)


@dataclass(frozen=True)
class Bench:
    engine: Engine
    enrolled: dict
    tests: list
    answers: list

    def run(self, members, rows, **options):
        enrolled = {speaker: self.enrolled[speaker] for speaker in members}
        tests, answers = [self.tests[row] for row in rows], [self.answers[row] for row in rows]
        return evaluate(self.engine, enrolled, tests, answers=answers, **options)


def remembered(check):
    """A check does not depend on the site, and most of the time would go into repeating it for each one."""
    known = {}

    def checked(answer, context):
        if (
            key := (answer, context.history, context.score > bundle().decision.mismatch, *context.earlier)
        ) not in known:
            known[key] = check(answer, context)
        return known[key]

    return checked


@cache
def enrolment(corpus, world):
    engine = Engine(loaded := World.load(world), CrossValidated(loaded), [remembered(check) for check in CHECKS])
    enrolled = enrol_all(engine, read_manifest(folder() / "bench" / corpus / "enrol.csv"))
    for speaker, user in enrolled.items():
        engine.system.speakers |= dict.fromkeys(Gallery(user.voiceprint.voice).references, speaker)
    return engine, enrolled


@cache
def bench(name):
    corpus, part, world = SETS[name]
    engine, enrolled = enrolment(corpus, world)
    tests = read_manifest(folder() / "bench" / corpus / f"{part}.csv")
    return Bench(engine, enrolled, tests, [engine.hear(test.samples, test.words) for test in tests])


@cache
def calibrations():
    lots = []
    for each in map(bench, SETS):
        system = fused(each.engine.world)
        lots += gather(system, each.enrolled, each.tests, [answer.features for answer in each.answers])
    folds = [np.vectorize(cache(fold_of))(np.stack([lot.speakers, lot.claimed])) for lot in lots]
    return [
        fit([lot[(own != fold).all(axis=0)] for lot, own in zip(lots, folds, strict=True)], system.calibration)
        for fold in range(FOLDS)
    ]


@cache
def published_model():
    return PublishedModel.named(os.environ["VOICELATCH_PUBLISHED"])


@cache
def prepared(corpus, world):
    return with_published(published_model(), enrolment(corpus, world)[1])


def on_sites(name, sites, strangers=False, published=False):
    """Results for each user of each site. With `strangers`, a user's colleagues do not try."""
    each, results = bench(name), []
    if published:
        each = replace(each, enrolled=prepared(*SETS[name][::2]))
    for members in sites:
        users = {member: each.enrolled[member] for member in members}
        cohort, trials = self_calibrated(each.engine, published_model(), users) if published else (None, None)
        if trials and trials.objection:
            print(f"On {len(members)} users of {name}, the published model {trials}.", file=sys.stderr)
        site = each.engine.site([each.enrolled[member].voiceprint for member in members])
        for claimed in members:
            absent = set(members) - {claimed} if strangers else set()
            gender = each.enrolled[claimed].gender
            rows = [row for row, test in enumerate(each.tests) if test.gender == gender and test.speaker not in absent]
            results.append(each.run([claimed], rows, site=site, cohort=cohort))
    return results


def pooled(results, trials_of):
    return Trials.joined([trials_of(result) for result in results])


@cache
def whole_site(name):
    return on_sites(name, [list(bench(name).enrolled)])


def strangers(name, published=False):
    """Four sites that each have three quarters of the speakers; the other quarter are the impostors."""
    return on_sites(name, all_but_a_quarter(list(bench(name).enrolled)), True, published)


def peer_rate(name):
    if not (command := os.environ.get("VOICELATCH_PEER")):
        return math.nan
    corpus, part, _ = SETS[name]
    manifests, scores = (
        [folder() / "bench" / corpus / f"{each}.csv" for each in ("enrol", part)],
        BUILT.parent / "peer.csv",
    )
    subprocess.run([*shlex.split(command), *manifests, scores], check=True, stdout=sys.stderr)
    tests, genders = bench(name).tests, {speaker: user.gender for speaker, user in bench(name).enrolled.items()}
    columns, table = list(genders), np.full((len(tests), len(genders)), -np.inf)
    for row in csv.DictReader(scores.read_text().splitlines()):
        table[int(row["test"]) - 1, columns.index(row["claimed"])] = float(row["score"])
    return Results(tests, genders, table, None).trials().curve().equal_error_rate()


def answers():
    print("\n| EER | Ours | 95% interval | Peer | Ratio |\n|---|---|---|---|---|")
    rates = {}
    for name in SETS:
        trials, peer = pooled(whole_site(name), lambda result: result.trials()), peer_rate(name)
        rate, (low, high) = trials.curve().equal_error_rate(), trials.interval(Curve.equal_error_rate)
        print(f"| {name} | {rate:.2%} | {low:.1%} to {high:.1%} | {peer:.2%} | {rate / peer:.2f} |", flush=True)
        rates[name] = rate
    print(f"Geometric mean of the prompted sets: {np.exp(np.mean(np.log([rates[name] for name in PROMPTED]))):.2%}")


def call_rates(results):
    calls, long = (pooled(results, lambda result, n=n: result.call_trials(n)) for n in (1, LONG_SESSION))
    return calls.scores[~calls.genuine], 1 - long.scores[long.genuine]


def given_the_pin(result):
    return replace(result, calls=[replace(call, accepted=call.with_pin) for call in result.calls])


def call_table(title, run):
    print(f"\n| {title} | Falsely accepted | Refused | With the PIN: accepted | refused | EER of one answer |")
    print("|---|---|---|---|---|---|")
    everybody = [[], []]
    for name in SETS:
        results = run(name)
        rates = [*call_rates(results), *call_rates([given_the_pin(result) for result in results])]
        rate = pooled(results, lambda result: result.trials()).curve().equal_error_rate()
        print(f"| {name} |", *(f"{share(each.sum(), len(each))} |" for each in rates), f"{rate:.2%} |", flush=True)
        everybody = [[*everybody[0], *rates[0]], [*everybody[1], *rates[2]]]
    print("| all |", *(f"{share(sum(each), len(each))} | |" for each in everybody), "|")


def calls():
    call_table("Whole site", whole_site)
    call_table("Strangers", strangers)
    for size in (3, 1):
        call_table(
            f"Sites of {size}", lambda name, size=size: on_sites(name, sites_of(list(bench(name).enrolled), size))
        )


def published():
    call_table("Published, whole site", lambda name: on_sites(name, [list(bench(name).enrolled)], published=True))
    call_table("Published, strangers", lambda name: strangers(name, published=True))
    print("\n| The published model ran | In owners' calls |\n|---|---|")
    for name in SETS:
        print(f"| {name} | {share(sum(ran := list(model_runs(name))), len(ran))} |")


def model_runs(name):
    """For each call of an owner, whether the published model was asked before the decision."""
    each, enrolled = bench(name), prepared(*SETS[name][::2])
    site = each.engine.site([user.voiceprint for user in enrolled.values()])
    cohort = self_calibrated(each.engine, published_model(), enrolled)[0]
    for rows in by_session(each.tests).values() if cohort else ():
        user = enrolled[speaker := each.tests[rows[0]].speaker]
        second = Mock(wraps=SecondOpinion(cohort, user.published, {speaker}))
        claimant = replace(each.engine.claimant(user.voiceprint, site), second_opinion=second)
        call = Verification(each.engine, claimant, Calibrated(), user.history)
        for row in rows:
            if call.decision is Decision.UNDECIDED:
                call.judge(each.answers[row])
        yield second.llr.called


def first_calls():
    """Each owner's calls in order, refused by voice alone. With the PIN, a likely voice is learnt from too."""
    print("\n| Refused in an owner's call | Learning |", *(f"{number} |" for number in range(1, 11)))
    print("|---|---|" + "---|" * 10)
    ways = {"none": {}, "by voice": {"adapt": True}, "with the PIN": {"adapt": True, "pin": True}}
    for name, (way, options) in product(("books", "door", "words mixed"), ways.items()):
        each, refused = bench(name), defaultdict(list)
        site = each.engine.site([user.voiceprint for user in each.enrolled.values()])
        for speaker in each.enrolled:
            rows = [row for row, test in enumerate(each.tests) if test.speaker == speaker]
            for place, call in enumerate(each.run([speaker], rows, site=site, **options).calls[:10]):
                refused[place].append(not call.accepted)
        print(f"| {name} | {way} |", *(f"{sum(calls)} of {len(calls)} |" for calls in refused.values()), flush=True)


def words():
    print("\n| `wrong_words` | One word wrong | Right answers |\n|---|---|---|")
    for name in PROMPTED:
        each, rng, wrong, right = bench(name), np.random.default_rng(0), [], []
        vocabulary = sorted({word for test in each.tests for word in test.words})
        site = each.engine.site([user.voiceprint for user in each.enrolled.values()])
        speakers = {speaker: each.engine.claimant(user.voiceprint, site) for speaker, user in each.enrolled.items()}
        for test, answer in zip(each.tests, each.answers, strict=True):
            prompt, place = list(test.words), rng.integers(len(test.words))
            prompt[place] = str(rng.choice([word for word in vocabulary if word != prompt[place]]))
            for verdicts, heard in ((wrong, each.engine.hear(test.samples, prompt)), (right, answer)):
                call = Verification(each.engine, speakers[test.speaker], Calibrated(), History([]))
                verdicts.append(call.judge(heard).verdict is Verdict.WRONG_WORDS)
        print(f"| {name} | {share(sum(wrong), len(wrong))} | {share(sum(right), len(right))} |", flush=True)


def adaptation():
    each = bench("door")
    print("\n| Calls on door | Falsely accepted | Falsely rejected |\n|---|---|---|")
    for title, adapt in (("without adaptation", False), ("with adaptation", True)):
        accepted, rejected = call_rates([each.run(list(each.enrolled), range(len(each.tests)), adapt=adapt)])
        print(f"| {title} | {share(accepted.sum(), len(accepted))} | {share(rejected.sum(), len(rejected))} |")
    siege("on the whole site", whole_site("door"), list(each.enrolled))
    siege("alone on a site", on_sites("door", sites_of(list(each.enrolled), 1)), [])


def siege(title, results, colleagues, attempts=1000):
    """The user whom impostors came closest to: their real sessions, before and after many shuffled ones."""
    each, rng = bench("door"), np.random.default_rng(0)
    owners = {test.session: test.speaker for test in each.tests}
    attacks = [call for result in results for call in result.calls if owners[call.session] != call.claimed]
    victim = max(attacks, key=lambda call: call.score).claimed
    real = [rows for session, rows in by_session(each.tests).items() if owners[session] != victim]
    shuffled = [list(rng.permutation(real[index % len(real)])) for index in range(attempts)]
    site = each.engine.site([each.enrolled[user].voiceprint for user in colleagues or [victim]])

    def accepted(plan, adapt):
        tests = [replace(each.tests[row], session=str(index)) for index, rows in enumerate(plan) for row in rows]
        heard, user = [each.answers[row] for rows in plan for row in rows], {victim: each.enrolled[victim]}
        return [
            call.accepted for call in evaluate(each.engine, user, tests, adapt=adapt, answers=heard, site=site).calls
        ]

    before, after = accepted(real, False), accepted(shuffled + real, True)[attempts:]
    rates = (share(sum(calls), len(calls)) for calls in (before, after))
    print(f"{victim} {title}, before and after {attempts} impostor calls:", " and ".join(rates))


def top_up():
    """Each caller's longest mixed call is added to their enrolment; their other calls, on other lines, are judged."""
    each = bench("phone mixed")
    longest = {each.tests[rows[0]].speaker: rows for rows in sorted(by_session(each.tests).values(), key=len)}
    added = {speaker: rows[:TOP_UP_TRIPLETS] for speaker, rows in longest.items()}
    others = sorted(set(range(len(each.tests))).difference(*longest.values()))
    topped_up = {}
    for speaker, user in each.enrolled.items():
        takes = (Reference(each.tests[row].samples, each.tests[row].words) for row in added.get(speaker, ()))
        topped_up[speaker] = replace(user, voiceprint=each.engine.enrol([*user.references, *takes], user.voiceprint))
    print("\n| Calls on phone mixed | Falsely accepted | Falsely rejected |\n|---|---|---|")
    for title, users in (("without a top-up", each.enrolled), ("with a top-up", topped_up)):
        accepted, rejected = call_rates([replace(each, enrolled=users).run(list(users), others)])
        print(f"| {title} | {share(accepted.sum(), len(accepted))} | {share(rejected.sum(), len(rejected))} |")


def site_world():
    """`world adapt` with the phone callers' enrolments and tests as a site's references."""
    references = defaultdict(list)
    for part in ("enrol", "test"):
        for clip in read_manifest(folder() / "bench" / "phone" / f"{part}.csv"):
            references[clip.speaker].append(Reference(clip.samples, clip.words))
    kept = {speaker: own[:SITE_REFERENCES] for speaker, own in references.items()}
    with tempfile.TemporaryDirectory() as scratch:
        print(f"\n{adapt_world(Engine.load(WORLDS / 'universal'), kept, Path(scratch))}")


if __name__ == "__main__":
    PARTS = {
        part.__name__: part for part in (answers, calls, published, first_calls, words, adaptation, top_up, site_world)
    }
    for part in sys.argv[1:] or [name for name in PARTS if name != "published" or "VOICELATCH_PUBLISHED" in os.environ]:
        PARTS[part]()
