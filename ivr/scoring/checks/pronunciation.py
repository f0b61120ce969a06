"""The word check. It goes by how the claimed speaker says each word, since no world knows every accent."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ivr.scoring.arrays import Arrays, digest, group, nested
from ivr.scoring.bundle import bundle
from ivr.scoring.checks.template_learning import TemplateTake, learn_templates
from ivr.scoring.checks.templates import Templates
from ivr.scoring.hmm.gmm import Mixtures
from ivr.scoring.hmm.words import WordModels
from ivr.scoring.system import ReferenceAudio
from ivr.scoring.utterance import Utterance

_RELEVANCE = 6.0
_STEP = np.float32(2**-10)
"""Of the stored changes to the world's means. Integers load many times faster than half floats."""


def learn_pronunciation(models: WordModels | None, takes: Sequence[ReferenceAudio], known: Arrays | None) -> Arrays:
    """From enrolled takes alone, so that a slip which once got through is never learnt as the word."""
    enrolled = [take for take in takes if not take.learnt] or takes
    source = digest(*(take.digest for take in enrolled))
    if known and str(known["source"]) == source:
        return known
    versions = [(take.utterance(), *take.copies()) for take in enrolled if take.utterance().words]
    adapted: Arrays = {}
    aligned = [(each.frames, each.alignment.states) for copies in versions for each in copies if each.alignment]
    if models and aligned:
        statistics = (models.mixtures.statistics(frames, states, frames) for frames, states in aligned)
        counts, sums = map(sum, zip(*statistics, strict=True))
        mixtures = models.adapted(np.asarray(counts), np.asarray(sums), _RELEVANCE)
        steps = np.rint((mixtures.means - models.mixtures.means) / _STEP).clip(-(2**15), 2**15 - 1)
        adapted = {"weights": mixtures.weights, "steps": steps.astype(np.int16)}
    templates: Arrays = {}
    if not all(copies[0].alignment for copies in versions):
        recordings = [TemplateTake(c[0].words, [each.bands for each in c], c[0].quality.speech) for c in versions]
        if learnt := learn_templates(recordings):
            templates = {name: np.array(getattr(learnt, name)) for name in ("words", "lengths", "means", "projection")}
    return {"source": np.array(source)} | nested(adapted=adapted, templates=templates)


class Pronunciation:
    def __init__(self, models: WordModels | None, arrays: Arrays, known_words: frozenset[str]) -> None:
        self._models, self._known_words = models, known_words
        adapted, templates = group(arrays, "adapted"), group(arrays, "templates")
        self._mixtures = None
        if models and adapted:
            means = models.mixtures.means + _STEP * adapted["steps"].astype(np.float32)
            self._mixtures = Mixtures(adapted["weights"], means, models.mixtures.variances)
        self._templates = None
        if templates:
            words = tuple(templates["words"].tolist())
            self._templates = Templates(words, templates["lengths"], templates["means"], templates["projection"])

    def heard_all(self, utterance: Utterance) -> bool:
        """For words that the world lacks."""
        speech = utterance.quality.speech
        return self._templates is not None and self._templates.heard_all(utterance.bands, speech, utterance.words)

    def missed(self, utterance: Utterance) -> NDArray[np.bool_]:
        """For each prompted word: whether something else was said in its place."""
        words, speech = utterance.words, utterance.quality.speech
        if self._models and utterance.alignment:
            rivals = self._known_words if self._known_words.issuperset(words) else self._models.names
            fits = self._models.fits(self._models.scores(utterance.frames, speech, rivals, self._mixtures), words)
            return np.ones(len(words), np.bool_) if fits is None else fits < bundle().words.hmm_wrong_below
        if self._templates:
            return self._templates.fits(utterance.bands, speech, words) < bundle().words.template_wrong_below
        return np.zeros(len(words), np.bool_)
