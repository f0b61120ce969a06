"""The health of each word's references, judged only by calls in which the owner was proven.

Adaptation learns from good answers alone, so it never mends a word whose references are spoiled. A word that fails
once is asked for again in the next call. If it fails twice running it is left out, and then recorded anew.
"""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import median
from typing import Any

from ivr.scoring.verdicts import Judgement, Verdict

_STRIKES = 2
_DUE_AFTER_CALLS = 3
_MOST_LEFT_OUT = 2
"""More would shrink the choice of prompts too far."""
_WORSE_THAN_THE_REST = 5.0
"""In log-likelihood ratio. A poor line lowers all words together, and says nothing about any one's references."""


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

    def due(self) -> str | None:
        """A word that the next call should ask for: a suspect, or else one that has not been heard lately."""
        suspects = [word for word, health in self.words.items() if health.state == "suspect"]
        unheard = [
            word
            for word, health in self.words.items()
            if health.calls_unheard >= _DUE_AFTER_CALLS and not health.strikes
        ]
        return secrets.choice(suspects or unheard) if suspects or unheard else None

    def observe(self, answers: Sequence[tuple[Sequence[str], Judgement]]) -> None:
        """Take in a call of the owner's, as its prompted words and their judgements. A word's best showing counts."""
        best: dict[str, float] = {}
        misheard: set[str] = set()
        for words, judgement in answers:
            if judgement.verdict.about_voice:
                for word, score in zip(words, judgement.word_scores, strict=False):
                    best[word] = max(score, best.get(word, score))
            elif judgement.verdict is Verdict.WRONG_WORDS:
                misheard.update(words)
        for word, health in self.words.items():
            health.calls_unheard += 1
            if word in best:
                rest = median([score for other, score in best.items() if other != word] or [0.0])
                failed = best[word] < min(0.0, rest - _WORSE_THAN_THE_REST)
                self.words[word] = WordHealth(health.strikes + 1 if failed else 0, 0, round(best[word], 1))
            elif word in misheard:
                self.words[word] = WordHealth(health.strikes + 1, 0, health.score)
