import shutil
from dataclasses import replace

import numpy as np
import pytest

from ivr.audio import RATE
from ivr.errors import InputError
from ivr.sandbox import caller
from ivr.sandbox.voices import synthesised_voices
from ivr.scoring.checks.health import Health
from ivr.scoring.engine import Engine
from ivr.scoring.fingerprint import History, fingerprint
from ivr.scoring.hmm.world import WORLDS
from ivr.scoring.speaker.calibration import Calibration
from ivr.scoring.verdicts import Decision, Flaw, Verdict
from ivr.scoring.verification import Calibrated, Hits, Verification, threshold
from ivr.scoring.voiceprint import Reference, Voiceprint, retained
from tests.scoring.espeak import say

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
OWNER, STRANGER = "en-us", "en-us+f4"
PROMPTS = ["four one nine", "seven zero five", "two eight three", "six nine one", "five three seven", "eight six four"]


def spoken(text, take=3, voice=OWNER):
    return np.concatenate([say(word, take, voice) for word in text.split()])


@pytest.fixture(scope="module")
def engine():
    return Engine.load()


@pytest.fixture(scope="module")
def references():
    return [Reference(say(word, take), (word,)) for word in DIGITS for take in range(3)]


@pytest.fixture(scope="module")
def voiceprint(engine, references):
    return engine.enrol(references)


def verification(engine, voiceprint, site, history=()):
    return Verification(engine, engine.claimant(voiceprint, site), Calibrated(), History(history))


@pytest.fixture
def call(engine, voiceprint):
    """With no history: a synthesiser's takes are so alike that they are near to being replays."""
    return verification(engine, voiceprint, engine.site([voiceprint]))


def answer(engine, call, samples, prompt="four one nine"):
    return call.judge(engine.hear(samples, prompt.split()))


def whole_call(engine, call, voice):
    for prompt in PROMPTS:
        answer(engine, call, spoken(prompt, voice=voice), prompt)
    return call


@pytest.mark.parametrize(("users", "margin", "learnt"), [(12, 0.3, False), (12, 1, True), (1, 1, False), (1, 3, True)])
def test_only_a_confident_acceptance_is_learnt_from(engine, voiceprint, monkeypatch, users, margin, learnt):
    monkeypatch.setattr(Calibration, "llr", lambda *_: threshold(0.001, 3) + margin)
    call = verification(engine, voiceprint, replace(engine.site([]), speakers=users))
    assert whole_call(engine, call, OWNER).decision is Decision.ACCEPT
    assert len(call.to_learn(Health(DIGITS, {}))) == learnt
    assert call.to_learn(Health(DIGITS, {"one": {"strikes": 1}})) == []


def test_the_owner_is_accepted_early(engine, call):
    assert whole_call(engine, call, OWNER).decision is Decision.ACCEPT
    assert call.answers <= 2


def test_a_stranger_is_rejected_for_good_and_teaches_nothing(engine, call):
    assert whole_call(engine, call, STRANGER).decision is Decision.REJECT
    assert answer(engine, call, spoken("zero two six", 4), "zero two six").verdict is Verdict.MATCH
    assert (call.decision, call.to_learn(Health(DIGITS, {}))) == (Decision.REJECT, [])


def test_wrong_words_in_the_right_voice_are_scored_but_never_count(engine, call):
    judgement = answer(engine, call, spoken("four six nine"))
    assert judgement.verdict is Verdict.WRONG_WORDS
    assert judgement.score is not None
    assert (call.score, call.decision) == (0, Decision.UNDECIDED)


def test_the_enrolments_own_audio_is_a_replay_even_when_clipped(engine, references, voiceprint):
    history = [fingerprint(reference.samples) for reference in references]
    call = verification(engine, voiceprint, engine.site([]), history)
    assert answer(engine, call, (spoken("four one nine", take=0) * 12).clip(-1, 1)).verdict is Verdict.REPLAY


@pytest.mark.parametrize(("flaw", "gain", "noise"), [(Flaw.CLIPPED, 25, 0), (Flaw.NOISY, 1, 1.3)])
def test_bad_audio_is_named_and_still_scored(engine, call, flaw, gain, noise):
    clean = spoken("four one nine")
    hiss = noise * clean.std() * np.random.default_rng(0).standard_normal(len(clean), np.float32)
    judgement = answer(engine, call, (gain * clean + hiss).clip(-1, 1))
    assert (judgement.verdict, judgement.flaw) == (Verdict.BAD_AUDIO, flaw)
    assert np.isfinite(judgement.score)


@pytest.mark.parametrize("length", [0, 1, 79, 80, 300, 900, 2 * RATE])
@pytest.mark.parametrize("value", [0, 0.5, np.nan, np.inf])
def test_constant_audio_of_any_length_is_never_about_the_voice(engine, call, length, value):
    judgement = answer(engine, call, np.full(length, value, np.float32))
    assert judgement.verdict in (Verdict.NO_SPEECH, Verdict.BAD_AUDIO)
    assert judgement.score is None or np.isfinite(judgement.score)


def test_a_call_of_unusable_answers_ends_in_rejection(engine, call):
    for _ in range(5):
        assert call.decision is Decision.UNDECIDED
        answer(engine, call, np.zeros(RATE, np.float32))
    assert call.decision is Decision.REJECT


