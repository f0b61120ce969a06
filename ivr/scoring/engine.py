"""A world and a scoring system, ready to hear answers and make voiceprints. Safe to share between threads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ivr.audio import RATE, Floats, Samples
from ivr.audio.conditioning import conditioned
from ivr.audio.files import to_pcm
from ivr.errors import InputError
from ivr.scoring.answer import Answer
from ivr.scoring.arrays import digest
from ivr.scoring.bundle import bundle
from ivr.scoring.checks.answers import altered, distorted, replayed, unintelligible, wrong_words
from ivr.scoring.checks.check import Check
from ivr.scoring.checks.goats import goat_risk
from ivr.scoring.checks.pronunciation import Pronunciation, learn_pronunciation
from ivr.scoring.checks.takes import review_takes
from ivr.scoring.fingerprint import History, is_altered_replay, is_replay
from ivr.scoring.hmm.words import PAUSE
from ivr.scoring.hmm.world import WORLDS, World
from ivr.scoring.idword import IdWord, IdWordIndex, id_word
from ivr.scoring.speaker.fusion import Fused
from ivr.scoring.speaker.gallery import Gallery
from ivr.scoring.speaker.network import NetworkExtractor
from ivr.scoring.speaker.second_opinion import SecondOpinion
from ivr.scoring.system import ReferenceAudio, SpeakerModel, System
from ivr.scoring.systems import DEFAULT, SYSTEMS
from ivr.scoring.utterance import Utterance
from ivr.scoring.verdicts import Flaw
from ivr.scoring.voiceprint import Reference, Voiceprint

CHECKS: list[Check] = [replayed, altered, unintelligible, wrong_words, distorted]
"""The first to object gives the verdict."""
SITE_SAMPLE = 48
"""The most voiceprints that a site is estimated from."""
_COPIES = 5
"""Simulated channels that each reference is also heard over."""
_LAST_WORD_SPEECH = 10
_PHRASE_WORDS, _LAST_WORD_GAIN = (3, 6), (30.0, 120.0)
"""More in a longer phrase, where one word is more easily read as two: "twenty" as "twenty three"."""


@dataclass(frozen=True, eq=False)
class Site:
    """What the scoring system learnt from a site's speakers together."""

    stamp: str
    speakers: int
    knowledge: Any


@dataclass(frozen=True, eq=False)
class Claimant:
    """A voiceprint made ready to judge answers on one site."""

    model: SpeakerModel[Any]
    pronunciation: Pronunciation
    site_speakers: int
    second_opinion: SecondOpinion | None = None


@cache
def _code_digest() -> str:
    """Of the code that makes voiceprints, so that a release which changes it rebuilds them."""
    package = Path(__file__).parents[1]
    sources = sorted(path for name in ("audio", "scoring") for path in (package / name).rglob("*.py"))
    return digest(*(path.read_bytes() for path in sources))


