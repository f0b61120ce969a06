import numpy as np
import pytest

from ivr.errors import InputError
from ivr.scoring import idword
from ivr.scoring.engine import Engine
from ivr.scoring.hmm.world import WORLDS
from ivr.scoring.idword import IdWord
from ivr.training.manifest import read_manifest
from tests.scoring.espeak import say

USERS = {11: ("marvin", "en-us"), 12: ("marvin", "en+f3"), 13: ("sheila", "en-us"), 14: ("elephant", "en+f3")}


def takes(word, voice, numbers=range(3)):
    return [say(word, take, voice) for take in numbers]


@pytest.fixture(scope="module")
def engine():
    return Engine.load(WORLDS / "universal")


@pytest.fixture(scope="module")
def words(engine):
    return {number: engine.id_word(takes(*user)) for number, user in USERS.items()}


@pytest.mark.parametrize("shortlist", [2, 400])
def test_word_and_voice_together_name_the_owner(engine, words, monkeypatch, shortlist):
    monkeypatch.setattr(idword, "SHORTLIST", shortlist)
    directory = engine.id_word_index({number: IdWord.from_bytes(word.to_bytes()) for number, word in words.items()})
    assert [directory.identify(say(word, 3, voice)) for word, voice in USERS.values()] == list(USERS)


def test_nobody(engine, words):
    directory = engine.id_word_index({11: words[11]})
    noise = np.random.default_rng(0).standard_normal(8000, np.float32) / 10
    for samples in (say("sixty-six", 0, "en+f3"), noise, noise[:0], 0 * noise):
        assert directory.identify(samples) is None
    assert engine.id_word_index({}).identify(say("marvin")) is None


def test_a_word_is_confusable_only_in_the_same_voice_and_never_with_its_owner(engine, words):
    def heard(*how):
        return [engine.hear(take, ()) for take in takes(*how)]

    directory, again = engine.id_word_index({11: words[11], 13: words[13]}), heard("marvin", "en-us", (3, 4))
    assert directory.confusable(again, 15)
    assert not directory.confusable(again, 11)
    assert not directory.confusable(heard("marvin", "en+f3"), 15)
    assert not directory.confusable(heard("elephant", "en-us"), 15)
    assert not engine.id_word_index({}).confusable(again, 15)


def test_silence_cannot_be_an_id_word(engine):
    with pytest.raises(InputError, match="speech"):
        engine.id_word([say("marvin"), np.zeros(8000, np.float32)])


def test_damaged_and_stale_words_are_refused(words):
    stored = words[11].to_bytes()
    for damaged in (b"", stored[:50], stored[:-1], stored + b"\0", b"VLI\x02" + stored[4:]):
        with pytest.raises(InputError, match="damaged"):
            IdWord.from_bytes(damaged)
    with pytest.raises(ValueError, match="rebuilt"):
        Engine.load().id_word_index(words)


def test_real_names(engine, speech):
    enrolment, tests = (read_manifest(speech / "bench/names" / name) for name in ("enrol.csv", "test.csv"))
    names = sorted({clip.speaker for clip in enrolment})
    own = [[clip.samples for clip in enrolment if clip.speaker == name] for name in names]
    directory = engine.id_word_index({number: engine.id_word(each) for number, each in enumerate(own)})
    right = [directory.identify(clip.samples) == names.index(clip.speaker) for clip in tests if clip.speaker in names]
    assert np.mean(right) >= 0.97
