"""`world train`, `evaluate` and `calibrate`, as a user runs them."""

import csv
import re
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from ivr import shipped
from ivr.cli.main import app
from ivr.errors import InputError
from ivr.scoring.engine import Engine
from ivr.scoring.hmm.world import World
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


@pytest.fixture(autouse=True)
def takes_count_as_fresh(monkeypatch):
    """They differ only in speed."""
    monkeypatch.setattr("ivr.scoring.checks.answers.is_altered_replay", lambda *_: False)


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
    assert sum(path.stat().st_size for path in shipped.MODELS.rglob("*") if path.is_file()) < 30e6


def test_real_telephone_calls_are_told_apart(speech, tmp_path):
    enrolment, tests = (read_manifest(speech / "bench/phone" / name) for name in ("enrol.csv", "test.csv"))
    chosen = [[clip for clip in part if clip.speaker < "caller07"] for part in (enrolment, tests)]
    printed, _, calls = evaluate(tmp_path, *chosen)
    assert printed_rate(printed) < 2.5
    impostors = [call["accepted"] == "1" for call in calls if not call["session"].startswith(call["claimed"])]
    assert np.mean(impostors) < 0.005
