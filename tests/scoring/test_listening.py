import numpy as np
import pytest

from ivr.audio import RATE
from ivr.node.desk.listening import CallerSide
from ivr.sandbox.caller import spoken
from ivr.sandbox.voices import digit_voices
from ivr.scoring.engine import Engine
from ivr.scoring.listening import Advice, Listener
from ivr.scoring.pieces import Pieces
from ivr.scoring.voiceprint import Reference
from ivr.vocabulary import load_vocabularies

DIGITS = load_vocabularies()["digits"]


def cut(samples):
    pieces = Pieces()
    found = (pieces.add(samples[start : start + 1600]) for start in range(0, len(samples), 1600))
    return [piece for piece in found if piece is not None]


@pytest.fixture(scope="module")
def heard():
    """The first voice's claimant, and what two voices say."""
    engine, rng, voices = Engine.load(), np.random.default_rng(0), digit_voices(DIGITS.words, 2)

    def speech(voice, words):
        return spoken([voice.say(word) for word in words], rng, (0.05, 0.15), margin=0.2)

    voiceprint = engine.enrol([Reference(speech(voices[0], each.words), each.words) for each in DIGITS.script()])
    talks = [[engine.hear(piece, ()) for piece in cut(speech(voice, DIGITS.words * 5))] for voice in voices]
    return engine.claimant(voiceprint, engine.site([voiceprint])), *talks


def test_the_owner_is_likely_after_four_seconds_and_a_stranger_never(heard):
    claimant, owner, stranger = heard
    opinions = list(map(Listener(claimant).judge, owner[:4]))
    assert [each.seconds for each in opinions] == [2, 4, 6, 8]
    assert (opinions[0].advice, opinions[-1].advice) == (Advice.UNSURE, Advice.LIKELY)
    assert Advice.LIKELY not in [each.advice for each in map(Listener(claimant).judge, stranger)]


@pytest.mark.parametrize("passed", [True, False])
def test_another_voice_is_flagged_only_after_a_pass(heard, passed):
    claimant, owner, stranger = heard
    listener = Listener(claimant)
    listener.judge(stranger[-1])  # Whoever spoke before the challenge is not whom it verified.
    listener.begin_challenge()
    listener.judge(owner[0])
    listener.end_challenge(passed=passed)
    assert not any(listener.judge(piece).changed for piece in owner[1:6])
    assert [listener.judge(piece).changed for piece in stranger[:3]][-1] == passed


def test_silence_noise_and_keys_are_not_speech():
    seconds = np.arange(10 * RATE) / RATE
    noise = np.random.default_rng(0).normal(0, 0.002, len(seconds))
    keys = 0.2 * (np.sin(2 * np.pi * 697 * seconds) + np.sin(2 * np.pi * 1209 * seconds)) * (seconds % 0.4 < 0.2)
    for sound in (0 * noise, 20 * noise, keys + noise):
        assert cut(sound.astype(np.float32)) == []
    assert Pieces().rest() is None


def test_what_arrives_while_the_agent_talks_or_just_before_is_dropped():
    side = CallerSide()
    for frame in range(100):
        side.add(np.full(160, frame, np.float32), agent_talks=40 <= frame < 60)
    assert np.unique(side.take()).tolist() == [*range(30), *range(60, 90)]
    assert len(side.take()) == 0
    for _ in range(5000):
        side.add(np.zeros(160, np.float32), agent_talks=False)
    assert len(side.take()) == 8 * RATE
