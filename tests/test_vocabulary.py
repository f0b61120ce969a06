from collections import Counter

import pytest

from ivr.errors import InputError
from ivr.vocabulary import load_vocabularies

SHIPPED = load_vocabularies()
COLOURS = 'language = "fr"\nwords = ["Rouge", "vert", "bleu", "jaune", "dore\u0301"]\n'


@pytest.fixture
def load(tmp_path):
    def write_and_load(text):
        (tmp_path / "vocabularies").mkdir()
        (tmp_path / "vocabularies/Colours.toml").write_text(text, encoding="utf-8-sig")
        return load_vocabularies(tmp_path)["colours"]

    return write_and_load


@pytest.mark.parametrize(
    ("name", "phrases", "short"),
    [("digits", 10, 4), ("numbers", 9, 3), ("german-digits", 10, 4), ("german-numbers", 9, 3), ("trial-words", 24, 8)],
)
def test_scripts_cover_every_word(name, phrases, short):
    vocabulary = SHIPPED[name]
    for script, length, takes in ((vocabulary.script(), phrases, 3), (vocabulary.short_script(), short, 1)):
        counts = Counter(word for phrase in script for word in phrase.words)
        assert len(script) == length
        assert min(counts[word] for word in vocabulary.words) >= takes
        assert all(vocabulary.phrase(phrase.words) == phrase for phrase in script)


def test_each_digit_is_enrolled_in_each_place():
    script = SHIPPED["digits"].script()
    assert [len({phrase.words[place] for phrase in script}) for place in range(3)] == [10] * 3


def test_challenges_spread_over_all_triplets_and_repeat_no_digit():
    drawn = [SHIPPED["digits"].challenge().words for _ in range(2000)]
    assert len(set(drawn)) > 600  # Of 720; about 675 are expected.
    assert all(len(set(words)) == 3 for words in drawn)


def test_a_challenge_includes_and_avoids_what_it_is_told_to():
    digits = SHIPPED["digits"]
    drawn = [digits.challenge(used=digits.words[:5], avoid=["nine"], include=["zero"]).words for _ in range(200)]
    assert {words.index("zero") for words in drawn} == {0, 1, 2}
    assert {word for words in drawn for word in words} == {"zero", "five", "six", "seven", "eight"}


def test_german_numbers_put_the_unit_first():
    assert all(item[1] == "und" and item[2].endswith("ig") for item in SHIPPED["german-numbers"].challenge().items)


def test_a_site_adds_its_own(load):
    colours = load(COLOURS)
    assert (colours.words, colours.world, colours.items) == (("rouge", "vert", "bleu", "jaune", "doré"), "universal", 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (COLOURS.replace("vert", "ROUGE"), '"rouge" is listed twice'),
        (COLOURS.replace('"vert", ', ""), "between 5 and 60"),
        (COLOURS.replace("vert", "../vert"), "not one word"),
        (COLOURS.replace("vert", "vert clair"), "not one word"),
        (COLOURS.replace("words", "word"), "a list of words"),
        (COLOURS.replace('language = "fr"', ""), "language"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)
