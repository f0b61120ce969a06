import zlib

import numpy as np
import pytest
import soxr

from benchmarks.altered_replays import by_sox
from ivr.audio import RATE
from ivr.audio.simulation import SimulatedChannel, random_handset, random_room
from ivr.errors import InputError
from ivr.sandbox.caller import spoken
from ivr.sandbox.voices import recorded_voices, synthesised_voices
from ivr.scoring.fingerprint import Fingerprint, History, Splice, fingerprint, is_altered_replay, is_replay
from ivr.training.manifest import read_manifest
from tests.scoring.espeak import say

WORDS = ("zero", "one", "three", "five", "seven", "nine")


def joined(words, take):
    return np.concatenate([say(word, take)[1200:-1200] for word in words])


def recorded_again(samples, seed):
    rng = np.random.default_rng(seed)
    line = SimulatedChannel(random_room(rng), None, 15, random_handset(rng), 0, "GSM610")
    return line.carry(np.pad(samples, (rng.integers(4000), 0)), rng)


@pytest.fixture(scope="module")
def heard():
    return History([fingerprint(joined(WORDS[:3], 0)), fingerprint(joined(WORDS[3:], 0))])


@pytest.mark.parametrize("words", [WORDS[:3], ("nine", "zero", "five"), ("seven",)], ids=["whole", "spliced", "word"])
def test_a_copy_is_a_replay_and_a_fresh_take_is_not(heard, words):
    assert is_replay(fingerprint(-0.1 * joined(words, 0)), heard)
    assert sum(is_replay(fingerprint(recorded_again(joined(words, 0), seed)), heard) for seed in range(10)) >= 8
    assert not any(is_replay(fingerprint(joined(words, take)), heard) for take in (1, 2))


@pytest.fixture(scope="module")
def voice():
    return synthesised_voices(WORDS, "en", 1)[0]


@pytest.mark.parametrize("factor", [0.89, 0.97, 1.01, 1.11])
def test_a_copy_is_caught_after_its_speed_pitch_or_tempo_was_changed(voice, factor):
    def said(words, take):
        return np.concatenate([np.pad(voice.takes[word][take], 900) for word in words])

    stored = [fingerprint(said(words, take)).to_bytes() for words in (WORDS[:3], WORDS[3:]) for take in range(3)]
    history = History([Fingerprint.from_bytes(each) for each in stored])
    for words in (WORDS[:3], ("nine", "zero", "five")):
        copy = said(words, 1)
        changed = [
            soxr.resample(copy, factor * RATE, RATE),
            by_sox(copy, "tempo", "-s", factor),
            by_sox(copy, "pitch", 1200 * np.log2(factor)),
        ]
        assert [is_altered_replay(fingerprint(each), history) for each in changed] == [True] * 3
        assert not any(is_altered_replay(fingerprint(said(words, take)), history) for take in range(3, 9))


def test_a_fingerprint_from_the_first_release_still_catches_exact_copies():
    fresh = fingerprint(joined(WORDS[:3], 0))
    history = History([Fingerprint.from_bytes(b"VLF\x01" + zlib.compress(fresh.bits.astype("<u8").tobytes()))])
    assert (is_replay(fresh, history), is_altered_replay(fresh, history)) == (True, False)


def test_other_sounds_around_a_copy_do_not_hide_it(heard):
    padded = np.concatenate([*(joined(WORDS, take) for take in (1, 2)), joined(WORDS[:3], 0), joined(WORDS, 1)])
    assert is_replay(fingerprint(padded), heard)


def test_the_same_hum_behind_two_answers_is_no_replay():
    def humming(samples):
        time = np.arange(len(samples)) / RATE
        return samples + sum(0.02 * np.sin(2 * np.pi * 100 * n * time) for n in range(1, 20)).astype(np.float32)

    assert not is_replay(fingerprint(humming(joined(WORDS, 1))), [fingerprint(humming(joined(WORDS, 2)))])


@pytest.mark.parametrize("length", [0, 1, 255, 8000])
def test_silence_is_no_copy_of_anything(heard, length):
    silence = fingerprint(np.zeros(length, np.float32))
    assert heard.splice(silence) == History([silence]).splice(silence) == Splice(0, 0, 0)
    assert not is_replay(fingerprint(say("one")), [silence])
    assert not is_altered_replay(silence, heard)
    assert not is_altered_replay(fingerprint(say("one")), History([Fingerprint.from_bytes(silence.to_bytes())]))


def test_with_nothing_heard_nothing_is_a_replay():
    assert not is_replay(fingerprint(say("one")), [])
    assert not is_altered_replay(fingerprint(say("one")), History([]))


def test_a_fingerprint_is_small_and_survives_storage():
    samples = joined(WORDS[:3], 0)
    stored = fingerprint(samples).to_bytes()
    assert len(stored) < len(samples) / 3
    np.testing.assert_array_equal(Fingerprint.from_bytes(stored).bits, fingerprint(samples).bits)
    np.testing.assert_array_equal(Fingerprint.from_bytes(stored).contour.rows, fingerprint(samples).contour.rows)
    for damaged in (b"", stored[:-5], b"VLF\x03" + stored[4:]):
        with pytest.raises(InputError, match="damaged"):
            Fingerprint.from_bytes(damaged)


def test_a_fingerprint_holds_neither_loudness_nor_absolute_phase():
    np.testing.assert_array_equal(fingerprint(say("five")).bits, fingerprint(say("five") / -4).bits)


def test_real_calls(speech):
    clean, mixed = (read_manifest(speech / "bench/phone" / name) for name in ("test.csv", "test-mixed.csv"))
    prints = [fingerprint(clip.samples) for clip in clean]
    caught = [is_replay(fingerprint(copy.samples), [first]) for copy, first in zip(mixed, prints, strict=True)]
    accused = [is_replay(prints[index], prints[max(index - 20, 0) : index]) for index in range(len(prints))]
    assert np.mean(caught) >= 0.95
    assert np.mean(accused) <= 0.005


def test_a_speaker_who_repeats_words_closely_is_seldom_accused(speech):
    rng, accused, caught = np.random.default_rng(0), [], []
    for voice in recorded_voices(speech / "callers.csv"):
        takes = list(voice.takes.values())
        history = History([fingerprint(spoken(word[:6], rng, margin=0.2)) for word in takes])
        for word in takes:
            accused += [is_replay(fingerprint(spoken(word[at : at + 3], rng, margin=0.2)), history) for at in (6, 9)]
            caught.append(is_replay(fingerprint(spoken(word[:1], rng, margin=0.2)), history))
    assert sum(accused) <= 1
    assert np.mean(caught) >= 0.9


def test_a_machine_behind_two_real_answers_is_seldom_taken_for_a_replay(speech):
    clips = read_manifest(speech / "bench/door/test.csv")
    prints = [fingerprint(clip.samples) for clip in clips if clip.speaker in ("hd07", "hd09", "hd11")]
    accused = [is_replay(prints[index], prints[max(index - 50, 0) : index]) for index in range(len(prints))]
    assert np.mean(accused) <= 0.02


def test_a_short_copy_that_was_cut_tight_is_still_a_replay(speech):
    for voice in recorded_voices(speech / "callers.csv"):
        history = History([fingerprint(word[0]) for word in voice.takes.values()])
        copies = [fingerprint(word[0][100:]) for word in voice.takes.values()]
        assert all(is_replay(each, history) for each in copies if history.splice(each).likeness > 15)
