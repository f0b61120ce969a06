"""`dtw` (the Frankfurt field trial): each word is warped onto its references, and held against a threshold."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ivr.audio import Floats, Indices
from ivr.audio.quality import widened
from ivr.scoring.arrays import Arrays, group, nested
from ivr.scoring.dtw import frame_distances, warped_distance, warping_path
from ivr.scoring.papers.features import FeatureType
from ivr.scoring.papers.method import Scorer, Segment, by_word, stacked, unstacked
from ivr.scoring.papers.options import DtwOptions
from ivr.scoring.utterance import Utterance

_TOWARDS_OTHERS = 0.6
"""Where the threshold lies, from the distances within the references to those of the other speakers."""
_USUAL_WITHIN = 0.7
"""Of the distance to other speakers: stands in for the distance within the references where there is only one."""
_GUIDES = 5
"""Other speakers whose words vote on where an answer's words end."""
_STRETCH = 1.0
_FEWEST_FRAMES = 5


def distance(take: Floats, references: Sequence[Floats]) -> float:
    """Halfway between the nearest reference's and the mean: one odd reference neither spoils nor opens a word."""
    distances = [warped_distance(frame_distances(take, reference)) for reference in references]
    return (min(distances) + sum(distances) / len(distances)) / 2


def threshold(references: Sequence[Floats], others: Sequence[Floats]) -> float:
    between = np.mean([distance(other, references) for other in others])
    within = [distance(first, [second]) for first, second in combinations(references, 2)] or [_USUAL_WITHIN * between]
    # References that disagree must not make a word easy to pass.
    own = min(np.mean(within), between)
    return float(own + _TOWARDS_OTHERS * (between - own))


def spoken_frames(utterance: Utterance) -> Indices:
    return np.flatnonzero(widened(utterance.quality.speech, 1))


def cut_frames(utterance: Utterance, frames: Floats) -> list[Floats] | None:
    """Each word's, where that needs no templates: a single word, or a training corpus that has been aligned."""
    if len(utterance.words) == 1:
        return [frames[spoken_frames(utterance)]]
    return [frames[start:end] for start, end in utterance.alignment.spans] if utterance.alignment else None


class Warping:
    def __init__(self, arrays: Arrays) -> None:
        self.options = DtwOptions.of(arrays)
        self._features = FeatureType.parse(self.options.features, self.options.coefficients)
        self._scale = arrays["scale"]
        self._names: list[str] = arrays["names"].tolist()
        self._others = {word: unstacked(group(arrays, f"{index}")) for index, word in enumerate(self._names)}

    def segments(self, utterance: Utterance) -> list[Segment]:
        frames = self._features.frames(utterance) * self._scale
        cut = cut_frames(utterance, frames) or self._split(frames[spoken_frames(utterance)], utterance.words)
        return [
            Segment(word, own) if word in self._others and len(own) >= _FEWEST_FRAMES else Segment.missing(word)
            for word, own in zip(utterance.words, cut, strict=True)
        ]

    def _split(self, frames: Floats, words: Sequence[str]) -> list[Floats]:
        """Warps other speakers' words, end to end, onto the speech."""
        if not words or any(word not in self._others for word in words):
            return [frames[:0]] * len(words)
        votes = []
        for guide in range(_GUIDES):
            templates = [self._others[word][guide % len(self._others[word])] for word in words]
            joined = np.concatenate(templates)
            # Without their means, since the line and the voice are not the guide's.
            path = warping_path(frame_distances(joined - joined.mean(axis=0), frames - frames.mean(axis=0)), _STRETCH)
            votes.append(path[np.searchsorted(path[:, 0], np.cumsum([*map(len, templates)])[:-1]), 1])
        return np.split(frames, np.median(votes, axis=0).astype(np.intp))

    def enrol(self, segments: Sequence[Segment]) -> Arrays:
        """The newest takes are the references, so each accepted answer replaces the oldest."""
        words = {}
        for word, takes in by_word(segments).items():
            references = [take.frames for take in takes[-self.options.references :]]
            limit = np.array(threshold(references, self._others[word]))
            words[f"{self._names.index(word)}"] = {**stacked(references), "threshold": limit}
        return nested(**words)

    def scorer(self, model: Arrays) -> Scorer:
        words = {word: group(model, f"{index}") for index, word in enumerate(self._names)}
        references = {word: unstacked(arrays) for word, arrays in words.items() if arrays}

        def scores(word: str, segments: Sequence[Segment]) -> Floats:
            """Above zero where the distance is under the threshold."""
            distances = np.array([distance(segment.frames, references[word]) for segment in segments], np.float32)
            return 1 - distances / np.float32(words[word]["threshold"])

        return scores
