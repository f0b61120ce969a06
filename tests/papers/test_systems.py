"""Small worlds of synthesised voices, through the engine that calls use."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from typer.testing import CliRunner

from ivr.cli.main import app
from ivr.errors import InputError
from ivr.scoring.bundle import bundle
from ivr.scoring.engine import Engine
from ivr.scoring.fingerprint import History
from ivr.scoring.hmm.world import World
from ivr.scoring.papers.options import DtwOptions, HmmOptions, NodesOptions
from ivr.scoring.verdicts import Decision
from ivr.scoring.verification import Calibrated, Verification
from ivr.scoring.voiceprint import Reference, Voiceprint
from ivr.training.hmm.worlds import train_words
from ivr.training.manifest import Clip, write_manifest
from ivr.training.papers.parts import dtw_part, hmm_part, nodes_part
from ivr.training.papers.worlds import calibrated
from ivr.training.trainers import TRAINERS
from tests.scoring.espeak import say

WORDS = ("twenty", "one", "six")
WORLD_VOICES = ("en-us+m1", "en-us+f1", "en-us+m3", "en-us+f3", "en-us+m5", "en-us+m7")
OWNER, STRANGER = "en-us+m2", "en-us+f2"
PARTS = {"dtw": (dtw_part, DtwOptions), "hmm": (hmm_part, HmmOptions), "nodes": (nodes_part, NodesOptions)}


def clips(voices, takes):
    return [Clip(say(word, take, voice), voice, (word,)) for voice in voices for take in takes for word in WORDS]


@cache
def corpus():
    return train_words(clips(WORLD_VOICES, range(3)))


@cache
def engine_of(choice):
    system, *options = choice.split()
    (models, heard), (part, kind) = corpus(), PARTS[system]
    arrays = calibrated(system, part, heard, WORDS, kind.parse(dict(each.split("=") for each in options)))
    return Engine(World(system, None if system == "dtw" else models, arrays))


def references(voice, takes, learnt=False):
    return [Reference(clip.samples, clip.words, learnt=learnt) for clip in clips([voice], takes)]


def call_to(engine, voiceprint):
    claimant = engine.claimant(Voiceprint.from_bytes(voiceprint.to_bytes()), engine.site([]))
    return Verification(engine, claimant, Calibrated(), History([]))


def score(engine, voiceprint, voice, words, prompted=None):
    samples = np.concatenate([say(word, 4, voice) for word in words])
    return call_to(engine, voiceprint).judge(engine.hear(samples, prompted or words)).score


@pytest.mark.parametrize(
    "choice",
    [
        "dtw",
        "hmm",
        "hmm states=1 mixtures=8 variances=trained rounds=2 relevance=0 features=LPC-E-D-A-N",
        "hmm cohort=2",
        "hmm states=phonemes mixtures=1 conditions=noise separate=both",
        "hmm conditions=network separate=client",
        "nodes",
        "nodes alpha=1 beta=1 covariance=none",
    ],
)
def test_the_owner_scores_above_a_stranger_in_words_and_phrases(choice):
    engine = engine_of(choice)
    voiceprint = engine.enrol(references(OWNER, range(3)))
    for words in (WORDS[:1], WORDS[::-1]):
        owner, stranger = (score(engine, voiceprint, voice, words) for voice in (OWNER, STRANGER))
        assert owner > max(stranger, 0)
        assert stranger < -bundle().decision.mismatch


@pytest.mark.parametrize("choice", ["dtw", "hmm", "hmm states=phonemes mixtures=1", "nodes"])
def test_what_cannot_be_judged_never_lets_anybody_in(choice):
    engine = engine_of(choice)
    engine.warm_up()
    speech = say("six", 3, OWNER)
    lacking_six = engine.enrol([each for each in references(OWNER, range(3)) if each.words != ("six",)])
    for words in (("six",), ("nine",), ()):
        assert score(engine, lacking_six, OWNER, ["six"], words or "") in (0, None)
    nothing = engine.enrol([Reference(np.zeros(0, np.float32), ("six",))])
    for voiceprint in (nothing, engine.enrol(references(OWNER, range(3)))):
        call = call_to(engine, voiceprint)
        for samples in (speech[:0], speech[2500:2700], np.zeros(8000, np.float32), np.full(8000, np.nan), speech):
            for words in (("six",), WORDS * 9, ()) if samples is not speech else ((),):
                call.judge(engine.hear(samples, words))
        assert call.decision is Decision.REJECT
    assert np.linalg.norm(engine.hear(speech, ("six",)).voice) == pytest.approx(1, abs=1e-3)


def test_a_compound_number_is_scored_by_its_parts():
    engine = engine_of("hmm states=phonemes mixtures=1")
    voiceprint = engine.enrol(references(OWNER, range(3)))
    whole, apart = (score(engine, voiceprint, OWNER, WORDS[:2], words) for words in (["twentyone"], WORDS[:2]))
    assert whole == apart > 0


def test_noise_is_recognised_as_another_condition():
    engine, quiet = engine_of("hmm states=phonemes mixtures=1 conditions=noise separate=both"), say("one", 4, OWNER)
    noisy = quiet + np.random.default_rng(0).standard_normal(len(quiet), np.float32) * quiet.std() / 3
    assert [engine.hear(each, ("one",)).features.segments[0].condition for each in (quiet, noisy)] == [0, 1]


def test_an_accepted_answer_replaces_the_oldest_reference_and_moves_the_threshold():
    engine, first = engine_of("dtw"), references(OWNER, range(3))
    before, after = (engine.enrol(each).voice for each in (first, first + references(OWNER, [3], learnt=True)))
    newest = engine.enrol(references(OWNER, range(1, 4))).voice
    np.testing.assert_array_equal(after["model/0/frames"], newest["model/0/frames"])
    assert before["model/0/threshold"] != after["model/0/threshold"] == newest["model/0/threshold"]


def test_a_corpus_too_small_to_calibrate_on_is_refused():
    with pytest.raises(InputError, match=r"needs 6 speakers .* has 2"):
        TRAINERS["nodes"]({})(clips(WORLD_VOICES[:2], range(3)), (), print)


def test_speakers_who_all_sound_the_same_are_refused():
    alike = [replace(clip, speaker=str(name)) for name in range(6) for clip in clips([OWNER], range(3))]
    with pytest.raises(InputError, match="cannot tell"):
        TRAINERS["dtw"]({})(alike, (), lambda *_: None)


def test_the_commands_train_and_evaluate_with_options(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False).output

    world, enrol, test, out = (tmp_path / name for name in ("world.csv", "enrol.csv", "test.csv", "out"))
    write_manifest(world, clips(WORLD_VOICES, range(3)))
    write_manifest(enrol, clips([OWNER, STRANGER], range(3)))
    write_manifest(test, clips([OWNER, STRANGER], [4]))
    train = "world", "train", world, "--out", out, "--system", "dtw", "--option"
    with pytest.raises(InputError, match="NAME=VALUE"):
        run(*train, "others")
    run(*train, "others=4")
    assert World.load(out).words is None
    assert Engine.load(out).system.method.options.others == 4
    printed = run("evaluate", enrol, test, "--world", out, "--system", "dtw")
    assert "EER 0.00%" in printed
    assert "gender-balanced: 0.00%" in printed


@pytest.mark.parametrize("system", PARTS)
def test_each_shipped_world_tells_synthesised_voices_apart(system):
    engine, digits = Engine.load(system=system), ("one", "six", "nine")
    voiceprint = engine.enrol([Reference(say(word, take, OWNER), (word,)) for word in digits for take in range(3)])
    assert engine.world.system == system
    assert score(engine, voiceprint, OWNER, digits) > max(score(engine, voiceprint, STRANGER, digits), 0)
