"""Listening and key entry, on a simulated clock."""

import asyncio
from dataclasses import dataclass

import numpy as np
import pytest

from benchmarks.rehearsal import rehearse
from ivr.audio import RATE
from ivr.audio.frames import FRAME
from ivr.dialog.line import WAIT_FOR_FIRST_KEY, WAIT_FOR_NEXT_KEY, WAIT_FOR_SPEECH, HangUp, Listening
from ivr.vocabulary import Phrase

PHRASE = Phrase((("three",), ("five",), ("eight",)))
TAPE_SECONDS = 30


@dataclass
class Heard:
    reply: object
    seconds: float
    played_until: float


def noise(level_db, seed=0):
    return np.random.default_rng(seed).standard_normal(TAPE_SECONDS * RATE) * 10 ** (level_db / 20)


def at(seconds, samples):
    return np.pad(samples, (round(seconds * RATE), TAPE_SECONDS * RATE))[: TAPE_SECONDS * RATE]


def echo_of(prompt, delay, gain):
    room = np.random.default_rng(1).standard_normal(2400) * np.exp(-np.arange(2400) / 400) * 0.05
    room[0] = 1
    return at(delay, gain * np.convolve(prompt.samples, room))


def ask(prompt, tape=None, pressed=(), hang_up_at=None, **wanted):
    """Frames of the tape that are all zero are not sent."""
    frames = iter(np.asarray(noise(-66) if tape is None else tape, np.float32).reshape(-1, FRAME))
    presses, played = list(pressed), [0.0]

    def far_end(line, frame, now):
        if frame.any():
            played.append(now)
        if (heard := next(frames)).any():
            line.hear(heard)
        while presses and presses[0][0] <= now:
            line.press(presses.pop(0)[1])
        if hang_up_at is not None and now >= hang_up_at:
            line.hang_up()

    async def scene(line):
        return Heard(await line.ask(prompt, **wanted), asyncio.get_running_loop().time(), played[-1])

    return rehearse(scene, far_end)


@pytest.fixture(scope="module")
def challenge(book):
    return book.compose("en", ["challenge"], PHRASE)


@pytest.fixture(scope="module")
def words(book):
    """In another voice than the prompts'."""
    return [book.clips["de"][f"words/{word}"] for word in ("drei", "neun", "null")]


def triplet(words, start, gap):
    tape = at(0, [])
    for word in words:
        tape = tape + at(start, word)
        start += len(word) / RATE + gap
    return tape, start - gap


def until_all_of(words):
    energy = sum(word @ word for word in words)

    async def complete(samples):
        return samples @ samples > 0.9 * energy

    return Listening(pause=1.5, longest=8, complete=complete)


def energy_share(answer, words):
    return answer @ answer / sum(word @ word for word in words)


@pytest.mark.parametrize("gap", [0.1, 0.4, 1.2])
@pytest.mark.parametrize("room", [noise(-66), noise(-42), at(0, [])], ids=["quiet", "noisy", "silence suppression"])
def test_an_answer_ends_soon_after_its_last_word_however_slow_the_speaker(challenge, words, gap, room):
    tape, end = triplet(words, challenge.seconds + 0.3, gap)
    heard = ask(challenge, tape + room, speech=until_all_of(words))
    assert end - 0.1 < heard.seconds < end + 0.3
    assert energy_share(heard.reply, words) > 0.98


def test_an_incomplete_answer_is_returned_after_a_long_pause(challenge, words):
    tape, end = triplet(words[:2], challenge.seconds + 0.3, 0.2)
    heard = ask(challenge, tape + noise(-66), speech=until_all_of(words))
    assert heard.seconds == pytest.approx(end + 1.5, abs=0.15)
    assert energy_share(heard.reply, words[:2]) == pytest.approx(1, abs=0.02)


def test_a_caller_who_speaks_along_hears_the_whole_phrase_and_is_heard_whole(challenge, words):
    tape, _ = triplet(words, challenge.cue / RATE + 0.5, 0.1)
    heard = ask(challenge, tape + noise(-66), speech=until_all_of(words))
    assert heard.played_until >= challenge.seconds - 0.02
    assert energy_share(heard.reply, words) == pytest.approx(1, abs=0.02)


