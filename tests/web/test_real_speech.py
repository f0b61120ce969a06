"""What needs the real scoring: the Python API, and the measured trade-off."""

import numpy as np
import pytest
import soundfile

from ivr.access import tradeoff
from ivr.api import Voicelatch
from ivr.audio.files import encode_wav
from ivr.errors import InputError
from ivr.roles import Role
from ivr.sandbox.caller import spoken
from ivr.scoring.voiceprint import Reference
from ivr.training.manifest import split_words
from ivr.vocabulary import load_vocabularies
from tests.access.sites import sqlite_only
from tests.voices import digit_voices
from tests.web.consoles import Console, eventually

DIGITS = load_vocabularies()["digits"]


def said(voice, words):
    return spoken([voice.say(word) for word in words], np.random.default_rng(0), margin=0.2)


def test_the_python_api_enrols_and_verifies(tmp_path, same_phrases):
    owner, stranger = digit_voices(DIGITS.words, 2)

    def microphone(voice):
        return lambda phrase: encode_wav(said(voice, split_words(phrase)))

    with Voicelatch(tmp_path / "data") as latch:
        user = latch.add_user("Ada", external_id="7")
        latch.enrol(user, [(phrase, microphone(owner)(phrase)) for phrase in latch.script()])
        assert latch.verify(user, microphone(owner)).user.external_id == "7"
        assert latch.verify(user, microphone(stranger)).result == "rejected"
        with pytest.raises(InputError, match=r"missing\.wav cannot be read"):
            latch.verify(user, lambda phrase: tmp_path / "missing.wav")


@pytest.mark.parametrize("order", [[*range(1, 10), 0], [5, 1, 2, 3, 4, 0, 6, 7, 8, 9]], ids=["off by one", "swapped"])
def test_the_python_api_refuses_recordings_paired_with_the_wrong_phrases(tmp_path, same_phrases, order):
    [owner] = digit_voices(DIGITS.words, 1)
    with Voicelatch(tmp_path / "data") as latch:
        user, phrases = latch.add_user("Ada"), latch.script()
        recordings = [encode_wav(said(owner, split_words(phrases[index]))) for index in order]
        with pytest.raises(InputError, match=r"Check that .*pair"):
            latch.enrol(user, zip(phrases, recordings, strict=True))


def test_the_python_api_takes_the_callers_side_of_a_stereo_file(tmp_path, same_phrases):
    owner, agent = digit_voices(DIGITS.words, 2)

    def both_sides(phrase):
        left, right = (said(voice, split_words(phrase)) for voice in (agent, owner))
        soundfile.write(tmp_path / "call.wav", np.column_stack([np.resize(left, len(right)), right]), 8000)
        return (tmp_path / "call.wav").read_bytes()

    with Voicelatch(tmp_path / "data") as latch:
        user = latch.add_user("Ada")
        latch.enrol(user, [(phrase, both_sides(phrase)) for phrase in latch.script()], channel="right")
        assert latch.verify(user, both_sides, channel=2).result == "accepted"
        assert latch.verify(user, both_sides, channel="left").result == "rejected"


@sqlite_only
def test_the_trade_off_is_quoted_only_with_enough_calls(open_real_site, same_phrases, monkeypatch):
    console = Console(open_real_site())
    service, admin = console.service, console.browser()
    for voice in digit_voices(DIGITS.words, 2):
        calls = {"first": DIGITS.script(), "second": DIGITS.short_script()}
        references = [Reference(said(voice, each.words), each.words, call) for call in calls for each in calls[call]]
        service.enrol(service.people.add(voice.name).number, "digits", references)
    assert tradeoff.measure(service, "digits").levels == []
    assert "So far: 2 users and 2 calls" in admin.get("/security").text

    monkeypatch.setattr(tradeoff, "FEWEST_USERS", 2)
    monkeypatch.setattr(tradeoff, "FEWEST_CALLS", 2)
    loosest, *_ = tradeoff.measure(service, "digits").levels
    assert (loosest.false_acceptance, loosest.owners_refused, loosest.impostors_accepted) == (0.01, 0, 0)
    assert "0 of 2, too few to confirm this level" in admin.get("/security").text

    changed = Console(open_real_site('[access_points.default]\nfalse_acceptance = "0.5%"'))
    viewer = changed.browser(Role.VIEWER)
    assert eventually(lambda: "1 in 200" in viewer.get("/security").text, 120)
    before = tradeoff.last_measured(service, "digits").measured_at
    admin.submit("/security")
    assert eventually(lambda: tradeoff.last_measured(service, "digits").measured_at > before, 120)
