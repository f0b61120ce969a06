from itertools import product

import numpy as np
import pytest

from benchmarks.sounds import sentences, sounds, spoken_prompt
from ivr.scoring.engine import Engine
from ivr.scoring.fingerprint import History
from ivr.scoring.hmm.world import WORLDS
from ivr.scoring.verdicts import Decision, Verdict
from ivr.scoring.verification import Calibrated, Verification
from ivr.scoring.voiceprint import Reference
from tests.scoring.espeak import say

WORDS = ("zero", "one", "five", "seven", "nine")
PROMPTS = [("five",), ("nine", "one", "seven"), ()]


@pytest.mark.parametrize("world", ["english", "universal"])
def test_what_is_no_answer_never_matches_anybody(world):
    engine = Engine.load(WORLDS / world)
    voices = ("en-us", "en+f3")
    users = [
        engine.enrol([Reference(say(word, take, voice), (word,)) for word, take in product(WORDS, range(3))])
        for voice in voices
    ]
    kinds = sounds(np.random.default_rng(0), 2) | {"sentences": sentences()[::8]}
    answers = [(kind, engine.hear(one, words)) for kind, found in kinds.items() for one in found for words in PROMPTS]
    answers += [("prompt", engine.hear(spoken_prompt(words), words)) for words in PROMPTS if words]

    for user, voice in zip(users, voices, strict=True):
        for site in (engine.site([user]), engine.site(users)):
            speaker = engine.claimant(user, site)
            calls = [
                (kind, Verification(engine, speaker, Calibrated(), History([])), answer) for kind, answer in answers
            ]
            assert [kind for kind, call, answer in calls if call.judge(answer).verdict is Verdict.MATCH] == []
            assert not any(call.decision is Decision.ACCEPT for _, call, _ in calls)
            owner = engine.hear(say(" ".join(PROMPTS[1]), 3, voice), PROMPTS[1])
            assert Verification(engine, speaker, Calibrated(), History([])).judge(owner).score > 0
