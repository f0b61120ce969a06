"""What is known of a recording before anybody's voice is considered: spectra, quality, and where its words are."""

from dataclasses import dataclass, replace

import numpy as np

from ivr.audio import Floats, Indices, Samples
from ivr.audio.features import coarse_bands, power_spectra
from ivr.audio.quality import Quality, measure
from ivr.audio.simulation import SimulatedChannel
from ivr.scoring.hmm.words import Alignment, WordModels, alignment_frames


@dataclass(frozen=True, eq=False)
class Utterance:
    samples: Samples
    words: tuple[str, ...]
    """What the speaker was asked to say. Empty for free speech."""
    spectra: Floats
    quality: Quality
    bands: Floats
    """`coarse_bands`."""
    frames: Floats
    """`alignment_frames`."""
    alignment: Alignment | None = None
    """By the world. None where it lacks a word, or the recording is too short for the words."""

    @classmethod
    def of(cls, samples: Samples, words: tuple[str, ...]) -> Utterance:
        spectra = power_spectra(samples)
        quality, bands = measure(samples, spectra), coarse_bands(spectra)
        return cls(samples, words, spectra, quality, bands, alignment_frames(bands, quality.speech))

    def aligned(self, models: WordModels) -> Utterance:
        scores = models.scores(self.frames, self.quality.speech, self.words)
        return replace(self, alignment=models.align(scores, self.words))

    def over_random_channel(self, rng: np.random.Generator) -> Utterance:
        """A copy as another room, handset and codec would deliver it. It keeps the original's alignment."""
        copy = Utterance.of(SimulatedChannel.random(rng).carry(self.samples, rng), self.words)
        return replace(copy, alignment=self.alignment)

    @property
    def labels(self) -> tuple[str, ...]:
        """What each segment says. Each aligned word is a segment; otherwise the whole is one, empty for free speech."""
        return self.words if self.alignment else (" ".join(self.words),)

    @property
    def spans(self) -> Indices:
        """(words, 2) frames; without an alignment, one span from the first speech to the last."""
        if self.alignment:
            return self.alignment.spans
        spoken = np.flatnonzero(self.quality.speech)
        return np.array([[spoken[0], spoken[-1] + 1]])