def test_a_short_answer_is_found_in_long_silence(engine, call):
    plain, padded = (answer(engine, call, np.pad(spoken("four one nine"), zeros)).score for zeros in (0, 3 * RATE))
    assert padded == pytest.approx(plain, abs=1)


def test_loudness_changes_no_score(engine, call):
    loud, quiet = (answer(engine, call, spoken("four one nine") * gain).score for gain in (1.5, 0.1))
    assert loud == pytest.approx(quiet, abs=0.05)


def test_an_answer_is_over_only_when_its_last_word_was_heard(engine):
    words = ("four", "one", "nine")
    assert [bool(engine.hear_if_whole(spoken(" ".join(words[:said])), words)) for said in (1, 2, 3)] == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize("unit", ["two", "three"])
def test_the_end_of_a_tens_word_is_not_taken_for_the_unit_that_should_follow(engine, unit):
    tens, rng = ["twenty", "seventy", "eighty", "ninety"], np.random.default_rng(0)
    (voice,) = synthesised_voices([*tens, "four", "nine", unit], "en", 1)
    for last in tens * 5:
        words = ("eighty", "four", "seventy", "nine", last, unit)
        takes = [voice.say(word) for word in words]
        assert engine.hear_if_whole(caller.spoken(takes[:-1], rng, margin=0.1), words) is None
        assert engine.hear_if_whole(caller.spoken(takes, rng, margin=0.1), words)


def test_words_that_no_world_has_are_checked_by_the_references(engine):
    words = ["window", "garden", "seventeen"]
    voiceprint = engine.enrol([Reference(say(word, take), (word,)) for word in words for take in range(3)])
    call = verification(engine, voiceprint, engine.site([]))
    assert answer(engine, call, say("garden", 3), "garden").verdict is Verdict.MATCH
    assert answer(engine, call, say("window", 3), "seventeen").verdict is Verdict.WRONG_WORDS


def test_a_second_enrolment_of_the_same_voice_is_not_held_against_its_owner(engine, voiceprint):
    again = engine.enrol([Reference(say(word, 4), (word,)) for word in DIGITS])
    heard = engine.hear(spoken("four one nine"), ("four", "one", "nine"))
    call = verification(engine, voiceprint, engine.site([voiceprint, again]))
    assert call.judge(heard).score > threshold(0.001, 3)


def test_adding_to_a_known_voiceprint_gives_what_starting_afresh_does(engine, references, voiceprint):
    more = [*references, Reference(spoken("four one nine"), ("four", "one", "nine"), learnt=True)]
    stored = Voiceprint.from_bytes(voiceprint.to_bytes())
    assert engine.enrol(more, stored).to_bytes() == engine.enrol(more).to_bytes() != voiceprint.to_bytes()


def test_the_same_recording_twice_counts_once(engine, references, voiceprint):
    assert engine.enrol([*references, *references], voiceprint).to_bytes() == voiceprint.to_bytes()


def test_adaptation_keeps_the_enrolment_and_the_newest_takes():
    enrolled = [Reference(np.zeros(1), (word,)) for word in "ab"]
    learnt = [Reference(np.zeros(1), (word,), learnt=True) for word in "baaaaaa"]
    assert retained(enrolled + learnt) == [0, 1, 2, 5, 6, 7, 8]


def test_many_calls_from_one_desk_push_out_neither_another_phone_nor_an_earlier_week():
    def learnt(phone, week, count):
        return [Reference(np.zeros(1), ("a",), learnt=True, phone=phone, week=week) for _ in range(count)]

    kept = []
    for new in learnt("mobile", 1, 2) + [each for week in range(2, 9) for each in learnt("desk", week, 50)]:
        kept = [[*kept, new][index] for index in retained([*kept, new])]
    assert [(each.phone, each.week) for each in kept] == [("mobile", 1), ("desk", 6), ("desk", 7)] + [("desk", 8)] * 4


def test_a_stricter_level_and_a_shorter_call_each_need_a_higher_score():
    assert threshold(0.0001, 9) > threshold(0.001, 9) < threshold(0.001, 3)
    assert Calibrated().decide(99, [Verdict.MATCH], 1) is Decision.UNDECIDED


def test_hits_need_the_security_level_too():
    rule, hit, miss = Hits(needed=2, out_of=3), Verdict.MATCH, Verdict.UNSURE
    assert rule.decide(9, [hit, hit], 2) is Decision.ACCEPT
    assert rule.decide(3, [hit, hit], 2) is Decision.UNDECIDED
    assert rule.decide(9, [miss, miss], 2) is Decision.REJECT


def test_a_voiceprint_of_another_world_is_refused(voiceprint):
    with pytest.raises(ValueError, match="another world"):
        Engine.load(WORLDS / "german").site([voiceprint])


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("arrays.npz", lambda data: data[:-9], "damaged"),
        ("world.json", lambda data: data[:20], "damaged"),
        ("world.json", lambda data: data.replace(b'"format": 1', b'"format": 2'), "newer"),
    ],
)
def test_a_spoilt_world_is_refused_with_the_cause(tmp_path, name, spoil, cause):
    world = shutil.copytree(WORLDS / "german", tmp_path / "world")
    (world / name).write_bytes(spoil((world / name).read_bytes()))
    with pytest.raises(InputError, match=cause):
        Engine.load(world)
