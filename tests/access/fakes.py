"""A stand-in for the engine, so that a test of policy says exactly who spoke and what they said. The decision is real.

A fake recording is noise with a few facts in its first samples. They survive storage, as the audio does.
"""

import functools
import itertools
import os
import zlib
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from ivr.scoring.checks.answers import replayed, unintelligible, wrong_words
from ivr.scoring.engine import Claimant, Site
from ivr.scoring.fingerprint import fingerprint
from ivr.scoring.idword import IdWord
from ivr.scoring.verdicts import Flaw
from ivr.scoring.voiceprint import Reference, Voiceprint

FLAWS = [None, *Flaw]
CONFIDENT, BARE = 12.0, 6.3
GARBLED = "garbled"
"""A speaker whose references make the right word sound wrong."""
_STRANGER = -4.0
_OUTLINE, _CONTOUR = np.zeros(84, np.float32), np.zeros((1, 28), np.int8)
_seeds = itertools.count()


def _own_seeds():
    """Or what a forked process has stored would be said again by its parent, and be a replay."""
    global _seeds
    _seeds = itertools.count(next(_seeds) << 32)


os.register_at_fork(before=lambda: next(_seeds), after_in_child=_own_seeds)


def _code(text):
    return zlib.crc32(text.encode()) % 30_000


def say(speaker, words=(), flaw=None, score=CONFIDENT):
    """`score` is what the answer is worth for its own speaker."""
    samples = np.random.default_rng(next(_seeds)).integers(-9000, 9000, 1600)
    samples[:4] = _code(speaker), _code(" ".join(words)), FLAWS.index(flaw), round(score * 10)
    return (samples / 32768).astype(np.float32)


@functools.cache
def _vector(speaker):
    vector = np.random.default_rng(speaker).standard_normal(512, np.float32)
    return vector / np.linalg.norm(vector)


def references(speaker, vocabulary):
    return [Reference(say(speaker, phrase.words), phrase.words) for phrase in vocabulary.script()]


def facts(samples):
    speaker, text, flaw, score = np.rint(samples[:4] * 32768).astype(int).tolist() if len(samples) else (0, 0, 1, 0)
    return SimpleNamespace(speaker=speaker, text=text, flaw=FLAWS[flaw], score=score / 10)


class Answer(SimpleNamespace):
    __hash__, __eq__ = object.__hash__, object.__eq__


class Model:
    """Serves as a claimant's speaker model and pronunciation. It holds who said each word."""

    def __init__(self, voiceprint):
        self._speakers = voiceprint.voice

    def compare(self, features):
        """A row for each word: its score."""
        said, words = features
        return np.array([[said.score if said.speaker in self._speakers.get(word, ()) else _STRANGER] for word in words])

    def llr(self, evidence):
        """A poor match counts for more as the call goes on, up to twice."""
        return float(evidence.mean() * (min(len(evidence) / 3, 2) if len(evidence) > 3 else 1))

    def missed(self, answer):
        return np.array(
            [not answer.right_words or {*self._speakers[word]} == {_code(GARBLED)} for word in answer.words]
        )


class Engine:
    checks = (replayed, unintelligible, wrong_words)

    def __init__(self, stamp):
        self.stamp, self.voice_stamp = stamp, "network"

    @classmethod
    def load(cls, world, system=None):
        stamp = world / "stamp"
        return cls(stamp.read_text() if stamp.exists() else world.name)

    def warm_up(self):
        pass

    def hear(self, samples, words):
        said = facts(samples)
        flaw = None if said.flaw is Flaw.DISAGREES else said.flaw
        answer = Answer(
            samples=samples,
            words=tuple(words),
            said=said,
            voice=_vector(said.speaker),
            word_fits=None,
            features=(said, words),
            right_words=not words or said.text == _code(" ".join(words)),
            flaw=flaw,
            too_poor_for_words=flaw is not None,
            fingerprint=fingerprint(samples),
            quality=SimpleNamespace(has_speech=said.flaw is not Flaw.NO_SPEECH),
        )
        answer.utterance = answer
        return answer

    def hear_if_whole(self, samples, words, claimant):
        return answer if (answer := self.hear(samples, words)).right_words else None

    def enrol(self, references, known=None):
        speakers = {}
        for reference in references:
            for word in reference.words:
                speakers.setdefault(word, []).append(facts(reference.samples).speaker)
        return Voiceprint(self.stamp, frozenset(speakers), {word: np.array(who) for word, who in speakers.items()}, {})

    def voice_of(self, voiceprint):
        return _vector(int(np.bincount(np.concatenate(list(voiceprint.voice.values()))).argmax()))

    def site(self, voiceprints):
        return Site(self.stamp, len(voiceprints), None)

    def claimant(self, voiceprint, site):
        assert voiceprint.stamp == site.stamp == self.stamp
        return Claimant(Model(voiceprint), Model(voiceprint), site.speakers)

    def review_takes(self, answers):
        """A take that disagrees is found out only once another follows it."""
        return [
            Flaw.WRONG_WORDS if not answer.right_words else answer.said.flaw if answer is not answers[-1] else None
            for answer in answers
        ]

    def is_goat(self, answers):
        return answers[0].said.score < 1

    def id_word(self, takes):
        return IdWord(self.stamp, np.array(_whose_and_which(takes[0]), np.float32), _OUTLINE, [_CONTOUR])

    def id_word_index(self, words):
        assert all(word.stamp == self.stamp for word in words.values())
        return IdWordIndex({tuple(word.voice): owner for owner, word in words.items()})


def _whose_and_which(samples):
    return facts(samples).speaker, facts(samples).text


@dataclass
class IdWordIndex:
    owners: dict

    def identify(self, samples, clearly=False):
        return self.owners.get(_whose_and_which(samples))

    def confusable(self, takes, owner):
        return self.identify(takes[0].samples) not in (None, owner)
