"""A published model's log-likelihood ratio, calibrated by nothing but the site's own enrolments.

Cosines are taken around the site's centre. They are divided by the spread of impostors' cosines, as shown by the
enrolments against each other and by this call against the other users (T-norm; Auckenthaler, Carey and
Lloyd-Thomas 2000). An impostor's result z is then about N(0, 1), so d (z - d / 2) is a true
LLR against an owner at N(d, 1), whatever d is. No number here depends on the model.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np

from ivr.audio import Floats
from ivr.scoring.answer import Answer
from ivr.scoring.arrays import unit
from ivr.scoring.speaker.published import PublishedModel

FEWEST_USERS = 8
_SEPARATION = 4.0
"""d. It gives the lowest threshold on z at about the default security level, since ln(1,000) is near d * d / 2."""
_PRIOR_SPEAKERS = 10
"""The spread that the enrolments show counts as that of this many users."""
_LEAST_VARIANCE = 1e-6
"""Keeps z finite for a model that gives every voice the same vector."""


@dataclass(frozen=True, eq=False)
class PublishedVoice:
    """One user's references."""

    vectors: Floats
    texts: Sequence[str]

    def model(self, centre: Floats, text: str = "") -> Floats:
        """Takes of the very same text count as much as all the others."""
        takes = unit(self.vectors - centre)
        same = takes[[bool(text) and said == text for said in self.texts]]
        return unit(unit(takes.mean(axis=0)) + (unit(same.mean(axis=0)) if len(same) else 0))


class PublishedCohort:
    """A site's users, under any keys."""

    def __init__(self, model: PublishedModel, voices: Mapping[Hashable, PublishedVoice]) -> None:
        self.model, self.keys, self._voices = model, list(voices), list(voices.values())
        self.centre: Floats = np.mean([voice.vectors.mean(axis=0) for voice in self._voices], axis=0)
        self._texts = {text for voice in self._voices for text in voice.texts}
        self._models: dict[str, Floats] = {}
        impostors = [
            np.delete(unit(voice.vectors - self.centre) @ self.models().T, place, axis=1)
            for place, voice in enumerate(self._voices)
        ]
        pairs = np.concatenate([cosines.mean(axis=0) for cosines in impostors])
        self._between = float(pairs.var())
        self._within = float(np.mean([cosines.var(axis=0).mean() for cosines in impostors]))

    def models(self, text: str = "") -> Floats:
        text = text if text in self._texts else ""
        if text not in self._models:
            self._models[text] = np.array([voice.model(self.centre, text) for voice in self._voices])
        return self._models[text]

    def variance(self, answers: int) -> float:
        """Of an impostor's mean cosine. The part that comes from whose voice it is does not average out."""
        return self._between + self._within / answers + _LEAST_VARIANCE


class SecondOpinion:
    """On one user's claims. `absent` are the keys to leave out of the cohort, the user's own among them."""

    def __init__(self, cohort: PublishedCohort, voice: PublishedVoice, absent: Collection[Hashable]) -> None:
        self._cohort, self._voice = cohort, voice
        self._others = np.array([key not in absent for key in cohort.keys])

    def vector(self, answer: Answer) -> Floats:
        return self._cohort.model.vector(answer)

    def on(self, vectors: Floats) -> SecondOpinion:
        """With this free speech in place of the user's references."""
        other = copy(self)
        other._voice = PublishedVoice(vectors, [""] * len(vectors))
        return other

    def llr(self, answers: Sequence[Answer]) -> float:
        return self.llr_of(np.array([*map(self.vector, answers)]), [" ".join(answer.words) for answer in answers])

    def llr_of(self, vectors: Floats, texts: Sequence[str] = ()) -> float:
        cohort, rows = self._cohort, []
        for vector, text in zip(vectors, texts or [""] * len(vectors), strict=True):
            heard = unit(vector - cohort.centre)
            rows.append([self._voice.model(cohort.centre, text) @ heard, *(cohort.models(text) @ heard)[self._others]])
        # A stranger's mean is 0. That of the users is below it, but only because they make up the centre.
        own, *others = np.mean(rows, axis=0)
        squares = np.square(others).sum() + _PRIOR_SPEAKERS * cohort.variance(len(vectors))
        z = own / np.sqrt(squares / (len(others) + _PRIOR_SPEAKERS))
        return float(_SEPARATION * (z - _SEPARATION / 2))


def fused_llr(built_in: float, published: float) -> float:
    """Their mean keeps the security level however much the two agree: E sqrt(LR1 LR2) <= 1 for an impostor."""
    return (built_in + published) / 2
