"""Making sure that a top-up is the user's own, since its takes will open their doors."""

from collections.abc import Sequence

import numpy as np

from ivr.access.flows.call import Call, Refusal, Script, speech_of
from ivr.access.flows.identification import Claim
from ivr.access.flows.keyed_pins import ask_pin, require_pin
from ivr.access.steps import Problem, Topic
from ivr.outcomes import Reason, Result
from ivr.scoring.answer import Answer
from ivr.scoring.engine import Engine
from ivr.store.queries.codes import end_codes
from ivr.store.tables import User, Voice

LEAST_SCORE_WITH_PROOF, LEAST_SCORE = -2.0, 0.0
"""Log-likelihood ratios of all the takes together, from `benchmarks/top_ups.py`. They are below any access point's
level, because a handset that needs a top-up is one on which the owner scores poorly."""
_TRIES_AT_ID_WORD = 3


def prove_owner(call: Call, user: User, *, has_id_word: bool) -> Script[bool]:
    """For a telephone that we rang, which anybody may have answered. False if the user has no proof but their voice."""
    if user.pin and call.point.keypad:
        if not (pin := (yield from ask_pin(call))):  # Voicemail keys nothing, and must not lock the PIN.
            raise Refusal(Result.UNIDENTIFIED, Reason.NO_INPUT)
        require_pin(call, Claim(user.number, user), pin)
        return True
    if not has_id_word:
        return False
    problem = None
    for _ in range(_TRIES_AT_ID_WORD):
        samples = speech_of((yield call.ask(Topic.OWN_ID_WORD, speech=True, problem=problem)))
        if len(samples) and call.service.id_words.identify(samples) == user.id:
            return True
        problem = Problem.NOT_RECOGNISED if len(samples) else Problem.NO_SPEECH
    raise Refusal(Result.UNIDENTIFIED, Reason.NO_INPUT if problem is Problem.NO_SPEECH else Reason.UNKNOWN_ID_WORD)


def require_own_voice(call: Call, engine: Engine, voice: Voice, takes: Sequence[Answer], *, proven: bool) -> None:
    """A refusal ends the code, so that nobody can try until they are lucky."""
    voices = call.service.voices
    voiceprint = voices.voiceprint(voice, engine)
    model = engine.claimant(voiceprint, voices.site(voice.vocabulary, engine)).model
    score = model.llr(np.concatenate([model.compare(take.features) for take in takes]))
    call.record.note_score(score)
    if score >= (LEAST_SCORE_WITH_PROOF if proven else LEAST_SCORE):
        return
    with call.service.database.writing() as session:
        end_codes(session, voice.user_id)
    raise Refusal(Result.REJECTED, Reason.WRONG_VOICE)
