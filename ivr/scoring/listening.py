"""Advice on a voice from free speech, piece by piece, and whether the voice that passed a challenge is still the one.

A change is judged against the same call's earlier speech, which shares the line and the day with it, and by how far the
likeness to the voiceprint has fallen since.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import cast

import numpy as np

from ivr.audio import Floats
from ivr.scoring.answer import Answer
from ivr.scoring.bundle import ListeningNumbers, bundle
from ivr.scoring.engine import Claimant
from ivr.scoring.pieces import PIECE_SECONDS
from ivr.scoring.speaker.fusion import FusedFeatures, FusedModel
from ivr.scoring.speaker.second_opinion import fused_llr

_FEWEST, _JUDGED = 2, 4
"""Pieces. The advice is about the latest ones alone, so it follows a change of speaker."""
COMPARED = 3
_MOST_EARLIER = 10


class Advice(StrEnum):
    LIKELY = "likely"
    UNSURE = "unsure"
    SOMEBODY_ELSE = "somebody_else"


@dataclass(frozen=True)
class Opinion:
    advice: Advice
    seconds: int
    changed: bool


@dataclass(frozen=True)
class Continuity:
    """The evidence that the latest speech has the speaker of the earlier."""

    terms: tuple[float, ...]
    published: float | None

    def llr(self, weights: tuple[float, ...]) -> float:
        own = float(np.dot(self.terms, weights))
        return own if self.published is None else fused_llr(own, self.published)


@dataclass(frozen=True)
class Scores:
    pieces: int
    llr: float
    continuity: Continuity | None

    def opinion(self, numbers: ListeningNumbers) -> Opinion:
        advice = Advice.UNSURE
        if self.pieces >= _FEWEST and self.llr >= numbers.likely_above:
            advice = Advice.LIKELY
        elif self.pieces >= _FEWEST and self.llr <= numbers.somebody_else_below:
            advice = Advice.SOMEBODY_ELSE
        changed = self.continuity is not None and self.continuity.llr(numbers.continuity) < numbers.changed_below
        return Opinion(advice, self.pieces * PIECE_SECONDS, changed)


@dataclass(frozen=True, eq=False)
class _Piece:
    """Without its audio."""

    evidence: Floats
    published: Floats | None


class Listener:
    """For the default scoring system."""

    def __init__(self, claimant: Claimant) -> None:
        self._model, self._second = cast(FusedModel, claimant.model), claimant.second_opinion
        self._count = 0
        self._latest: deque[_Piece] = deque(maxlen=_JUDGED)
        self._earlier: list[_Piece] = []
        self._since: deque[_Piece] = deque()
        self._in_challenge = self._watching = False

    def begin_challenge(self) -> None:
        self._earlier, self._since = [], deque()
        self._in_challenge, self._watching = True, False

    def end_challenge(self, *, passed: bool) -> None:
        """If none of a passed challenge was heard, the next piece stands for it."""
        self._in_challenge, self._watching = False, passed

    def judge(self, answer: Answer) -> Opinion:
        return self.score(answer).opinion(bundle().listening)

    def score(self, answer: Answer) -> Scores:
        second, features = self._second, cast(FusedFeatures, answer.features)
        piece = _Piece(self._model.compare(features), second.vector(answer) if second else None)
        self._count += 1
        self._latest.append(piece)
        if self._in_challenge or (self._watching and not self._earlier):
            self._remember(piece)
        elif self._watching:
            self._since.append(piece)
            if len(self._since) > COMPARED:
                self._remember(self._since.popleft())
        llr = self._model.llr(_evidence(self._latest))
        if second:
            llr = fused_llr(llr, second.llr_of(_published(self._latest)))
        return Scores(self._count, llr, self._continuity() if self._watching and len(self._since) == COMPARED else None)

    def _remember(self, piece: _Piece) -> None:
        if len(self._earlier) < _MOST_EARLIER:
            self._earlier.append(piece)

    def _continuity(self) -> Continuity:
        earlier, since, second = self._earlier, self._since, self._second
        model, before, now = self._model, _evidence(earlier), _evidence(since)
        terms = (1, model.likeness(before, now), model.llr(now), model.llr(before), 1 / len(earlier))
        return Continuity(terms, second.on(_published(earlier)).llr_of(_published(since)) if second else None)


def _evidence(pieces: Iterable[_Piece]) -> Floats:
    return np.concatenate([piece.evidence for piece in pieces])


def _published(pieces: Iterable[_Piece]) -> Floats:
    return np.array([piece.published for piece in pieces])
