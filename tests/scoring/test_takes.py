import numpy as np
import pytest

from ivr.scoring.bundle import bundle
from ivr.scoring.checks.goats import goat_risk
from ivr.scoring.checks.takes import review_takes
from ivr.scoring.engine import Engine
from ivr.scoring.hmm.world import WORLDS
from ivr.scoring.verdicts import Flaw
from tests.scoring.espeak import say

WORDS = ("zero", "one", "five", "seven", "nine")
SINGLES = [(word, take) for take in range(3) for word in WORDS]
TRIPLETS = [(" ".join(WORDS[(first + step) % 5] for step in (0, 1, 3)), first) for first in range(5)]


def burst(samples):
    noise = np.random.default_rng(0).standard_normal(2000, np.float32) * 0.15
    return samples + np.pad(noise, (2500, len(samples) - 4500))


def talker(samples):
    other = say("hello", 0, "en+f3")[: len(samples)]
    return samples + np.pad(other, (len(samples) - len(other), 0))


SPOILERS = {
    Flaw.WRONG_WORDS: lambda text, take: say(text.replace("zero", "nine"), take),
    Flaw.CUT_OFF: lambda text, take: say(text, take)[3400:],
    Flaw.STRAY_SOUND: lambda text, take: burst(say(text, take)),
    Flaw.NO_SPEECH: lambda text, take: 0 * say(text, take),
}


@pytest.fixture(
    scope="module",
    params=[(world, script) for world in ("english", "universal") for script in (SINGLES, TRIPLETS)],
    ids=["words", "triplets", "words with no world", "triplets with no world"],
)
def enrolment(request):
    world, script = request.param
    engine = Engine.load(WORLDS / world)
    return engine, script[0], [engine.hear(say(text, take), text.split()) for text, take in script]


def first_replaced(enrolment, samples):
    engine, _, answers = enrolment
    return review_takes([engine.hear(samples, answers[0].words), *answers[1:]])


def test_good_takes_pass_at_every_step(enrolment):
    _, _, answers = enrolment
    for count in range(len(answers) + 1):
        assert review_takes(answers[:count]) == [None] * count


@pytest.mark.parametrize("flaw", SPOILERS)
def test_only_the_spoiled_take_is_named_and_with_its_reason(enrolment, flaw):
    found, *others = first_replaced(enrolment, SPOILERS[flaw](*enrolment[1]))
    assert found is flaw
    assert not any(others)


def test_a_second_talker_and_another_speaker(enrolment):
    for samples in (talker(say(*enrolment[1])), say(*enrolment[1], "en+f3")):
        found, *others = first_replaced(enrolment, samples)
        assert found
        assert not any(others)


def test_of_two_takes_that_differ_neither_is_blamed():
    engine = Engine.load()
    assert review_takes([engine.hear(say(text), ["zero"]) for text in ("zero", "nine")]) == [None, None]


@pytest.mark.parametrize(
    ("said", "flaws"),
    [
        (("marvin", "marvin", "marvin"), [None, None, None]),
        (("marvin", "sixty-six", "marvin"), [None, Flaw.DISAGREES, None]),
        (("marvin", "sixty-six"), [None, None]),
    ],
)
def test_the_takes_of_an_id_word(said, flaws):
    engine = Engine.load(WORLDS / "universal")
    assert review_takes([engine.hear(say(word, take), ()) for take, word in enumerate(said)]) == flaws


def test_a_voice_that_keeps_changing_is_a_likely_goat(enrolment):
    engine, _, steady = enrolment
    voices = ("en-us", "en+f3", "en+whisper", "en+croak") * 4
    changing = [
        engine.hear(say(" ".join(each.words), 0, voice), each.words)
        for each, voice in zip(steady, voices, strict=False)
    ]
    assert goat_risk(steady) < bundle().goats.likely_above <= goat_risk(changing)
    assert goat_risk(steady[:1]) == goat_risk([]) == 0
