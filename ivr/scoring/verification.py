"""One call's answers, weighed together until the decision is clear. Calls, the API and `evaluate` all use this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ivr.audio import Floats
from ivr.scoring.answer import Answer
from ivr.scoring.bundle import bundle
from ivr.scoring.checks.check import Context
from ivr.scoring.checks.health import Health
from ivr.scoring.engine import Claimant, Engine
from ivr.scoring.fingerprint import History
from ivr.scoring.speaker.second_opinion import fused_llr
from ivr.scoring.verdicts import Decision, Flaw, Judgement, Verdict

DEFAULT_FALSE_ACCEPTANCE = 0.001
LIKELY = 0.05
"""The level at which a voice is enough if the PIN is given too."""
_FEWEST_WORDS = 2
_MOST_WORDS, _MOST_ANSWERS = 18, 10
_MOST_UNUSABLE = 5
_CLEAR_MARGIN = 1.5
"""With a second opinion there are two ways to pass. The built-in models alone may use only a part of the level."""


def threshold(false_acceptance: float, words: int = _MOST_WORDS) -> float:
    """The score at which a call of so many words is accepted.

    An impostor's likelihood ratio reaches 1/p in at most p of calls, however often it is looked at. It was measured to
    do so more rarely, except on the first few words.
    """
    numbers = bundle().decision
    return -math.log(false_acceptance) - numbers.slack + numbers.early_caution / words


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
        return Decision.REJECT if spent or score <= bundle().decision.hopeless else Decision.UNDECIDED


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


type Rule = Calibrated | Hits


class Verification:
    """Once made, the decision stands. Later answers are still judged, each on its own."""

    def __init__(self, engine: Engine, claimant: Claimant, rule: Rule, history: History) -> None:
        self._checks, self._claimant, self._rule, self._history = engine.checks, claimant, rule, history
        self._numbers = bundle().decision
        self.judged: list[tuple[Answer, Judgement]] = []
        self._evidence: list[Floats] = []
        self._words = 0
        self.decision = Decision.UNDECIDED
        self.likely = False
        """Whether the voice has reached the level `LIKELY`, and has not since proved clearly to be another's."""
        self.score = 0.0
        """The log-likelihood ratio of the call so far."""

    @property
    def answers(self) -> int:
        """How many it took to decide, or have been given so far."""
        return len(self.judged)

    @property
    def confident(self) -> bool:
        """Whether the call was accepted with room to spare."""
        strictest = min(self._rule.false_acceptance, DEFAULT_FALSE_ACCEPTANCE)
        margin = max(
            self._numbers.learning_margin, self._numbers.learning_margin_alone / max(self._claimant.site_speakers, 1)
        )
        return self.decision is Decision.ACCEPT and self.score >= threshold(strictest, self._words) + margin

    @property
    def suspicious(self) -> bool:
        return any(judged.verdict is Verdict.REPLAY for _, judged in self.judged)

    def to_learn(self, health: Health, *, with_pin: bool = False) -> list[Answer]:
        """The answers that may become references, by the words' health after this call.

        A word in doubt is not learnt: that would hide a spoiled reference, and leave it in place.
        """
        good = [answer for answer, judged in self.judged if judged.verdict.about_voice and (judged.score or 0) > 0]
        proven = (self.confident or (with_pin and self.likely)) and not self.suspicious
        return [answer for answer in good if health.sound(answer.words)] if proven else []

    @property
    def clearly_another(self) -> bool:
        return self.score <= self._numbers.mismatch

    def judge(self, answer: Answer) -> Judgement:
        judgement, counted = self._weigh(answer)
        if self.decision is Decision.UNDECIDED:
            self.judged.append((answer, judgement))
            if counted is not None:
                self._evidence.append(counted)
                usable = [each for each, judged in self.judged if judged.verdict.about_voice]
                self.score = self._with_second_opinion(self._claimant.model.llr(np.concatenate(self._evidence)), usable)
            self.decision = self._decide(answer, judgement)
            reached = self._words >= _FEWEST_WORDS and self.score >= threshold(LIKELY, self._words)
            self.likely = (self.likely or reached) and not self.clearly_another
        return judgement

    def _with_second_opinion(self, llr: float, answers: Sequence[Answer]) -> float:
        """The published model is slow, so it is not asked where the built-in models are clear."""
        second, words = self._claimant.second_opinion, sum(len(each.words) or _FEWEST_WORDS for each in answers)
        if second is None or not answers:
            return llr
        clear = threshold(min(self._rule.false_acceptance, DEFAULT_FALSE_ACCEPTANCE), words) + _CLEAR_MARGIN
        return fused_llr(llr, second.llr(answers)) if 2 * self._numbers.hopeless < llr < clear else llr

    def _weigh(self, answer: Answer) -> tuple[Judgement, Floats | None]:
        """The judgement, and the evidence that the call takes from it."""
        flaw, model, numbers = answer.flaw, self._claimant.model, self._numbers
        if flaw is Flaw.NO_SPEECH:
            return Judgement(Verdict.NO_SPEECH, None, flaw), None
        evidence = model.compare(answer.features)
        score = self._with_second_opinion(model.llr(evidence), [answer])
        if not math.isfinite(score):
            raise ArithmeticError("the scoring system gave a score that is not a number")
        by_word = len(evidence) == len(answer.words) > 1
        word_scores = tuple(model.llr(row[None]) for row in evidence) if by_word else (score,) * len(answer.words)

        context = Context(self._claimant.pronunciation, self._history, [each for each, _ in self.judged], score)
        objection = next(filter(None, (check(answer, context) for check in self._checks)), None)
        if objection is None:
            sure = numbers.match if answer.words else numbers.free_speech_match
            verdict = Verdict.MISMATCH if score <= numbers.mismatch else Verdict.UNSURE
            return Judgement(Verdict.MATCH if score >= sure else verdict, score, None, word_scores), evidence
        if objection.words is None:
            return Judgement(objection.verdict, score, objection.flaw), None
        # A stranger's right words can sound wrong too. The others count against the caller, but never for them.
        rest = evidence[~objection.words] if by_word else evidence[:0]
        against = len(rest) > 0 and model.llr(rest) < numbers.mismatch
        return Judgement(objection.verdict, score, objection.flaw, word_scores), rest if against else None

    def _decide(self, latest: Answer, judgement: Judgement) -> Decision:
        verdicts = [judged.verdict for _, judged in self.judged if judged.verdict.about_voice]
        if judgement.verdict.about_voice:
            self._words += len(latest.words) or _FEWEST_WORDS
            return self._rule.decide(self.score, verdicts, self._words)
        spent = len(self.judged) - len(verdicts) >= _MOST_UNUSABLE
        return Decision.REJECT if spent or self.score <= self._numbers.hopeless else Decision.UNDECIDED
