"""What can be added without an edit to the product, and what cannot be swapped behind its back."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from ivr import shipped
from ivr.audio import RATE
from ivr.scoring.arrays import unit
from ivr.scoring.bundle import bundle
from ivr.scoring.checks.check import Objection
from ivr.scoring.engine import CHECKS, Engine
from ivr.scoring.hmm.world import WORLDS, World
from ivr.scoring.speaker.extractor import Embeddings
from ivr.scoring.systems import fused
from ivr.scoring.verdicts import Flaw, Verdict
from ivr.scoring.voiceprint import Reference
from tests.scoring.espeak import say
from tests.scoring.test_verification import DIGITS, spoken, verification

PROMPT = ("four", "one", "nine")


class LongTermSpectrum:
    name, stamp, augmented = "spectrum", "1", False

    def extract(self, utterance):
        spectrum = utterance.bands.mean(axis=0)
        return Embeddings(unit(spectrum - spectrum.mean())[None])


def judged(engine, samples):
    voiceprint = engine.enrol([Reference(say(word), (word,)) for word in DIGITS])
    return verification(engine, voiceprint, engine.site([])).judge(engine.hear(samples, PROMPT))


def test_a_new_extractor_counts_by_the_weight_that_it_is_given():
    world, plain = World.load(WORLDS / "english"), Engine.load()
    weights = bundle().calibration | {"word": bundle().calibration["word"] | {"spectrum*one": 3}}
    unweighted = Engine(world, fused(world, [LongTermSpectrum()]))
    weighted = Engine(world, fused(world, [LongTermSpectrum()], bundle().model_copy(update={"calibration": weights})))
    before, same, after = (judged(engine, spoken("four one nine")).score for engine in (plain, unweighted, weighted))
    assert same == pytest.approx(before, abs=1e-3)
    assert 1 < after - before <= 3
    assert weighted.stamp != plain.stamp


def test_a_new_check_can_set_an_answer_aside():
    def too_slow(answer, context):
        return Objection(Verdict.BAD_AUDIO, Flaw.STRAY_SOUND) if len(answer.samples) > 4 * RATE else None

    engine = Engine(World.load(WORLDS / "english"), checks=[*CHECKS, too_slow])
    assert judged(engine, spoken("four one nine")).verdict.about_voice
    assert judged(engine, np.pad(spoken("four one nine"), 2 * RATE)).flaw is Flaw.STRAY_SOUND


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("embedding.onnx", lambda data: data + b"\0", "embedding.onnx has changed"),
        ("background.npy", lambda data: data + b"\0", "background.npy has changed"),
        ("worlds/universal/arrays.npz", lambda data: data + b"\0", "arrays.npz has changed"),
        ("bundle.json", lambda data: data.replace(b'"slack": ', b'"slack": 1'), "bundle.json has changed"),
        ("bundle.json", lambda data: data.replace(b'"slack": ', b'"slack": NaN, "was": '), "is damaged"),
    ],
)
def test_models_that_do_not_match_their_calibration_stop_the_start(tmp_path, name, spoil, cause):
    models = shutil.copytree(shipped.MODELS, tmp_path / "models")
    (models / name).write_bytes(spoil((models / name).read_bytes()))
    start = (
        "import pathlib, sys, ivr.shipped; ivr.shipped.MODELS = pathlib.Path(sys.argv[1]); "
        "from ivr.access.service import Service; Service.open(sys.argv[2], create=True)"
    )
    failed = subprocess.run([sys.executable, "-c", start, models, tmp_path / "data"], capture_output=True, text=True)
    assert cause in failed.stderr
