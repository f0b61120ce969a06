"""`hmm`: a speaker's HMMs, re-estimated from the world's, against the world's or a cohort's log-likelihood."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ivr.audio import Floats
from ivr.scoring.arrays import Arrays, group, nested
from ivr.scoring.hmm.baum_welch import expect, maximise
from ivr.scoring.hmm.chains import Chains, Example
from ivr.scoring.papers.features import FeatureType
from ivr.scoring.papers.method import Scorer, Segment
from ivr.scoring.papers.options import HmmOptions
from ivr.scoring.papers.sub_words import parts
from ivr.scoring.utterance import Utterance

CONDITIONS = 2
"""Quiet and noisy, or fixed and GSM."""


def fits(chains: Chains, segments: Sequence[Segment]) -> Floats:
    """The log-likelihood a frame of takes of one word."""
    emissions = chains.emissions([Example((segment.word,), segment.frames) for segment in segments])
    per_frame: Floats = (emissions.totals() / np.diff(emissions.bounds)).astype(np.float32)
    return per_frame


def cohort_level(log_likelihoods: Floats, size: int) -> Floats:
    """The mean of the `size` most competitive speakers, who are along the last axis."""
    level: Floats = np.sort(log_likelihoods)[..., -size:].mean(axis=-1)
    return level


class Hmm:
    def __init__(self, arrays: Arrays) -> None:
        self.options = options = HmmOptions.of(arrays)
        self._features = FeatureType.parse(options.features, options.coefficients)
        self._world = Chains.of(group(arrays, "world"))
        split = options.conditions != "none"
        self._lines = [Chains.of(group(arrays, f"line{line}")) for line in range(CONDITIONS * split)]
        self._worlds = self._lines if split and options.separate != "client" else [self._world] * CONDITIONS
        self._clients_split = split and options.separate != "world"
        self._cohort = [
            self._restored(group(arrays, f"cohort{index}"), 0) for index in range(int(arrays.get("cohort_size", 0)))
        ]

    def segments(self, utterance: Utterance, condition: int | None = None) -> list[Segment]:
        """Unless it is known, the line's condition is the one whose world explains the words best."""
        words, frames, context = utterance.words, self._features.frames(utterance), None
        spans = utterance.alignment.spans if utterance.alignment else None
        if self.options.sub_words and words:
            words = parts(words)
            context = Example(words, frames, utterance.quality.speech)
            spans = self._world.spans(context)
        if spans is None:
            return [Segment.missing(word) for word in words]
        cut = [
            Segment(word, frames[start:end], context=context) for word, (start, end) in zip(words, spans, strict=True)
        ]
        known = [segment for segment in cut if segment.word in self._world]
        if condition is None:
            totals = [sum(fits(line, [each])[0] * len(each.frames) for each in known) for line in self._lines]
            condition = int(np.argmax(totals or [0]))
        return [self._measured(each, condition) if each in known else Segment.missing(each.word) for each in cut]

    def _measured(self, segment: Segment, condition: int) -> Segment:
        if self._cohort:
            baseline = cohort_level(
                np.concatenate([fits(each, [segment]) for each in self._cohort]), self.options.cohort
            )
        else:
            baseline = fits(self._worlds[condition], [segment])[0]
        if not np.isfinite(baseline):
            return Segment.missing(segment.word)
        return replace(segment, baseline=float(baseline), condition=condition)

    def enrol(self, segments: Sequence[Segment]) -> Arrays:
        if not self._clients_split:
            return self._adapted(self._world, segments)
        models = {}
        for line, world in enumerate(self._worlds):
            # A word that was never said on this kind of line is learnt from the other.
            heard = {segment.word for segment in segments if segment.condition == line}
            own = [segment for segment in segments if segment.condition == line or segment.word not in heard]
            models[f"line{line}"] = self._adapted(world, own)
        return nested(**models)

    def _adapted(self, world: Chains, segments: Sequence[Segment]) -> Arrays:
        examples = dict.fromkeys(each.context or Example((each.word,), each.frames) for each in segments)
        trained = self.options.variances == "trained"
        floor = np.float32(self.options.floor) * world.mixtures.variances if trained else None
        client = world
        for _ in range(self.options.rounds):
            client = maximise(world, expect(client, examples), floor, self.options.relevance)
        own = {"moves": client.moves, "weights": client.mixtures.weights, "means": client.mixtures.means}
        return own | {"variances": client.mixtures.variances} if trained else own

    def _restored(self, model: Arrays, line: int) -> Chains:
        if self._clients_split:
            return Chains.of({**self._worlds[line].arrays(), **group(model, f"line{line}")})
        return Chains.of({**self._world.arrays(), **model})

    def scorer(self, model: Arrays) -> Scorer:
        clients = [self._restored(model, line) for line in range(CONDITIONS if self._clients_split else 1)]

        def scores(word: str, segments: Sequence[Segment]) -> Floats:
            lines = [segment.condition * self._clients_split for segment in segments]
            own: Floats = np.choose(lines, [fits(client, segments) for client in clients])
            return own - np.array([segment.baseline for segment in segments], np.float32)

        return scores
