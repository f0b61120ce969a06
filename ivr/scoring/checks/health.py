"""The health of each word's references, judged only by calls in which the owner was proven.

Adaptation learns from good answers alone, so it never mends a word whose references are spoiled. A word that fails
once is asked for again in the next call. If it fails twice running it is left out, and then recorded anew.
"""

import random
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import median
from typing import Any

from ivr.scoring.verdicts import Judgement, Verdict

_STRIKES = 2
_DUE_AFTER_CALLS = 5
_MOST_LEFT_OUT = 2
"""More would shrink the choice of prompts too far."""
_GOOD_ANYWAY, _WORSE_THAN_THE_REST = 2.0, 4.5
"""In log-likelihood ratio. A poor line lowers all words together, and says nothing about any one's references."""

_random = random.SystemRandom()


@dataclass
class WordHealth:
    strikes: int = 0
    calls_unheard: int = 0
    score: float | None = None
    """The latest."""

    @property
    def state(self) -> str:
        return "failing" if self.strikes >= _STRIKES else "suspect" if self.strikes else "good"


class Health:
    def __init__(self, words: Sequence[str], stored: Mapping[str, Any]) -> None:
        self.words = {word: WordHealth(**stored.get(word, {})) for word in words}

    def stored(self) -> dict[str, Any]:
        return {word: asdict(health) for word, health in self.words.items()}

    @property
    def failing(self) -> list[str]:
        return [word for word, health in self.words.items() if health.state == "failing"][:_MOST_LEFT_OUT]

    def due(self, asked: Collection[str], most: int) -> list[str]:
        """Words that this call should still ask for: suspects first, then any not yet heard, or not for long."""
        waiting = [
            word
            for word, health in self.words.items()
            if word not in asked and health.state != "failing"
            if health.strikes or health.score is None or health.calls_unheard >= _DUE_AFTER_CALLS
        ]
        _random.shuffle(waiting)
        return sorted(waiting, key=lambda word: not self.words[word].strikes)[:most]

    def sound(self, words: Sequence[str]) -> bool:
        return not any(self.words[word].strikes for word in words)

    def observe(self, answers: Sequence[tuple[Sequence[str], Judgement]]) -> None:
        """Take in a call of the owner's, as its prompted words and their judgements."""
        scores: defaultdict[str, list[float]] = defaultdict(list)
        recognised: set[str] = set()
        for words, judgement in answers:
            for word, score in zip(words, judgement.word_scores, strict=False):
                scores[word].append(score)
            misheard = judgement.verdict is Verdict.WRONG_WORDS
            recognised.update(set(words) - {culprit(words, judgement) if misheard else None})
        best = {word: max(showings) for word, showings in scores.items()}
        for word, health in self.words.items():
            health.calls_unheard += 1
            if word in best:
                rest = [score for other, score in best.items() if other != word]
                failed = word not in recognised or _stands_out(best[word], rest)
                self.words[word] = WordHealth(health.strikes + 1 if failed else 0, 0, round(best[word], 1))


def culprit(words: Sequence[str], judgement: Judgement) -> str | None:
    """For an answer heard as the wrong words: the word that alone is to blame, if the rest were the owner's."""
    if len(words) == 1:
        return words[0]
    if not judgement.word_scores:
        return None
    (lowest, word), *rest = sorted(zip(judgement.word_scores, words, strict=True))
    return word if _stands_out(lowest, [score for score, _ in rest]) and rest[0][0] > 0 else None


def _stands_out(score: float, rest: Sequence[float]) -> bool:
    return bool(rest) and score < min(_GOOD_ANYWAY, median(rest) - _WORSE_THAN_THE_REST)
