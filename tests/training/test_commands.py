"""`world train`, `evaluate` and `calibrate`, as a user runs them."""

import csv
import json
import re
from dataclasses import replace

import kaldi_native_fbank
import numpy as np
import onnx
import pytest
import soxr
from onnx import TensorProto, helper, numpy_helper
from typer.testing import CliRunner

from ivr import shipped
from ivr.cli.main import app
from ivr.errors import InputError
from ivr.scoring.engine import Engine
from ivr.scoring.hmm.world import WORLDS, World
from ivr.scoring.speaker.published import PublishedModel
from ivr.scoring.voiceprint import Reference
from ivr.training.manifest import Clip, read_manifest, write_manifest
from ivr.training.rates import Trials
from ivr.training.site_world import adapt_world, objection_to
from tests.scoring.espeak import say

WORDS = ["red", "yellow", "seventeen"]
VOICES = ["en-us", "en-us+f2", "en-us+m3", "en-us+f4", "en-us+m7", "en-us+m1"]


def clips(takes, voices=VOICES):
    return [
        Clip(say(word, take, voice), voice, (word,), "", f"{voice} {take}")
        for voice in voices
        for take in takes
        for word in WORDS
    ]


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def evaluate(folder, enrolment, tests, *options):
    write_manifest(folder / "enrol.csv", enrolment)
    write_manifest(folder / "test.csv", tests)
    outputs = ["--scores", folder / "scores.csv", "--calls", folder / "calls.csv"]
    printed = run("evaluate", folder / "enrol.csv", folder / "test.csv", *outputs, *options)
    return printed, rows(folder / "scores.csv"), rows(folder / "calls.csv")


def printed_rate(printed):
    return float(re.search(r"^EER ([\d.]+)%", printed, re.MULTILINE)[1])


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    write_manifest(folder / "corpus.csv", clips(range(2), ["en-us+m2", "en-us+f1", "en-us+m5", "en-us+f5", "en-us+m6"]))
    run("world", "train", folder / "corpus.csv", "--out", folder / "world", "--words", "Red yellow seventeen")
    return folder / "world"


def test_a_new_world_tells_speakers_apart_and_the_report_keeps_names_as_text(world, tmp_path):
    named = [[replace(clip, speaker=f"<b>{clip.speaker}") for clip in clips(takes)] for takes in (range(3), [3, 4])]
    printed, scores, calls = evaluate(tmp_path, *named, "--world", world, "--report", tmp_path / "report")
    assert World.load(world).words.names == tuple(WORDS)
    assert printed_rate(printed) < 3
    assert (len(scores), len(calls)) == (36 * 6, 12 * 6)
    own = [call["accepted"] == "1" for call in calls if call["session"].split()[0] == call["claimed"][3:]]
    assert sum(own) >= 10
    page = (tmp_path / "report" / "index.html").read_text()
    assert page.count("<svg") == 2
    assert "&lt;b&gt;en-us" in page and "<b>" not in page


@pytest.mark.parametrize("options", [(), ("--adapt",)])
def test_no_result_depends_on_a_tests_speaker_or_gender(world, tmp_path, options):
    enrolment, tests = clips(range(3), VOICES[:2]), clips([3, 4], VOICES[:2])
    disguised = [replace(clip, speaker="somebody", gender="f") for clip in tests]
    (tmp_path / "other").mkdir()
    honest = evaluate(tmp_path, enrolment, tests, "--world", world, *options)
    assert evaluate(tmp_path / "other", enrolment, disguised, "--world", world, *options)[1:] == honest[1:]


def test_only_adaptation_lets_one_session_change_anothers_scores(world, tmp_path):
    def last_session(takes, *options):
        folder = tmp_path / f"{takes}{options}"
        folder.mkdir()
        scores = evaluate(folder, clips(range(3), VOICES[:1]), clips(takes, VOICES[:1]), "--world", world, *options)[1]
        return [row["score"] for row in scores[-3:]]

    assert last_session([3, 4]) == last_session([4]) != last_session([3, 4], "--adapt")


def test_one_speaker_a_missing_word_and_empty_clips_still_give_every_row(world, tmp_path):
    enrolment = [clip for clip in clips(range(3), VOICES[:1]) if clip.words != ("red",)]
    tests = clips([3], VOICES[1:2])
    empty = [replace(tests[0], samples=tests[0].samples[:length]) for length in (0, 40)]
    _, scores, calls = evaluate(
        tmp_path, [*enrolment, replace(empty[1], speaker=VOICES[0])], tests + empty, "--world", world
    )
    assert [bool(row["score"]) for row in scores] == [True, True, True, False, False]
    assert [row["verdict"] for row in scores[3:]] == ["no_speech"] * 2
    assert [call["accepted"] for call in calls] == ["0"]


def test_a_word_that_the_corpus_lacks_is_named(world, tmp_path):
    with pytest.raises(InputError, match="'blue'"):
        run("world", "train", world.parent / "corpus.csv", "--out", tmp_path, "--words", "red blue")


