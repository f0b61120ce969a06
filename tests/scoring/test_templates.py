from itertools import product

import numpy as np
import pytest

from benchmarks.templates import heard
from ivr.audio.features import coarse_bands, power_spectra
from ivr.audio.quality import measure
from ivr.audio.simulation import SimulatedChannel, random_handset, random_room
from ivr.scoring.bundle import bundle
from ivr.scoring.checks.template_learning import TemplateTake, learn_templates
from tests.scoring.espeak import say

WORDS = ("apple", "river", "garden", "mountain", "yellow")


def analysed(samples):
    spectra = power_spectra(samples)
    return coarse_bands(spectra), measure(samples, spectra).speech


def learnt(texts_and_takes, voice="en-us"):
    rng = np.random.default_rng(0)
    recordings = []
    for text, take in texts_and_takes:
        bands, speech = analysed(samples := say(text, take, voice))
        copies = [analysed(SimulatedChannel.random(rng).carry(samples, rng))[0] for _ in range(4)]
        recordings.append(TemplateTake(tuple(text.split()), [bands, *copies], speech))
    return learn_templates(recordings)


@pytest.fixture(scope="module")
def templates():
    return learnt(product(WORDS, range(3)))


@pytest.mark.parametrize("other_line", [False, True])
@pytest.mark.parametrize("said", WORDS)
def test_only_the_word_that_was_said_is_heard(templates, said, other_line):
    rng = np.random.default_rng(1)
    line = SimulatedChannel(random_room(rng), None, 15, random_handset(rng), 0, "GSM610")
    answer = analysed(line.carry(say(said, 3), rng) if other_line else say(said, 3))
    assert [word for word in WORDS if heard(templates, *answer, [word])] == [said]


@pytest.mark.parametrize("said", ["sixteen", "hello there"])
def test_a_word_from_outside_the_vocabulary_is_none_of_them(templates, said):
    assert not any(heard(templates, *analysed(say(said)), [word]) for word in WORDS)


def test_connected_words_are_learnt_without_times_and_checked_one_by_one():
    phrases = [
        " ".join(WORDS[(first + step * place) % 5] for place in range(3)) for first in range(5) for step in (1, 2)
    ]
    templates = learnt((phrase, index % 3) for index, phrase in enumerate(phrases))
    answer = analysed(say("yellow garden apple", 3))
    assert heard(templates, *answer, ["yellow", "garden", "apple"])
    assert (templates.fits(*answer, ["yellow", "river", "apple"]) < bundle().words.template_wrong_below).tolist() == [
        False,
        True,
        False,
    ]
    assert not heard(templates, *answer, ["apple", "garden", "yellow"])
    assert not heard(templates, *analysed(say("yellow garden", 3)), ["yellow", "garden", "apple"])
    assert templates.heard_all(*answer, ["yellow", "garden", "apple"])
    assert not templates.heard_all(*analysed(say("yellow garden", 3)), ["yellow", "garden", "apple"])
    assert not templates.heard_all(*answer, ["yellow", "garden", "unrecorded"])


def test_short_and_long_words_of_a_long_phrase_are_learnt_in_their_places():
    short, long = ("up", "go", "key"), ("responsibility", "congratulations", "mediterranean")

    def phrase(first, take):
        words = [each[(first + place * step) % 3] for each, step in ((short, 1), (long, 2)) for place in range(3)]
        return words, analysed(np.concatenate([say(word, take)[1200:] for word in words]))

    recordings = [
        TemplateTake(tuple(words), [bands], speech) for words, (bands, speech) in (phrase(n, n) for n in range(3))
    ]
    templates = learn_templates(recordings)
    assert [word for word in short + long if not heard(templates, *analysed(say(word, 3)), [word])] == []


def test_a_word_with_no_template_passes_while_the_others_are_still_checked(templates):
    answer = analysed(np.concatenate([say("sixteen"), say("river", 3)]))
    assert heard(templates, *answer, ["sixteen", "river"])
    assert not heard(templates, *answer, ["sixteen", "apple"])
    assert heard(templates, *answer, [])


@pytest.mark.parametrize("length", [0, 200, 8000])
def test_silence_is_no_word(templates, length):
    assert (
        templates.fits(*analysed(np.zeros(length, np.float32)), ["apple"]) < bundle().words.template_wrong_below
    ).all()


def test_references_without_words_or_speech():
    bands, speech = analysed(say("apple"))
    assert learn_templates([TemplateTake((), [bands], speech)]) is None
    flat, one_frame = analysed(np.zeros(0, np.float32))
    templates = learn_templates([TemplateTake(("apple",), [flat], one_frame)])
    assert np.isfinite(templates.fits(bands, speech, ["apple"])).all()