def test_speech_before_the_phrase_is_no_part_of_the_answer(challenge, words):
    tape, _ = triplet(words, challenge.seconds + 0.3, 0.2)
    heard = ask(challenge, tape + at(0.1, words[0]) + noise(-66), speech=until_all_of(words))
    assert energy_share(heard.reply, words) == pytest.approx(1, abs=0.02)


def test_speech_stops_a_prompt_that_has_no_cue(book, words):
    prompt = book.compose("en", ["id_word_again", "or_number", "person_by_key"])
    heard = ask(prompt, at(1, words[1]) + noise(-66), speech=Listening(0.2, 3))
    assert heard.played_until < 1.4
    assert energy_share(heard.reply, words[1:2]) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(("delay", "gain"), [(0.02, 1.0), (0.25, 0.3), (0.6, 0.1)])
def test_the_prompts_echo_is_neither_barge_in_nor_an_answer(book, delay, gain):
    prompt = book.compose("en", ["id_word_again", "or_number"])
    heard = ask(prompt, echo_of(prompt, delay, gain) + noise(-66), speech=Listening(0.2, 3))
    assert heard.played_until >= prompt.seconds - 0.02
    assert len(heard.reply) == 0


def test_an_answer_is_heard_without_the_echo_before_it(challenge, words):
    tape, end = triplet(words, challenge.seconds + 0.6, 0.2)
    heard = ask(challenge, tape + echo_of(challenge, 0.2, 0.3) + noise(-66), speech=until_all_of(words))
    assert heard.seconds < end + 0.3
    assert energy_share(heard.reply, words) == pytest.approx(1, abs=0.05)


def tone(*hertz):
    return sum(0.2 * np.sin(2 * np.pi * each * np.arange(TAPE_SECONDS * RATE) / RATE) for each in hertz)


@pytest.mark.parametrize(
    "tape",
    [at(0, []), noise(-66), noise(-20), tone(50, 150, 250), tone(350, 450), at(3, [0.9] * 40) + noise(-66)],
    ids=["no packets", "silence", "loud noise", "hum", "dial tone", "a click"],
)
def test_without_speech_the_answer_is_empty_after_a_time_out(challenge, words, tape):
    heard = ask(challenge, tape, speech=until_all_of(words))
    assert len(heard.reply) == 0
    assert heard.seconds == pytest.approx(challenge.seconds + WAIT_FOR_SPEECH, abs=0.15)


def test_noise_that_begins_after_the_prompt_becomes_background(challenge, words):
    tape, end = triplet(words, challenge.seconds + 0.3, 0.2)
    heard = ask(challenge, tape + noise(-80) + at(challenge.seconds, noise(-40)), speech=until_all_of(words))
    assert heard.seconds < end + 0.3


def test_endless_talk_is_cut_at_the_limit(challenge, words):
    tape, _ = triplet(words * 15, challenge.seconds + 0.3, 0.05)
    heard = ask(challenge, tape + noise(-66), speech=Listening(1.5, 8))
    assert heard.seconds == pytest.approx(challenge.seconds + 8.3, abs=0.3)


@pytest.mark.parametrize("hertz", [(1000,), (770, 1336), (425,)])
@pytest.mark.parametrize("seconds", [0.08, 0.4])
def test_a_tone_neither_stops_a_prompt_nor_is_an_answer(book, words, hertz, seconds):
    prompt, beep = book.compose("en", ["id_word_again", "or_number"]), tone(*hertz)[: round(seconds * RATE)]
    word_at = prompt.seconds + 0.2 + seconds + 0.4
    tape = at(0.5, beep) + at(prompt.seconds + 0.2, beep) + at(word_at, words[1])
    heard = ask(prompt, tape + noise(-66), speech=Listening(0.2, 3))
    assert heard.played_until >= prompt.seconds - 0.02
    assert energy_share(heard.reply, words[1:2]) == pytest.approx(1, abs=0.02)