def test_the_equal_error_rate_of_a_worked_example():
    scores = np.array([0.9, 0.8, 0.7, 0.2, 0.75, 0.3, 0.1, -np.inf])
    trials = Trials(scores, np.array(list("aaaabbbb")), np.full(8, "a"), np.arange(8))
    assert trials.curve().equal_error_rate() == 0.25
    assert trials.curve().rejections_at(0) == 0.5


def spectrum_model(path, seed, output="embs"):
    """A stand-in with a published model's interface: a random projection of each band's spread."""
    nodes = [
        helper.make_node("ReduceL2", ["feats"], ["spread"], axes=[1], keepdims=0),
        helper.make_node("MatMul", ["spread", "projection"], [output]),
    ]
    projection = numpy_helper.from_array(
        np.random.default_rng(seed).standard_normal((80, 32), np.float32), "projection"
    )
    feats = helper.make_tensor_value_info("feats", TensorProto.FLOAT, [1, "frames", 80])
    graph = helper.make_graph(nodes, "spread", [feats], [helper.make_empty_tensor_value_info(output)], [projection])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return path


def test_a_published_model_works_only_with_its_own_calibration(tmp_path):
    model = spectrum_model(tmp_path / "model.onnx", 0)
    with pytest.raises(InputError, match="voicelatch calibrate"):
        Engine.load(published=str(model))
    alone = evaluate(tmp_path, clips(range(2)), clips([3]))[1]
    manifests = tmp_path / "enrol.csv", tmp_path / "test.csv"
    run("calibrate", *manifests, "--published-model", model)
    assert json.loads((tmp_path / "model.calibration.json").read_text())["weights"]["phrase"]["published*one"] != 0
    assert printed_rate(run("evaluate", *manifests, "--published-model", model, "--scores", tmp_path / "with.csv")) < 6
    assert rows(tmp_path / "with.csv") != alone
    with pytest.raises(InputError, match="another model"):
        Engine.load(published=str(spectrum_model(model, 1)))


@pytest.mark.parametrize(("output", "scale", "window"), [("embs", 2**15, "hamming"), ("embedding", 1, "povey")])
def test_each_family_of_published_models_gets_its_makers_features(tmp_path, output, scale, window):
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type, options.mel_opts.num_bins = 0, window, 80
    bank, samples = kaldi_native_fbank.OnlineFbank(options), say("seventeen")
    bank.accept_waveform(16000, soxr.resample(samples, 8000, 16000) * scale)
    expected = np.stack([bank.get_frame(index) for index in range(bank.num_frames_ready)])
    model = PublishedModel(str(spectrum_model(tmp_path / "model.onnx", 0, output)))
    assert model.filter_banks(samples) == pytest.approx(expected - expected.mean(axis=0), abs=1e-3)


def test_a_file_that_is_no_speaker_model_is_refused():
    for path, cause in (
        (shipped.MODELS / "embedding.onnx", "filter banks"),
        (WORLDS / "german/world.json", "not an ONNX"),
    ):
        with pytest.raises(InputError, match=cause):
            Engine.load(published=str(path))


def references_of(recordings):
    speakers = dict.fromkeys(clip.speaker for clip in recordings)
    return {
        name: [Reference(clip.samples, clip.words) for clip in recordings if clip.speaker == name] for name in speakers
    }


def test_a_small_site_keeps_its_world(tmp_path):
    comparison = adapt_world(Engine.load(), references_of(clips(range(3))), tmp_path / "world")
    assert not comparison.better and "there are 6" in comparison.reason
    assert not (tmp_path / "world").exists()


@pytest.mark.parametrize(
    ("spread", "rise", "objection"),
    [(1, 0, None), (3, 0, "no fewer errors"), (2.6, 0, "chance"), (1, 6, "high scores")],
)
def test_a_new_world_must_be_clearly_better_and_no_more_lenient(spread, rise, objection):
    names = np.array(list("abcdefghijkl"))
    speakers, claimed = np.repeat(names, 120), np.tile(names, 120)
    truth, noise = np.where(speakers == claimed, 2, -4), np.random.default_rng(0).standard_normal((2, len(speakers)))
    before, after = (
        Trials(scores, speakers, claimed, np.arange(len(speakers)))
        for scores in (truth + 3 * noise[0], truth + spread * noise[int(spread != 3)] + rise)
    )
    found = objection_to(before, after)
    assert found is None if objection is None else objection in found


def test_the_shipped_models_stay_small():
    assert sum(path.stat().st_size for path in shipped.MODELS.rglob("*") if path.is_file()) < 15e6


def test_real_telephone_calls_are_told_apart(speech, tmp_path):
    enrolment, tests = (read_manifest(speech / "bench/phone" / name) for name in ("enrol.csv", "test.csv"))
    chosen = [[clip for clip in part if clip.speaker < "caller07"] for part in (enrolment, tests)]
    printed, _, calls = evaluate(tmp_path, *chosen)
    assert printed_rate(printed) < 2
    impostors = [call["accepted"] == "1" for call in calls if not call["session"].startswith(call["claimed"])]
    assert np.mean(impostors) < 0.005
