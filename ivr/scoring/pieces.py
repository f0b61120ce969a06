"""An answer as the fused system sees it: a piece for each word that the world knows, or one for the whole answer."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ivr.audio import Floats
from ivr.audio.quality import widened
from ivr.scoring.arrays import digest, group, unit
from ivr.scoring.embedding import Network
from ivr.scoring.hearing import Hearing
from ivr.scoring.published import PublishedModel
from ivr.scoring.supervectors import Supervectors, voice_frames
from ivr.scoring.world import World

# Each vector lies in a space: its word's own, named after the word, or one of these. No word has a space in it.
UNIVERSAL, NETWORK, PUBLISHED = "any speech", "built-in network", "published model"

_FRAMES_A_WORD = 45
_LEAD, _TAIL = 2, 3
"""Frames around a word that the network hears too."""


@dataclass(frozen=True, eq=False)
class Pieces:
    labels: tuple[str, ...]
    """What each says. Empty for free speech."""
    spaces: tuple[str, ...]
    """Of each one's adapted vector."""
    adapted: Floats
    """(pieces, width) unit supervectors."""
    embeddings: Floats
    """(pieces, width) unit vectors, around the world's centre for their word."""
    published: Floats | None
    """For the whole answer."""
    words_each: float
    snr: float

    @property
    def voice(self) -> Floats:
        return unit(self.embeddings.sum(axis=0))


def piece_masks(hearing: Hearing) -> NDArray[np.bool_]:
    """(pieces, frames)."""
    if not hearing.alignment:
        return widened(hearing.quality.speech, 4)[None]
    frames, spans = np.arange(len(hearing.frames)), hearing.alignment.spans
    return (frames >= spans[:, :1] - _LEAD) & (frames < spans[:, 1:] + _TAIL)


def spoken_frames(hearing: Hearing) -> NDArray[np.bool_]:
    """Those that the universal world describes."""
    return widened(hearing.quality.speech, 1)


class Describer:
    def __init__(self, world: World, universal: World, network: Network, published: PublishedModel | None) -> None:
        self._models, self._network, self._published = world.words, network, published
        names = world.words.names if world.words else ()
        self._supervectors = {
            name: Supervectors.of(group(world.arrays, f"{index}")) for index, name in enumerate(names)
        }
        self._supervectors[UNIVERSAL] = Supervectors.of(group(universal.arrays, "0"))
        self._centres = {**_centres(universal, (UNIVERSAL,), network), **_centres(world, names, network)}
        self.stamp = digest(universal.digest(), network.digest, published.digest if published else "")

    def describe(self, hearing: Hearing, built_in_only: bool = False) -> Pieces:
        voice = voice_frames(hearing)
        labels: tuple[str, ...]
        if self._models and hearing.alignment:
            labels = spaces = hearing.words
            words_each, adapted = 1.0, []
            for word, (start, end) in zip(labels, hearing.alignment.spans.tolist(), strict=True):
                states = hearing.alignment.states[start:end] - self._models.states_of(word)[0]
                adapted.append(self._supervectors[word].vector(hearing.frames[start:end], states, voice[start:end]))
        else:
            labels, spaces, spoken = (" ".join(hearing.words),), (UNIVERSAL,), spoken_frames(hearing)
            count = np.count_nonzero(spoken)
            words_each = float(len(hearing.words) or max(count / _FRAMES_A_WORD, 0.5))
            states = np.zeros(count, np.intp)
            adapted = [self._supervectors[UNIVERSAL].vector(hearing.frames[spoken], states, voice[spoken])]
        embeddings = self._network.voices(hearing.spectra, piece_masks(hearing))
        for embedding, space in zip(embeddings, spaces, strict=True):
            embedding -= self._centres.get(space, 0)
        published = self._published.voice(hearing.samples) if self._published and not built_in_only else None
        return Pieces(
            labels, spaces, unit(np.stack(adapted)), unit(embeddings), published, words_each, hearing.quality.snr
        )


def _centres(world: World, spaces: tuple[str, ...], network: Network) -> Mapping[str, Floats]:
    """A world outlives the network that it was trained beside; its centres then no longer apply."""
    if not spaces or str(world.arrays["network"]) != network.digest:
        return {}
    return dict(zip(spaces, world.arrays["centres"], strict=True))
