"""GMM supervectors (Campbell, Sturim and Reynolds 2006) of each word's HMM, or of the UBM for any other speech.

The means are MAP-adapted to the speech, and the world's taken off: (F - N m) / ((N + r) sigma). Nuisance attribute
projection (NAP; Solomonoff, Campbell and Boardman 2005) then shrinks the directions in which the channel moves them.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ivr.audio import Floats, Indices
from ivr.audio.features import cepstra, with_deltas
from ivr.audio.quality import widened
from ivr.scoring.arrays import Arrays, group, nested, unit
from ivr.scoring.hmm.gmm import Mixtures
from ivr.scoring.hmm.words import half_centred
from ivr.scoring.hmm.world import World
from ivr.scoring.speaker.back_end import shrunk
from ivr.scoring.speaker.extractor import Embeddings
from ivr.scoring.utterance import Utterance

UBM = "any speech"
"""The space of the UBM's supervectors. Each word's space has its name, and no word has a blank in it."""
CEPSTRA = 18
RELEVANCE = 2.0


def voice_frames(utterance: Utterance) -> Floats:
    """More cepstra than alignment needs: the higher ones are the speaker's."""
    return with_deltas(half_centred(cepstra(utterance.bands, CEPSTRA), utterance.quality.speech), orders=1)


def ubm_frames(utterance: Utterance) -> NDArray[np.bool_]:
    return widened(utterance.quality.speech, 1)


@dataclass(frozen=True)
class Supervectors:
    mixtures: Mixtures
    """Over the alignment frames: they only share each frame out among the components of its state."""
    means: Floats
    """(states, components, width) of the voice frames."""
    deviations: Floats
    """(states, components, width)"""
    nap_directions: Floats
    """(directions, states * components * width): where one speaker's vectors vary most from take to take."""
    nap_shares: Floats
    """(directions,): how much of each is removed."""

    def vector(self, frames: Floats, states: Indices, voice: Floats) -> Floats:
        return self.from_statistics(*self.mixtures.statistics(frames, states, voice))

    def from_statistics(self, counts: Floats, sums: Floats) -> Floats:
        """For one recording's statistics, or for a stack of them."""
        offsets = (sums - counts[..., None] * self.means) / ((counts[..., None] + RELEVANCE) * self.deviations)
        flat = np.asarray(offsets, np.float32).reshape(*counts.shape[:-2], -1)
        return shrunk(flat, self.nap_directions, self.nap_shares)

    def arrays(self) -> Arrays:
        """Under the names that world format 1 gives them."""
        return nested(mixtures=self.mixtures.arrays()) | {
            "means": self.means,
            "deviations": self.deviations,
            "line_directions": self.nap_directions.astype(np.float16),
            "line_shares": self.nap_shares,
        }

    @classmethod
    def of(cls, arrays: Arrays) -> Supervectors:
        own = (arrays[name].astype(np.float32) for name in ("means", "deviations", "line_directions", "line_shares"))
        return cls(Mixtures.of(group(arrays, "mixtures")), *own)


class SupervectorExtractor:
    name, augmented = "supervector", True

    def __init__(self, world: World, ubm: World) -> None:
        self._models, self.stamp = world.words, ubm.digest()
        names = world.words.names if world.words else ()
        self._spaces = {name: Supervectors.of(group(world.arrays, f"{index}")) for index, name in enumerate(names)}
        self._spaces[UBM] = Supervectors.of(group(ubm.arrays, "0"))

    def extract(self, utterance: Utterance) -> Embeddings:
        frames, voice, alignment = utterance.frames, voice_frames(utterance), utterance.alignment
        if not (self._models and alignment):
            spoken = ubm_frames(utterance)
            states = np.zeros(np.count_nonzero(spoken), np.intp)
            return Embeddings(unit(self._spaces[UBM].vector(frames[spoken], states, voice[spoken]))[None], (UBM,))
        vectors = []
        for word, (start, end) in zip(utterance.words, alignment.spans.tolist(), strict=True):
            states = alignment.states[start:end] - self._models.states_of(word)[0]
            vectors.append(self._spaces[word].vector(frames[start:end], states, voice[start:end]))
        return Embeddings(unit(np.stack(vectors)), utterance.words)
