"""Scores and decisions that only a deliberate change may move: `python -m tests.scoring.test_golden` records them."""

import json
from pathlib import Path

import numpy as np
import pytest

from ivr.scoring.checks.answers import altered, replayed
from ivr.scoring.engine import Engine
from ivr.scoring.hmm.world import WORLDS
from ivr.training.evaluation import enrol_all, evaluate
from ivr.training.manifest import Clip
from tests.scoring.espeak import say

GOLDEN = Path(__file__).with_name("golden.json")
VOICES = ("en-us", "en-us+m3", "en-us+f2")
WORDS = ("one", "four", "nine")
SAID_AND_ASKED = (("four one nine",) * 2, ("nine four",) * 2, ("one one nine", "one four nine"), ("two four",) * 2)
SYSTEMS = {
    "fused": ("english", None, True),
    "fused, without word models": ("universal", None, True),
    "fused, free speech": ("universal", None, False),
    **{name: ("english", name, True) for name in ("dtw", "hmm", "nodes")},
}


def spoken(text, take, voice):
    return np.concatenate([say(word, take, voice) for word in text.split()])


def measured(world, system, prompted):
    engine = Engine.load(WORLDS / world, system)
    # These takes are copies that differ only in speed.
    engine.checks = [check for check in engine.checks if check not in (replayed, altered)]
    enrolment = [
        Clip(say(word, take, voice), voice, (word,) * prompted)
        for voice in VOICES
        for word in WORDS
        for take in range(3)
    ]
    tests = [
        Clip(spoken(said, 3 + place % 2, voice), voice, tuple(asked.split()) * prompted, "", voice)
        for voice in VOICES
        for place, (said, asked) in enumerate(SAID_AND_ASKED)
    ]
    results = evaluate(engine, enrol_all(engine, enrolment), tests)
    return {
        "scores": results.scores.round(3).ravel().tolist(),
        "verdicts": [verdict.value for verdict in results.verdicts.ravel()],
        "calls": [[call.accepted, call.answers] for call in results.calls],
    }


@pytest.mark.parametrize("name", SYSTEMS)
def test_scores_and_decisions_are_as_recorded(name):
    found, golden = measured(*SYSTEMS[name]), json.loads(GOLDEN.read_text())[name]
    # Another processor rounds differently, and a simulated codec makes a little more of that.
    assert found.pop("scores") == pytest.approx(golden.pop("scores"), abs=0.25)
    assert found == golden


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(measured(*options))}" for name, options in SYSTEMS.items())
    GOLDEN.write_text("{\n" + ",\n".join(lines) + "\n}\n")
