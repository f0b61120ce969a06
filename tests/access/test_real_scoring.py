"""The same policy with the real engine: on recorded voices where the corpora are, else on synthesised ones."""

import numpy as np
import pytest
from typer.testing import CliRunner

from ivr import shipped
from ivr.access import site_worlds
from ivr.cli.main import app
from ivr.scoring.verdicts import Decision
from ivr.scoring.verification import Verification
from tests.access.callers import enrol, sources, verify
from tests.access.sites import sqlite_only
from tests.voices import digit_voices


def speaking(voice):
    def say(_, words):
        pieces = [voice.say_id_word()] if words == (voice.name,) else map(voice.say, words)
        return np.pad(np.concatenate([np.pad(piece, (0, 1200)) for piece in pieces]), 1600)

    return {"say": say}


@sqlite_only
def test_a_voice_is_enrolled_known_learnt_from_and_carried_into_another_world(
    open_real_site, same_phrases, monkeypatch
):
    # A call ends at the threshold, often with little to spare.
    monkeypatch.setattr(Verification, "confident", property(lambda call: call.decision is Decision.ACCEPT))
    service = open_real_site('[access_points.default]\nidentify = "id_word"\npin = false')
    digits = service.vocabulary("digits")
    owner, stranger = digit_voices(digits.words, 2)
    number = service.people.add("Ada").number

    assert enrol(service, owner.name, number, **speaking(owner)).ended == "enrolled/new_voice"
    assert verify(service, owner.name, **speaking(owner)).ended == "accepted/voice"
    assert verify(service, stranger.name, id_word=[number], **speaking(stranger)).outcome.result == "rejected"
    stored = service.recordings.of_user(service.people.get(number).id)[0].samples
    verify(service, owner.name, id_word=[number], challenge=[stored], **speaking(owner))
    assert service.log.search()[0].answers[0].verdict == "replay"
    assert "learnt" in sources(service, number)

    def other_digits(ask):
        return speaking(owner)["say"]("", [word for word in digits.words if word not in ask.phrase.words][:3])

    top_up = enrol(service, owner.name, number, top_up=True, take=[other_digits], **speaking(owner))
    assert (top_up.ended, top_up.on("take")[1].problem) == ("enrolled/top_up", "wrong_words")

    before = service.engines.of(digits)
    site_worlds.switch(service, digits, shipped.MODELS / "worlds/universal")
    after = service.engines.of(digits)
    assert after.stamp != before.stamp
    assert service.voices.stale("digits", after) == []
    assert "back on the world english" in command(service, "undo")
    assert service.voices.stale("digits", before) == []

    assert "Nothing was changed" in command(service, "adapt")
    assert service.engines.of(digits) is before


def command(service, name):
    result = CliRunner().invoke(app, ["world", name, "--data", str(service.data)], catch_exceptions=False)
    return result.stdout if result.exit_code == 0 else pytest.fail(result.output)
