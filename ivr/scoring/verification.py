"""One call's answers, weighed together until the decision is clear. Calls, the API and `evaluate` all use this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ivr.audio import Floats
from ivr.scoring.engine import Answer, Engine, Site, Speaker
from ivr.scoring.replay import Fingerprint, History, is_replay
from ivr.scoring.verdicts import Decision, Flaw, Judgement, Verdict
from ivr.scoring.voiceprint import Voiceprint

DEFAULT_FALSE_ACCEPTANCE = 0.001
CLEAR = 3.0
"""Evidence that is e to this power times likelier from one side is clear. So far below zero is a `mismatch`."""
_MATCH, _FREE_SPEECH_MATCH = 4.0, 7.0
"""Above all that music, noise and our own prompts were seen to score. Free speech has no word check to stop them."""
_HOPELESS = -6.0
_SLACK, _EARLY_CAUTION = 2.2, 4.0
_FEWEST_WORDS = 2
_MOST_WORDS, _MOST_ANSWERS = 18, 10
_MOST_UNUSABLE = 5
_LESSON_MARGIN, _LESSON_MARGIN_ALONE = 0.5, 2.5
"""How far past the default level's threshold a call must be for its answers to become references. The second is
shared among the site's users: a small site is the worse at refusing a like voice, and must not learn it."""


def threshold(false_acceptance: float, words: int = _MOST_WORDS) -> float:
    """The score at which a call of so many words is accepted.

    An impostor's likelihood ratio reaches 1/p in at most p of calls, however often it is looked at. It was measured to
    do so more rarely, except on the first few words.
    """
    return -math.log(false_acceptance) - _SLACK + _EARLY_CAUTION / words


@dataclass(frozen=True)
class Calibrated:
    """Stop as soon as the call's likelihood ratio is clear either way."""

    false_acceptance: float = DEFAULT_FALSE_ACCEPTANCE

    def decide(self, score: float, verdicts: Sequence[Verdict], words: int) -> Decision:
        if words < _FEWEST_WORDS:
            return Decision.UNDECIDED
        if score >= threshold(self.false_acceptance, words):
            return Decision.ACCEPT
        spent = words >= _MOST_WORDS or len(verdicts) >= _MOST_ANSWERS
        return Decision.REJECT if spent or score <= _HOPELESS else Decision.UNDECIDED


@dataclass(frozen=True)
class Hits:
    """The field trial's rule: `needed` matches in at most `out_of` answers. The security level must be met too."""

    needed: int = 2
    out_of: int = 8
    false_acceptance: float = DEFAULT_FALSE_ACCEPTANCE

    def decide(self, score: float, verdicts: Sequence[Verdict], words: int) -> Decision:
        hits, left = verdicts.count(Verdict.MATCH), self.out_of - len(verdicts)
        if hits >= self.needed and score >= threshold(self.false_acceptance, words):
            return Decision.ACCEPT
        return Decision.REJECT if left <= 0 or hits + left < self.needed else Decision.UNDECIDED


Rule: TypeAlias = Calibrated | Hits


class Verification:
    """Once made, the decision stands. Later answers are still judged, each on its own."""

    def __init__(
        self,
        engine: Engine,
        voiceprint: Voiceprint | Speaker,
        site: Site,
        rule: Rule,
        heard_before: History | Sequence[Fingerprint],
    ) -> None:
        self._speaker = engine.speaker(voiceprint, site) if isinstance(voiceprint, Voiceprint) else voiceprint
        self._rule = rule
        self._lesson_margin = max(_LESSON_MARGIN, _LESSON_MARGIN_ALONE / max(site.speakers, 1))
        self._history = heard_before if isinstance(heard_before, History) else History(heard_before)
        self._judged: list[tuple[Answer, Judgement]] = []
        self._evidence: list[Floats] = []
        self._words = 0
        self.decision = Decision.UNDECIDED
        self.score = 0.0
        """The log-likelihood ratio of the call so far."""

    @property
    def answers(self) -> int:
        """How many it took to decide, or have been given so far."""
        return len(self._judged)

    @property
    def lessons(self) -> list[Answer]:
        """The answers that may become references: none unless the call was accepted with room to spare."""
        strictest = min(self._rule.false_acceptance, DEFAULT_FALSE_ACCEPTANCE)
        if self.decision is not Decision.ACCEPT or self.score < threshold(strictest, self._words) + self._lesson_margin:
            return []
        return [answer for answer, judged in self._judged if judged.verdict.about_voice and (judged.score or 0) > 0]

    def judge(self, answer: Answer) -> Judgement:
        judgement, counted = self._weigh(answer)
        if self.decision is Decision.UNDECIDED:
            self._judged.append((answer, judgement))
            if counted is not None:
                self._evidence.append(counted)
                self.score = self._speaker.claim.likelihood_ratio(np.concatenate(self._evidence))
            self.decision = self._decide(answer, judgement)
        return judgement

    def _weigh(self, answer: Answer) -> tuple[Judgement, Floats | None]:
        """The judgement, and the evidence that the call takes from it."""
        flaw, claim = answer.flaw, self._speaker.claim
        if flaw is Flaw.NO_SPEECH:
            return Judgement(Verdict.NO_SPEECH, None, flaw), None
        evidence = claim.compare(answer.features)
        score = claim.likelihood_ratio(evidence)
        if not math.isfinite(score):
            raise ArithmeticError("the scoring system gave a score that is not a number")
        by_word = len(evidence) == len(answer.words) > 1
        word_scores = (
            tuple(claim.likelihood_ratio(row[None]) for row in evidence) if by_word else (score,) * len(answer.words)
        )

        if self._is_replay(answer):
            return Judgement(Verdict.REPLAY, score), None
        if flaw and answer.too_poor_for_words:
            return Judgement(Verdict.BAD_AUDIO, score, flaw), None
        if (missed := self._speaker.pronunciation.missed(answer.hearing)).any():
            # A stranger's right words can sound wrong too. The others count against the caller, but never for them.
            rest = evidence[~missed] if by_word else evidence[:0]
            against = len(rest) > 0 and claim.likelihood_ratio(rest) < -CLEAR
            return Judgement(Verdict.WRONG_WORDS, score, Flaw.WRONG_WORDS, word_scores), rest if against else None
        if flaw:
            return Judgement(Verdict.BAD_AUDIO, score, flaw), None
        sure = _MATCH if answer.words else _FREE_SPEECH_MATCH
        verdict = Verdict.MATCH if score >= sure else Verdict.MISMATCH if score <= -CLEAR else Verdict.UNSURE
        return Judgement(verdict, score, None, word_scores), evidence

    def _is_replay(self, answer: Answer) -> bool:
        this_call = [
            earlier.fingerprint for earlier, _ in self._judged if not set(earlier.words).isdisjoint(answer.words)
        ]
        return is_replay(answer.fingerprint, self._history) or (
            bool(this_call) and is_replay(answer.fingerprint, this_call)
        )

    def _decide(self, latest: Answer, judgement: Judgement) -> Decision:
        verdicts = [judged.verdict for _, judged in self._judged if judged.verdict.about_voice]
        if judgement.verdict.about_voice:
            self._words += len(latest.words) or _FEWEST_WORDS
            return self._rule.decide(self.score, verdicts, self._words)
        spent = len(self._judged) - len(verdicts) >= _MOST_UNUSABLE
        return Decision.REJECT if spent or self.score <= _HOPELESS else Decision.UNDECIDED
