"""`nodes` (SpeakerKey): a word HMM picks one frame for each of its nodes, and frames are compared node by node."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ivr.audio import Floats
from ivr.audio.features import cepstra, filter_bank, log_relative, with_deltas
from ivr.scoring.arrays import Arrays, group, unit
from ivr.scoring.hmm.chains import Chains, Example
from ivr.scoring.hmm.words import half_centred
from ivr.scoring.papers.method import Scorer, Segment, by_word
from ivr.scoring.papers.options import NodesOptions
from ivr.scoring.utterance import Utterance

_BANK = (21, 230, 4000)
"""Mel bands with centres from 300 to 3700 Hz."""
_STRIDE = 2
"""Of the shared spectra's frames: one every 20 ms."""
_CEPSTRA = 11
_MARGIN = 2
"""Frames around a word, for the silence models."""


@dataclass(frozen=True, eq=False)
class CutWord:
    example: Example
    """Cepstra and their deltas, for alignment."""
    bands: Floats
    """(frames, bands) log powers."""


def cut_words(utterance: Utterance) -> list[CutWord]:
    """Empty without an alignment."""
    if not utterance.alignment:
        return []
    bands = log_relative(utterance.spectra[::_STRIDE] @ filter_bank(*_BANK))
    speech = np.logical_or.reduceat(utterance.quality.speech, np.arange(0, len(utterance.spectra), _STRIDE))
    frames = with_deltas(half_centred(cepstra(bands, _CEPSTRA), speech), 1)
    spans = utterance.alignment.spans // _STRIDE
    starts = np.maximum(spans[:, 0] - _MARGIN, [0, *spans[:-1, 1]])
    ends = np.minimum(spans[:, 1] + _MARGIN, [*spans[1:, 0], len(bands)])
    return [
        CutWord(Example((word,), frames[start:end], speech[start:end]), bands[start:end])
        for word, start, end in zip(utterance.words, starts, ends, strict=True)
    ]


def node_bands(chains: Chains, word: CutWord) -> Floats | None:
    """(nodes, bands): for each node, the frame with the highest posterior. None if no path fits."""
    emissions = chains.emissions([word.example])
    expected = emissions.expectations()
    if not np.isfinite(expected.log_likelihoods[0]):
        return None
    occupancy = expected.occupancy[:, slice(*emissions.topology.ranges[0])]
    # A node that every likely path skips takes the frame of the nearest one that is visited.
    visited = np.flatnonzero(occupancy.max(axis=0) > 0)
    frames = np.interp(np.arange(occupancy.shape[1]), visited, occupancy.argmax(axis=0)[visited])
    bands: Floats = word.bands[frames.round().astype(np.intp)]
    return bands


def channel(bands: Floats, means: Floats, variances: Floats) -> Floats:
    """(bands,): the filter, as log power, that makes these nodes' frames likeliest (stochastic matching)."""
    offsets = bands - bands.mean(axis=1, keepdims=True) - means
    response: Floats = np.asarray((offsets / variances).sum(axis=0) / (1 / variances).sum(axis=0))
    return response


def slopes(bands: Floats) -> Floats:
    """The log spectrum differentiated along frequency, at unit length."""
    return unit(np.diff(bands, axis=-1))


def nearest(takes: Floats, references: Floats) -> Floats:
    """(takes,) from (takes, nodes, width) and (references, nodes, width): the mean distance to a node's nearest."""
    squares = takes.transpose(1, 0, 2) @ references.transpose(1, 2, 0) * np.float32(-2)
    squares += np.einsum("rnd,rnd->nr", references, references)[:, None]
    least = squares.min(axis=2) + np.einsum("tnd,tnd->nt", takes, takes)
    distances: Floats = np.sqrt(np.maximum(least, 0)).mean(axis=0)
    return distances


class Nodes:
    def __init__(self, arrays: Arrays) -> None:
        self.options, self._chains = NodesOptions.of(arrays), Chains.of(group(arrays, "chains"))
        self._words = {
            word: {name: array.astype(np.float32) for name, array in group(arrays, f"{index}").items()}
            for index, word in enumerate(self._chains.names)
        }

    def segments(self, utterance: Utterance) -> list[Segment]:
        known = (cut if cut.example.words[0] in self._chains else None for cut in cut_words(utterance))
        return self.from_bands(utterance.words, [node_bands(self._chains, cut) if cut else None for cut in known])

    def from_bands(self, spoken: Sequence[str], mapped: Sequence[Floats | None]) -> list[Segment]:
        """From each word's `node_bands`."""
        segments = [Segment.missing(word) for word in spoken]
        if not (heard := {place: bands for place, bands in enumerate(mapped) if bands is not None}):
            return segments
        words = [self._words[spoken[place]] for place in heard]
        means, variances = (np.concatenate([word[name] for word in words]) for name in ("means", "variances"))
        # One filter for the whole answer: more words tell the line from the voice better.
        line = np.float32(self.options.alpha) * channel(np.concatenate([*heard.values()]), means, variances)
        for (place, bands), word in zip(heard.items(), words, strict=True):
            frames = weighted(slopes(bands - line), word.get("whitening"))
            segments[place] = Segment(spoken[place], frames, float(nearest(frames[None], word["others"])[0]))
        return segments

    def enrol(self, segments: Sequence[Segment]) -> Arrays:
        return {
            f"{self._chains.names.index(word)}": np.array([take.frames for take in takes], np.float16)
            for word, takes in by_word(segments).items()
        }

    def scorer(self, model: Arrays) -> Scorer:
        references = {self._chains.names[int(index)]: takes.astype(np.float32) for index, takes in model.items()}

        def scores(word: str, segments: Sequence[Segment]) -> Floats:
            others = np.array([self.options.beta * segment.baseline for segment in segments], np.float32)
            return others - nearest(np.stack([segment.frames for segment in segments]), references[word])

        return scores


def weighted(frames: Floats, whitening: Floats | None) -> Floats:
    """(..., nodes, width) frames whose Euclidean distances are weighted by each node's inverse covariance."""
    return frames if whitening is None else (frames[..., None, :] @ whitening)[..., 0, :]
