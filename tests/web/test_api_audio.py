"""Answers as recorders write them."""

import io

import numpy as np
import pytest
import soundfile

from ivr.audio import RATE, files
from ivr.roles import Role
from tests.access.callers import enrolled
from tests.access.fakes import say


@pytest.fixture
def asked(console):
    api = console.api(Role.VERIFIER)
    issued = api.post("/challenges", json={"user": enrolled(console.service, "ada")}).json()

    def answer(recordings, form="WAV", **fields):
        uploads = []
        for samples in recordings:
            soundfile.write(file := io.BytesIO(), samples, RATE, format=form)
            uploads.append(("audio", ("answer", file.getvalue())))
        return api.post(f"/challenges/{issued['id']}/answers", files=uploads, data=fields)

    return [say("ada", phrase["words"]) for phrase in issued["phrases"]], answer


def test_both_sides_of_a_call_are_refused_until_the_callers_is_named(asked):
    said, answer = asked
    agent = np.hanning(RATE // 2) * np.random.default_rng(0).normal(0, 0.1, RATE // 2)
    calls = []
    for caller in said:
        caller = np.pad(caller, (0, RATE))
        calls.append(np.stack([np.pad(agent, (len(caller) - len(agent), 0)), caller], axis=1))
    refused = answer(calls)
    assert (refused.status_code, "set `channel`" in refused.json()["detail"]) == (422, True)
    assert answer(calls, channel="3").status_code == 422
    assert answer(calls, channel="right").json()["result"] == "accepted"


def test_a_long_recording_in_a_small_file_is_refused_undecoded(asked, monkeypatch):
    monkeypatch.setattr(files, "_blocks", lambda *_: pytest.fail("it was decoded"))
    refused = asked[1]([np.zeros(300 * RATE, np.int16)], "FLAC")
    assert (refused.status_code, "limit of 20 seconds" in refused.json()["detail"]) == (422, True)
