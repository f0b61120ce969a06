"""A stand-in for scoring, so that a test of policy says exactly who spoke and what they said.

A fake recording is noise with a few facts in its first samples. They survive storage, as the audio does.
"""

import itertools
import json
import zlib
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from ivr.scoring.replay import fingerprint
from ivr.scoring.verdicts import Decision, Flaw, Judgement, Verdict
from ivr.scoring.voiceprint import Reference

FLAWS = [None, *Flaw]
CONFIDENT, BARE = 12.0, 7.5
GARBLED = "garbled"
"""A speaker whose references make the right word sound wrong."""
_seeds = itertools.count()


def _code(text):
    return zlib.crc32(text.encode()) % 30_000


def say(speaker, words=(), flaw=None, score=CONFIDENT):
    """`score` is what the answer is worth for its own speaker."""
    samples = np.random.default_rng(next(_seeds)).integers(-9000, 9000, 1600)
    samples[:4] = _code(speaker), _code(" ".join(words)), FLAWS.index(flaw), round(score * 10)
    return (samples / 32768).astype(np.float32)


def references(speaker, vocabulary):
    return [Reference(say(speaker, phrase.words), phrase.words) for phrase in vocabulary.script()]


def facts(samples):
    speaker, text, flaw, score = np.rint(samples[:4] * 32768).astype(int).tolist() if len(samples) else (0, 0, 1, 0)
    return SimpleNamespace(speaker=speaker, text=text, flaw=FLAWS[flaw], score=score / 10)


@dataclass
class Model:
    """Serves as a voiceprint, which holds who said each word, and as an ID word."""

    stamp: str
    speakers: dict

    @property
    def claim(self):
        return SimpleNamespace(compare=lambda features: self.scores(*features), likelihood_ratio=np.mean)

    def scores(self, said, words):
        return [said.score if said.speaker in self.speakers[word] else -8.0 for word in words]

    def to_bytes(self):
        return json.dumps([self.stamp, self.speakers]).encode()

    @classmethod
    def from_bytes(cls, data):
        return cls(*json.loads(data))


class Engine:
    def __init__(self, stamp):
        self.stamp = stamp

    @classmethod
    def load(cls, world, system=None, published=None):
        stamp = world / "stamp"
        return cls(stamp.read_text() if stamp.exists() else world.name)

    def warm_up(self):
        pass

    def hear(self, samples, words):
        said = facts(samples)
        return SimpleNamespace(
            samples=samples,
            words=tuple(words),
            said=said,
            word_fits=None,
            features=(said, words),
            right_words=not words or said.text == _code(" ".join(words)),
            flaw=None if said.flaw is Flaw.DISAGREES else said.flaw,
            fingerprint=fingerprint(samples),
            quality=SimpleNamespace(has_speech=said.flaw is not Flaw.NO_SPEECH),
        )

    def speaker(self, voiceprint, site):
        return voiceprint

    def heard_all(self, samples, words, speaker):
        return self.hear(samples, words).right_words

    def enrol(self, references, known=None):
        speakers = {}
        for reference in references:
            for word in reference.words:
                speakers.setdefault(word, []).append(facts(reference.samples).speaker)
        return Model(self.stamp, speakers)

    def site(self, voiceprints):
        return SimpleNamespace(stamp=self.stamp, size=len(voiceprints))


class Verification:
    def __init__(self, engine, voiceprint, site, rule, heard_before):
        assert voiceprint.stamp == site.stamp == engine.stamp
        self._model, self._heard = voiceprint, {each.to_bytes() for each in heard_before}
        self._good, self._unusable = [], 0
        self.decision, self.score = Decision.UNDECIDED, 0.0

    @property
    def lessons(self):
        return self._good if self.decision is Decision.ACCEPT and self.score >= 8 else []

    def judge(self, answer):
        judgement = self._judge(answer)
        if judgement.verdict.about_voice:
            self.score += judgement.score
            self._good += [answer] * (judgement.score > 0)
        else:
            self._unusable += 1
        if self.score >= 7:
            self.decision = Decision.ACCEPT
        elif self.score <= -15 or self._unusable >= 5:
            self.decision = Decision.REJECT
        return judgement

    def _judge(self, answer):
        if answer.flaw:
            return Judgement(
                Verdict.NO_SPEECH if answer.flaw is Flaw.NO_SPEECH else Verdict.BAD_AUDIO, None, answer.flaw
            )
        if answer.fingerprint.to_bytes() in self._heard:
            return Judgement(Verdict.REPLAY, answer.said.score)
        if not answer.right_words:
            return Judgement(Verdict.WRONG_WORDS, 0.0, Flaw.WRONG_WORDS, (0.0,) * len(answer.words))
        scores = self._model.scores(answer.said, answer.words)
        score = float(np.mean(scores))
        if any(set(self._model.speakers[word]) == {_code(GARBLED)} for word in answer.words):
            return Judgement(Verdict.WRONG_WORDS, score, Flaw.WRONG_WORDS, tuple(scores))
        verdict = Verdict.MATCH if score >= 3 else Verdict.MISMATCH if score <= -3 else Verdict.UNSURE
        return Judgement(verdict, score, None, tuple(scores))


def review_takes(engine, answers):
    """A take that disagrees is found out only once another follows it."""
    return [
        Flaw.WRONG_WORDS if not answer.right_words else answer.said.flaw if answer is not answers[-1] else None
        for answer in answers
    ]


def goat_risk(engine, answers):
    return 100.0 if answers[0].said.score < 1 else -100.0


def id_word(engine, takes):
    said = facts(takes[0])
    return Model(engine.stamp, {"key": [said.speaker, said.text]})


class Directory:
    def __init__(self, engine, words):
        assert all(word.stamp == engine.stamp for word in words.values())
        self._owners = {tuple(word.speakers["key"]): owner for owner, word in words.items()}

    def identify(self, samples):
        return self._owners.get((facts(samples).speaker, facts(samples).text))

    def confusable(self, takes, owner):
        return self.identify(takes[0]) not in (None, owner)


def install(monkeypatch):
    replacements = {
        "engines.Engine": Engine,
        "voices.Voiceprint": Model,
        "proof.Verification": Verification,
        "takes.review_takes": review_takes,
        "enrolment.goat_risk": goat_risk,
        "directory.id_word": id_word,
        "directory.IdWord": Model,
        "directory.Directory": Directory,
    }
    for name, fake in replacements.items():
        monkeypatch.setattr(f"ivr.access.{name}", fake)