class Engine:
    def __init__(self, world: World, system: System[Any, Any] | None = None, checks: Sequence[Check] = CHECKS) -> None:
        bundle()  # Models that do not match their calibration must stop the start, and not a call.
        if system is None and world.system not in SYSTEMS:
            raise InputError(f"the world is for the system {world.system!r}, which this release does not have")
        self.world, self.system = world, system or SYSTEMS[world.system](world)
        self.checks, self.stamp = checks, digest(world.digest(), self.system.stamp, _code_digest())

    @classmethod
    def load(cls, world: Path | None = None, system: str | None = None) -> Engine:
        """The shipped English world unless another is named, with the system that it was trained for."""
        if system is not None and system not in SYSTEMS:
            raise InputError(f"there is no scoring system {system!r}: choose from {', '.join(SYSTEMS)}")
        folder = world or WORLDS / "english"
        if system not in (None, DEFAULT) and (folder / str(system)).is_dir():
            folder /= str(system)
        loaded = World.load(folder)
        if system not in (None, loaded.system):
            raise InputError(
                f"the world in {folder} is for the system {loaded.system!r}: "
                f"make one with `voicelatch world train --system {system}`"
            )
        return cls(loaded)

    def covers(self, words: Sequence[str]) -> bool:
        models = self.world.words
        return models is not None and len(words) > 0 and all(word in models for word in words)

    def _utterance(self, samples: Samples, words: Sequence[str]) -> Utterance:
        utterance = Utterance.of(conditioned(samples), tuple(words))
        return utterance.aligned(self.world.words) if self.world.words and self.covers(words) else utterance

    def hear(self, samples: Samples, words: Sequence[str]) -> Answer:
        """All the work on an answer that does not depend on who is claimed."""
        return self._answer(self._utterance(samples, words))

    def hear_if_whole(self, samples: Samples, words: Sequence[str], claimant: Claimant | None = None) -> Answer | None:
        """None unless the last prompted word has been said, so that a pause now is the end of the answer."""
        answer = self._whole_answer(samples, words, claimant)
        if answer and claimant:
            _ = answer.fingerprint  # The replay check needs it. Made during the pause, it does not delay the reply.
        return answer

    def _whole_answer(self, samples: Samples, words: Sequence[str], claimant: Claimant | None) -> Answer | None:
        """Of words that the world lacks, only the claimed speaker's references can tell."""
        models, utterance = self.world.words, Utterance.of(conditioned(samples), tuple(words))
        if not utterance.quality.has_speech:
            return None
        if models is None or not self.covers(words):
            return self._answer(utterance) if claimant and claimant.pronunciation.heard_all(utterance) else None
        speech = utterance.quality.speech
        scores = models.scores(utterance.frames, speech, words)
        whole = models.align(scores, words)
        if whole is None or min(np.count_nonzero(speech[start:end]) for start, end in whole.spans) < _LAST_WORD_SPEECH:
            return None
        partial = [models.align(scores, words[:said]) for said in range(1, len(words))]
        rival = max((each.log_likelihood for each in partial if each), default=float(scores[:, PAUSE].sum()))
        enough = whole.log_likelihood - rival > np.interp(len(words), _PHRASE_WORDS, _LAST_WORD_GAIN)
        return self._answer(replace(utterance, alignment=whole)) if enough else None

    def _answer(self, utterance: Utterance) -> Answer:
        models = self.world.words if self.covers(utterance.words) else None
        return Answer(utterance, models, self.system.features(utterance))

    def _take(self, reference: Reference) -> ReferenceAudio:
        name = digest(to_pcm(reference.samples), *reference.words)

        @cache
        def utterance() -> Utterance:
            return self._utterance(reference.samples, reference.words)

        @cache
        def copies() -> list[Utterance]:
            rng = np.random.default_rng(int(name, 16))
            return [utterance().over_random_channel(rng) for _ in range(_COPIES)]

        return ReferenceAudio(name, reference.learnt, utterance, copies)

    def enrol(self, references: Sequence[Reference], known: Voiceprint | None = None) -> Voiceprint:
        """`known`, the speaker's previous voiceprint, saves the work on references that it already has."""
        if not references:
            raise InputError("a voiceprint needs at least one reference")
        distinct: dict[str, ReferenceAudio] = {}
        for take in map(self._take, references):
            distinct.setdefault(take.digest, take)  # The same recording twice is one take.
        takes = list(distinct.values())
        known = known if known and known.stamp == self.stamp else None
        return Voiceprint(
            self.stamp,
            frozenset(word for reference in references for word in reference.words),
            self.system.enrol(takes, known.voice if known else None),
            learn_pronunciation(self.world.words, takes, known.pronunciation if known else None),
        )

    def site(self, voiceprints: Sequence[Voiceprint]) -> Site:
        sample = voiceprints[:SITE_SAMPLE]
        self._require_own(*(voiceprint.stamp for voiceprint in sample))
        return Site(self.stamp, len(sample), self.system.site([voiceprint.voice for voiceprint in sample]))

    def claimant(self, voiceprint: Voiceprint, site: Site) -> Claimant:
        self._require_own(voiceprint.stamp, site.stamp)
        pronunciation = Pronunciation(self.world.words, voiceprint.pronunciation, voiceprint.words)
        return Claimant(self.system.model(voiceprint.voice, site.knowledge), pronunciation, site.speakers)

    @property
    def voice_stamp(self) -> str | None:
        """Of the network behind `Answer.voice`. None if that is not the one whose likeness has been calibrated."""
        first = self.system.extractors[0] if isinstance(self.system, Fused) else None
        return first.stamp if isinstance(first, NetworkExtractor) else None

    def voice_of(self, voiceprint: Voiceprint) -> Floats | None:
        """To compare with `Answer.voice`."""
        return Gallery(voiceprint.voice).mean(NetworkExtractor.name) if self.voice_stamp else None

    def review_takes(self, answers: Sequence[Answer]) -> list[Flaw | None]:
        return review_takes(answers)

    def is_goat(self, answers: Sequence[Answer]) -> bool:
        return goat_risk(answers) >= bundle().goats.likely_above

    def id_word(self, takes: Sequence[Samples]) -> IdWord:
        return id_word(self.hear, self.stamp, takes)

    def id_word_index(self, words: Mapping[int, IdWord]) -> IdWordIndex:
        return IdWordIndex(self.hear, self.stamp, words)

    def _require_own(self, *stamps: str) -> None:
        if any(stamp != self.stamp for stamp in stamps):
            raise ValueError("a voiceprint or site from another world must be rebuilt before it is used")

    def warm_up(self) -> None:
        """Loads the compiled loops, so that the first call is as quick as the rest."""
        seconds = np.arange(RATE, dtype=np.float32) / RATE
        sound: Floats = np.sin(4000 * seconds**2) * np.sin(np.pi * seconds) ** 4 / 2
        for words in {self.world.words.names[:1] if self.world.words else ("",), ("",)}:
            answer, voiceprint = self.hear(sound, words), self.enrol([Reference(sound, words)])
            claimant = self.claimant(voiceprint, self.site([voiceprint]))
            claimant.model.llr(claimant.model.compare(answer.features))
            claimant.pronunciation.missed(answer.utterance)
            is_replay(answer.fingerprint, history := History([answer.fingerprint]))
            is_altered_replay(answer.fingerprint, history)