@pytest.fixture(scope="module")
def talk(book):
    """Sentences in the voice of `words`, 20 dB fainter, with pauses that would end an ID word."""
    sentences = [clip for name, clip in sorted(book.clips["de"].items()) if len(clip) > 1.5 * RATE]
    return at(0, np.concatenate([np.pad(clip, (0, RATE // 2)) for clip in sentences]) / 10)


@pytest.mark.parametrize("late", [0, 0.6])
def test_far_talk_alone_counts_as_silence(book, talk, late):
    prompt = book.compose("en", ["id_word_again", "or_number"])
    heard = ask(prompt, at(late, talk) + noise(-66), speech=Listening(0.2, 3))
    assert heard.played_until >= prompt.seconds - 0.02
    assert len(heard.reply) == 0
    assert heard.seconds == pytest.approx(prompt.seconds + WAIT_FOR_SPEECH, abs=0.15)


@pytest.mark.parametrize("delay", [0.3, 2])
def test_an_id_word_is_heard_in_far_talk(book, words, talk, delay):
    prompt = book.compose("en", ["id_word"])
    end = prompt.seconds + delay + len(words[1]) / RATE
    heard = ask(prompt, at(prompt.seconds + delay, words[1]) + talk + noise(-66), speech=Listening(0.2, 3))
    assert end < heard.seconds < end + 0.4
    assert len(heard.reply) < len(words[1]) + 0.7 * RATE


def test_far_talk_does_not_prolong_an_answer(challenge, words, talk):
    tape, end = triplet(words, challenge.seconds + 0.3, 0.4)
    heard = ask(challenge, tape + talk + noise(-66), speech=until_all_of(words))
    assert end - 0.1 < heard.seconds < end + 0.3
    assert len(heard.reply) / RATE < end - challenge.seconds + 0.4


@pytest.mark.parametrize("start", [0, 0.5, 5])
def test_a_caller_as_faint_as_far_talk_is_still_heard(book, words, start):
    prompt = book.compose("en", ["id_word_again", "or_number"])
    heard = ask(prompt, at(start, words[1] / 10) + noise(-80), speech=Listening(0.2, 3))
    assert energy_share(10 * heard.reply, words[1:2]) == pytest.approx(1, abs=0.02)


def test_a_weak_word_is_not_taken_for_far_talk(challenge, words):
    said = [words[0] / 6, words[1], words[2] / 6]
    tape, _ = triplet(said, challenge.seconds + 0.3, 0.5)
    heard = ask(challenge, tape + noise(-80), speech=Listening(1.5, 8))
    assert energy_share(heard.reply, said) == pytest.approx(1, abs=0.005)


def keyed(text, start=0.5, every=0.2):
    return [(start + every * index, key) for index, key in enumerate(text)]


@pytest.mark.parametrize(
    ("pressed", "entry", "seconds"),
    [
        ("123456", "123456", 1.5),
        ("12#", "12", 0.9),
        ("#123456", "123456", 1.7),
        ("*", "*", 0.5),
        ("12", "12", 0.7 + WAIT_FOR_NEXT_KEY),
        ("A1\n2#", "12", 1.3),
    ],
)
def test_keys_stop_the_prompt_and_end_by_count_hash_or_time(book, pressed, entry, seconds):
    heard = ask(book.compose("en", ["number"]), pressed=keyed(pressed), keys=6)
    assert (heard.reply, heard.seconds) == (entry, pytest.approx(seconds, abs=0.05))
    assert heard.played_until < 0.8


def test_no_keys_is_an_empty_entry(book):
    prompt = book.compose("en", ["number"])
    heard = ask(prompt, keys=6)
    assert (heard.reply, heard.seconds) == ("", pytest.approx(prompt.seconds + WAIT_FOR_FIRST_KEY, abs=0.05))


def test_a_key_pressed_before_the_consent_has_been_heard_does_not_count(book):
    prompt = book.compose("en", ["consent"], "consent_keys")
    assert ask(prompt, pressed=[(0, "1"), (2, "1"), (prompt.seconds, "2")], keys=1).reply == "2"


def test_keys_win_over_speech_only_where_they_are_wanted(book, words):
    prompt, tape = book.compose("en", ["id_word"]), at(1.5, words[0]) + noise(-66)
    assert ask(prompt, tape, keyed("42#"), keys=6, speech=Listening(0.2, 3)).reply == "42"
    assert len(ask(prompt, tape, keyed("42#"), speech=Listening(0.2, 3)).reply) > len(words[0])


@pytest.mark.parametrize("when", [0, 0.3, 0.6, 3])
@pytest.mark.parametrize("wanted", [{"keys": 6}, {"speech": Listening(0.2, 3)}], ids=["keys", "speech"])
def test_a_hang_up_raises(book, when, wanted):
    with pytest.raises(HangUp):
        ask(book.compose("en", ["number"]), pressed=keyed("1"), hang_up_at=when, **wanted)
