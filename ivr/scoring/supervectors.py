"""A word, or any speech, as one vector: the world's means adapted to it, less the world's, with the line taken out."""

from dataclasses import dataclass

import numpy as np

from ivr.audio import Floats, Indices
from ivr.audio.features import cepstra, with_deltas
from ivr.scoring.arrays import Arrays, group, nested
from ivr.scoring.crowd import damped
from ivr.scoring.hearing import Hearing
from ivr.scoring.mixtures import Mixtures
from ivr.scoring.words import half_centred

CEPSTRA = 18
RELEVANCE = 2.0


def voice_frames(hearing: Hearing) -> Floats:
    """More cepstra than alignment needs: the higher ones are the speaker's."""
    return with_deltas(half_centred(cepstra(hearing.bands, CEPSTRA), hearing.quality.speech), orders=1)


@dataclass(frozen=True)
class Supervectors:
    mixtures: Mixtures
    """Over the alignment frames: they only share each frame out among the components of its state."""
    means: Floats
    """(states, components, width) of the voice frames."""
    deviations: Floats
    """(states, components, width)"""
    line_directions: Floats
    """(directions, states * components * width): where one speaker's vectors vary most from take to take."""
    line_shares: Floats
    """(directions,): how much of each is removed."""

    def vector(self, frames: Floats, states: Indices, voice: Floats) -> Floats:
        return self.from_statistics(*self.mixtures.statistics(frames, states, voice))

    def from_statistics(self, counts: Floats, sums: Floats) -> Floats:
        """For one recording's statistics, or for a stack of them."""
        offsets = (sums - counts[..., None] * self.means) / ((counts[..., None] + RELEVANCE) * self.deviations)
        flat = np.asarray(offsets, np.float32).reshape(*counts.shape[:-2], -1)
        return damped(flat, self.line_directions, self.line_shares)

    def arrays(self) -> Arrays:
        return nested(mixtures=self.mixtures.arrays()) | {
            "means": self.means,
            "deviations": self.deviations,
            "line_directions": self.line_directions.astype(np.float16),
            "line_shares": self.line_shares,
        }

    @classmethod
    def of(cls, arrays: Arrays) -> "Supervectors":
        own = (arrays[name].astype(np.float32) for name in ("means", "deviations", "line_directions", "line_shares"))
        return cls(Mixtures.of(group(arrays, "mixtures")), *own)
