"""Any of the published methods, behind the interface that calls use."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ivr.audio import Floats
from ivr.scoring.arrays import Arrays, group, nested
from ivr.scoring.hmm.world import World
from ivr.scoring.papers.calibration import GaussianCalibration
from ivr.scoring.papers.hmm import Hmm
from ivr.scoring.papers.method import ClientModel, Method, Segment, found
from ivr.scoring.papers.nodes import Nodes
from ivr.scoring.papers.warping import Warping
from ivr.scoring.system import ReferenceAudio
from ivr.scoring.utterance import Utterance

METHODS: dict[str, Callable[[Arrays], Method]] = {"dtw": Warping, "hmm": Hmm, "nodes": Nodes}

_FOLDS = 3


def own_level(method: Method, takes: Sequence[Sequence[Segment]]) -> float | None:
    """How a speaker's takes score against models of their other takes. None if no word was said twice."""
    said: Counter[str] = Counter()
    folds: list[list[Sequence[Segment]]] = [[] for _ in range(_FOLDS)]
    for take in filter(None, takes):
        # A word's first, second and third take go to different folds, as far as the other words in them allow.
        folds[round(sum(said[segment.word] for segment in take) / len(take)) % _FOLDS].append(take)
        said.update(segment.word for segment in take)
    scores = [np.empty(0, np.float32)]
    for fold in folds:
        if rest := found(take for other in folds if other is not fold for take in other):
            scores.append(ClientModel.enrolled(method, rest).scores(found(fold)))
    measured = np.concatenate(scores)
    return float(np.nanmedian(measured)) if np.isfinite(measured).any() else None


@dataclass(frozen=True, eq=False)
class SegmentedAnswer:
    """An answer, as these systems see it."""

    segments: Sequence[Segment]
    describe_voice: Callable[[], Floats]

    @cached_property
    def voice(self) -> Floats:
        """Only the checks of an enrolment ask for it, and it has no part in a score."""
        return self.describe_voice()


@dataclass(frozen=True, eq=False)
class PaperModel:
    voice: ClientModel
    own: float | None
    calibration: GaussianCalibration

    def compare(self, features: SegmentedAnswer) -> Floats:
        """Free speech is one word that cannot be judged."""
        return self.calibration.scaled(self.voice.scores(features.segments or [Segment.missing("")]), self.own)[:, None]

    def llr(self, evidence: Floats) -> float:
        return self.calibration.llr(evidence[:, 0])


class PaperSystem:
    stamp = ""
    """Their voiceprints depend on the world alone."""

    def __init__(self, world: World, describe_voice: Callable[[Utterance], Floats]) -> None:
        self.method, self.calibration = METHODS[world.system](world.arrays), GaussianCalibration.of(world.arrays)
        self._describe_voice = describe_voice

    def features(self, utterance: Utterance) -> SegmentedAnswer:
        return SegmentedAnswer(self.method.segments(utterance), partial(self._describe_voice, utterance))

    def enrol(self, takes: Sequence[ReferenceAudio], known: Arrays | None) -> Arrays:
        return self.voiceprint([self.method.segments(take.utterance()) for take in takes])

    def voiceprint(self, takes: Sequence[Sequence[Segment]]) -> Arrays:
        segments, own = found(takes), own_level(self.method, takes)
        return {
            "words": np.array(sorted({segment.word for segment in segments}), str),
            "own": np.array([] if own is None else [own]),
            **nested(model=self.method.enrol(segments) if segments else {}),
        }

    def site(self, voiceprints: Sequence[Arrays]) -> None:
        """As published, a score does not depend on who else is enrolled."""

    def model(self, voiceprint: Arrays, site: None) -> PaperModel:
        voice = ClientModel(self.method, group(voiceprint, "model"), voiceprint["words"].tolist())
        return PaperModel(voice, next(iter(voiceprint["own"].tolist()), None), self.calibration)
