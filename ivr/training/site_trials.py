"""Whether a published model helps on a site, and keeps its security level, judged on the site's own references."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel
from scipy.special import bdtrik

from ivr.scoring.answer import Answer
from ivr.scoring.engine import Engine
from ivr.scoring.speaker.published import PublishedModel
from ivr.scoring.speaker.second_opinion import FEWEST_USERS, PublishedCohort, PublishedVoice, SecondOpinion, fused_llr
from ivr.scoring.verification import DEFAULT_FALSE_ACCEPTANCE, threshold
from ivr.scoring.voiceprint import Reference, Voiceprint
from ivr.training.rates import Doubles

MOST_TRIED = 24
"""More would take longer than the answer is worth: every user is tried against every other."""
_MOST_ANSWERS = 4
_CONFIDENCE = 0.95
_LEAST_KNOWN, _MOST_LOST = 2 / 3, 0.1
"""Shares of the users: whom the model must accept by itself, and whom it may cost by chance."""


class TrialResult(BaseModel):
    users: int
    objection: str | None
    """Why the model is not to be used."""

    def __str__(self) -> str:
        return f"is not used: {self.objection}" if self.objection else f"is in use, after trials on {self.users} users"


@dataclass(frozen=True)
class TriedUser:
    references: Sequence[Reference]
    voiceprint: Voiceprint
    published: PublishedVoice
    """With a vector for each reference."""


def published_voice(model: PublishedModel, references: Sequence[Reference]) -> PublishedVoice:
    vectors = np.array([model.embed(reference.samples) for reference in references])
    return PublishedVoice(vectors, [" ".join(reference.words) for reference in references])


def try_on_site(engine: Engine, model: PublishedModel, users: Sequence[TriedUser]) -> TrialResult:
    """Each user is enrolled without a few references, which then call as that user and as each of the others."""
    users = [user for user in users if len(user.references) > 1][:MOST_TRIED]
    if len(users) < FEWEST_USERS:
        return TrialResult(users=len(users), objection=f"it needs {FEWEST_USERS} enrolled users to calibrate itself")
    calls, voiceprints, voices = zip(*(_split(engine, user) for user in users), strict=True)
    site, cohort = engine.site(voiceprints), PublishedCohort(model, dict(enumerate(voices)))
    built_in, published = np.zeros((2, len(users), len(users)))
    for claimed, voiceprint in enumerate(voiceprints):
        speaker = engine.claimant(voiceprint, site).model
        for caller, answers in enumerate(calls):
            # The cohort is to know the caller no better than it would know a stranger.
            second = SecondOpinion(cohort, voices[claimed], {claimed, caller})
            built_in[caller, claimed] = speaker.llr(
                np.concatenate([speaker.compare(each.features) for each in answers])
            )
            published[caller, claimed] = second.llr(answers)
    return TrialResult(users=len(users), objection=_objection(built_in, published))


def _split(engine: Engine, user: TriedUser) -> tuple[list[Answer], Voiceprint, PublishedVoice]:
    """The latest call, where there have been several; otherwise every third take of the enrolment."""
    references = user.references
    latest = [place for place, each in enumerate(references) if each.call == references[-1].call]
    several = references[-1].learnt and len(latest) < len(references)
    held_out = (latest if several else list(range(len(references)))[:0:-3])[:_MOST_ANSWERS]
    rest = [place for place in range(len(references)) if place not in held_out]
    return (
        [engine.hear(references[place].samples, references[place].words) for place in held_out],
        engine.enrol([references[place] for place in rest], user.voiceprint),
        PublishedVoice(user.published.vectors[rest], [user.published.texts[place] for place in rest]),
    )


def _objection(built_in: Doubles, published: Doubles) -> str | None:
    """Takes from one sitting cannot show its gain on another day. So it must do well alone, and do no harm."""
    owners, level = np.eye(len(built_in), dtype=np.bool_), threshold(DEFAULT_FALSE_ACCEPTANCE)
    before, alone, after = (
        each >= level for each in (built_in, published, np.vectorize(fused_llr)(built_in, published))
    )
    by_chance = np.ceil(bdtrik(_CONFIDENCE, np.count_nonzero(~owners), DEFAULT_FALSE_ACCEPTANCE))
    if alone[owners].mean() < _LEAST_KNOWN:
        return "it does not tell this site's users apart well enough"
    if after[owners].sum() < before[owners].sum() - np.ceil(_MOST_LOST * len(owners)):
        return "it gets more of this site's users refused than the built-in models do alone"
    if after[~owners].sum() > before[~owners].sum() + by_chance:
        return "it takes this site's users for each other more often than the security level allows"
    return None
