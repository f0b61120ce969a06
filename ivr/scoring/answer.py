"""One recording of a caller, with all that can be said of it before knowing who they claim to be."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ivr.audio import Floats, Indices, Samples
from ivr.audio.quality import Quality
from ivr.scoring.fingerprint import Fingerprint, fingerprint
from ivr.scoring.hmm.words import WordModels
from ivr.scoring.system import Features
from ivr.scoring.utterance import Utterance
from ivr.scoring.verdicts import Flaw

_LEAST_SNR = 6.0
_MOST_CLIPPED, _MOST_CLIPPED_FOR_WORDS = 0.15, 0.35
_FEWEST_FRAMES, _FEWEST_FRAMES_A_WORD = 10, 5


@dataclass(frozen=True, eq=False)
class Answer:
    utterance: Utterance
    models: WordModels | None
    """The world's, if it has every prompted word."""
    features: Features

    @cached_property
    def fingerprint(self) -> Fingerprint:
        """Only when asked for: an ID word, or a take that is only compared with others, needs none."""
        return fingerprint(self.samples)

    @property
    def samples(self) -> Samples:
        return self.utterance.samples

    @property
    def words(self) -> tuple[str, ...]:
        return self.utterance.words

    @property
    def quality(self) -> Quality:
        return self.utterance.quality

    @property
    def spectra(self) -> Floats:
        return self.utterance.spectra

    @property
    def spans(self) -> Indices:
        return self.utterance.spans

    @property
    def voice(self) -> Floats:
        return self.features.voice

    @property
    def flaw(self) -> Flaw | None:
        """What is wrong with the audio itself."""
        if not self.quality.has_speech:
            return Flaw.NO_SPEECH
        if self.quality.snr < _LEAST_SNR:
            return Flaw.NOISY
        too_few = np.count_nonzero(self.quality.speech) < max(_FEWEST_FRAMES, _FEWEST_FRAMES_A_WORD * len(self.words))
        if too_few or (self.models and not self.utterance.alignment):
            return Flaw.TOO_SHORT
        return Flaw.CLIPPED if self.quality.clipped > _MOST_CLIPPED else None

    @property
    def too_poor_for_words(self) -> bool:
        """Whether the flaw is such that right words could not be told from wrong ones."""
        return self.flaw not in (None, Flaw.CLIPPED) or self.quality.clipped > _MOST_CLIPPED_FOR_WORDS

    @cached_property
    def word_fits(self) -> Floats | None:
        """`WordModels.fits` by the world alone. None where the world lacks a word."""
        if not self.models:
            return None
        scores = self.models.scores(self.utterance.frames, self.quality.speech, self.models.names)
        return self.models.fits(scores, self.words)
