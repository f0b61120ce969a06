"""The word check. It goes by how the claimed speaker says each word, since no world knows every accent."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ivr.scoring.arrays import Arrays, digest, group, nested
from ivr.scoring.hearing import Hearing
from ivr.scoring.mixtures import Mixtures
from ivr.scoring.system import Take
from ivr.scoring.template_learning import Recording, learn_templates
from ivr.scoring.templates import WRONG_BELOW, Templates
from ivr.scoring.words import WordModels

_RELEVANCE = 6.0
_WRONG_BELOW = -1.0
"""Log-likelihood a frame against the best other word, by the speaker's own models."""


def learn_pronunciation(models: WordModels | None, takes: Sequence[Take], known: Arrays | None) -> Arrays:
    """From enrolled takes alone, so that a slip which once got through is never learnt as the word."""
    enrolled = [take for take in takes if not take.learnt] or takes
    source = digest(*(take.digest for take in enrolled))
    if known and str(known["source"]) == source:
        return known
    versions = [(take.hearing(), *take.copies()) for take in enrolled if take.hearing().words]
    adapted: Arrays = {}
    aligned = [(each.frames, each.alignment.states) for copies in versions for each in copies if each.alignment]
    if models and aligned:
        statistics = (models.mixtures.statistics(frames, states, frames) for frames, states in aligned)
        counts, sums = map(sum, zip(*statistics, strict=True))
        mixtures = models.adapted(np.asarray(counts), np.asarray(sums), _RELEVANCE)
        adapted = {"weights": mixtures.weights, "means": mixtures.means.astype(np.float16)}
    templates: Arrays = {}
    if not all(copies[0].alignment for copies in versions):
        recordings = [Recording(c[0].words, [each.bands for each in c], c[0].quality.speech) for c in versions]
        if learnt := learn_templates(recordings):
            templates = {name: np.array(getattr(learnt, name)) for name in ("words", "lengths", "means", "projection")}
    return {"source": np.array(source)} | nested(adapted=adapted, templates=templates)


class Pronunciation:
    def __init__(self, models: WordModels | None, arrays: Arrays, known_words: frozenset[str]) -> None:
        self._models, self._known_words = models, known_words
        adapted, templates = group(arrays, "adapted"), group(arrays, "templates")
        self._mixtures = (
            Mixtures.of({**adapted, "variances": models.mixtures.variances}) if models and adapted else None
        )
        self._templates = None
        if templates:
            words = tuple(templates["words"].tolist())
            self._templates = Templates(words, templates["lengths"], templates["means"], templates["projection"])

    def heard_all(self, hearing: Hearing) -> bool:
        """For words that the world lacks."""
        speech = hearing.quality.speech
        return self._templates is not None and self._templates.heard_all(hearing.bands, speech, hearing.words)

    def missed(self, hearing: Hearing) -> NDArray[np.bool_]:
        """For each prompted word: whether something else was said in its place."""
        words, speech = hearing.words, hearing.quality.speech
        if self._models and hearing.alignment:
            rivals = self._known_words if self._known_words.issuperset(words) else self._models.names
            fits = self._models.fits(self._models.scores(hearing.frames, speech, rivals, self._mixtures), words)
            return np.ones(len(words), np.bool_) if fits is None else fits < _WRONG_BELOW
        if self._templates:
            return self._templates.fits(hearing.bands, speech, words) < WRONG_BELOW
        return np.zeros(len(words), np.bool_)
