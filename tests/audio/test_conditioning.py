"""Tones, offsets and far talk in recordings, as the scoring meets them."""

import numpy as np
import pytest

from benchmarks.sounds import KEYS, sines
from ivr.audio import RATE
from ivr.audio.conditioning import conditioned
from ivr.audio.simulation import through_codec
from ivr.scoring.engine import Engine
from ivr.scoring.fingerprint import fingerprint, is_replay
from ivr.training.manifest import read_manifest
from tests.scoring.espeak import say

WORDS = ("nine", "one", "seven")


@pytest.fixture(scope="module")
def engine():
    return Engine.load()


def room(length, seed=0):
    return np.random.default_rng(seed).normal(0, 5e-4, length).astype("f4")


def spoken(words=WORDS, take=0, margin=0.2):
    sound = np.pad(say(" ".join(words), take, "en-us"), round(margin * RATE))
    return sound * np.float32(0.3 / np.abs(sound).max()) + room(len(sound), take)


def beep(hertz, seconds, pause=0.1):
    sound = np.pad(0.3 * sines(*hertz, time=np.arange(round(seconds * RATE)) / RATE), (1234, round(pause * RATE)))
    return sound.astype("f4") + room(len(sound))


def energy(samples):
    return float(samples @ samples)


@pytest.mark.parametrize("codec", ["PCM_16", "ALAW", "GSM610"])
@pytest.mark.parametrize("seconds", [0.08, 0.4, 2])
def test_tones_are_cut_out_wherever_they_are(codec, seconds):
    speech = through_codec(spoken(), codec)
    for hertz in [(1000,), (1400,), (2400,), *KEYS]:
        tone = through_codec(beep(hertz, seconds), codec)
        left = conditioned(np.concatenate([tone, speech, tone, speech, tone]))
        assert energy(left) == pytest.approx(2 * energy(speech), rel=0.02), hertz


@pytest.mark.parametrize("hertz", [(1000,), KEYS[4], (440,)])
@pytest.mark.parametrize("seconds", [0.08, 0.2, 0.4])
def test_a_beep_makes_no_answer_a_replay_and_hides_none(engine, hertz, seconds):
    earlier = np.concatenate([beep(hertz, seconds), spoken(("five", "zero", "two"), 1)])
    # The second is what the first release stored for such a reference.
    history = [engine.hear(earlier, ()).fingerprint, fingerprint(earlier)]
    fresh = engine.hear(np.concatenate([beep(hertz, seconds), spoken()]), WORDS)
    assert not is_replay(fresh.fingerprint, history)
    assert fresh.voice @ engine.hear(spoken(), WORDS).voice > 0.97
    assert all(is_replay(engine.hear(earlier, ()).fingerprint, [stored]) for stored in history)


@pytest.mark.parametrize("offset", [(0.1, 0.1), (-0.4, -0.4), (0.1, 0)], ids=["steady", "large", "drifting"])
def test_an_offset_changes_nothing(engine, offset):
    speech = spoken() / 10
    shifted = engine.hear(speech + np.linspace(*offset, len(speech), dtype="f4"), WORDS)
    assert shifted.flaw is None
    assert shifted.voice @ engine.hear(speech, WORDS).voice > 0.99


def test_an_offset_is_not_taken_from_where_nothing_was_sent():
    speech = spoken()
    np.testing.assert_allclose(conditioned(np.pad(speech + np.float32(0.1), 999)), np.pad(speech, 999), atol=0.003)


def test_far_talk_around_an_answer_is_turned_down():
    speech = spoken(margin=1.2)
    talk = np.resize(say("and now the weather for tomorrow morning", 0, "en+f3"), len(speech))
    mixed = speech + talk * np.float32(0.03 / np.abs(talk).max())
    left = conditioned(mixed)
    assert energy(left[:RATE]) < 0.1 * energy(mixed[:RATE])
    assert energy(left) == pytest.approx(energy(speech), rel=0.03)


@pytest.mark.parametrize(
    "samples", [[], [0.5], [0] * 999, [1] * 999, [np.nan, np.inf, 7] * 99, beep((1000,), 1)[1300:-900]]
)
def test_whatever_comes_in_samples_come_out(samples):
    left = conditioned(np.array(samples, "f4"))
    assert left.dtype == np.float32
    assert (np.abs(left) <= 1).all()


@pytest.mark.parametrize("name", ["phone", "door"])
def test_real_speech_is_left_as_it_is(speech, name):
    clips = read_manifest(speech / "bench" / name / "test.csv")
    assert sum(not np.array_equal(conditioned(clip.samples), clip.samples) for clip in clips) <= 1
