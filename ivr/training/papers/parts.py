"""Each published system's own part of a world."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ivr.audio import Floats
from ivr.audio.noises import from_decibels, random_noise
from ivr.audio.simulation import through_codec
from ivr.errors import InputError
from ivr.scoring.arrays import Arrays, digest, nested
from ivr.scoring.hmm.chains import Chains, Example
from ivr.scoring.papers.features import FeatureType
from ivr.scoring.papers.hmm import Hmm
from ivr.scoring.papers.method import Segment, found, stacked
from ivr.scoring.papers.nodes import channel, cut_words, node_bands, slopes, weighted
from ivr.scoring.papers.options import DtwOptions, HmmOptions, NodesOptions
from ivr.scoring.papers.sub_words import phonemes
from ivr.scoring.papers.warping import cut_frames
from ivr.scoring.utterance import Utterance
from ivr.training.hmm.chains import reestimated, train_chains
from ivr.training.hmm.worlds import AugmentedUtterance

_COHORT_SPEAKERS, _COHORT_TAKES = 50, 3
_NODES_A_FRAME, _FEWEST_NODES = 1.8, 20
_NODE_ROUNDS = 10
_COVARIANCE_PRIOR = 40
"""Takes' worth of the whole word's covariance in each node's."""


def _of_each_word[T](takes: Sequence[tuple[str, T]], names: Sequence[str]) -> dict[str, list[T]]:
    words: dict[str, list[T]] = {name: [] for name in names}
    for word, take in takes:
        words.get(word, []).append(take)
    if lacking := [name for name in names if not words[name]]:
        raise InputError(f"too few speakers have a usable recording of {lacking[0]!r}")
    return words


def _spread_over_speakers(speakers: Sequence[str], count: int) -> list[int]:
    """So many indices, with nobody's second take before everybody's first."""
    turns: dict[str, int] = defaultdict(int)
    order = []
    for index, speaker in enumerate(speakers):
        turns[speaker] += 1
        order.append((turns[speaker], digest(speaker), index))
    return [index for *_, index in sorted(order)[:count]]


def dtw_part(heard: Sequence[AugmentedUtterance], names: Sequence[str], options: DtwOptions) -> Arrays:
    """The fixed set of other speakers, and a scale that lifts the weak dimensions halfway to the strong."""
    features = FeatureType.parse(options.features, options.coefficients)
    takes = [
        (word, (each.speaker, frames))
        for each in heard
        for utterance in each.versions[:1]
        for word, frames in zip(utterance.words, cut_frames(utterance, features.frames(utterance)) or [], strict=False)
    ]
    others = []
    for own in _of_each_word(takes, names).values():
        # A take of unusual length was probably cut wrongly.
        shortest, longest = np.percentile([len(frames) for _, frames in own], [10, 90], method="nearest")
        usual = [take for take in own if shortest <= len(take[1]) <= longest]
        others.append([usual[index][1] for index in _spread_over_speakers([take[0] for take in usual], options.others)])
    scale = (np.concatenate([frames for word in others for frames in word]).std(axis=0) + np.float32(1e-6)) ** -0.5
    words = {f"{index}": stacked([frames * scale for frames in word]) for index, word in enumerate(others)}
    return {**options.arrays(), "names": np.array(names), "scale": scale} | nested(**words)


def hmm_examples(utterances: Sequence[Utterance], names: Sequence[str], options: HmmOptions) -> list[Example]:
    features, examples = FeatureType.parse(options.features, options.coefficients), []
    for utterance in utterances:
        frames = features.frames(utterance)
        if options.sub_words:
            examples.append(Example(utterance.words, frames, utterance.quality.speech))
        elif utterance.alignment:
            spans = zip(utterance.words, utterance.alignment.spans, strict=True)
            examples += [Example((word,), frames[start:end]) for word, (start, end) in spans if word in names]
    return examples


def hmm_worlds(lines: Sequence[Sequence[Utterance]], names: Sequence[str], options: HmmOptions) -> Arrays:
    """One world for all `lines`, from an equal share of each; and one for each, if there are several."""
    examples = [hmm_examples(line, names, options) for line in lines]
    pooled = [example for index, line in enumerate(examples) for example in line[index :: len(lines)]]
    lengths = {
        name: options.states if isinstance(options.states, int) else options.phonemes.get(name) or phonemes(name)
        for name in names
    }
    world = train_chains(pooled, lengths, options.mixtures, rounds=6 if options.sub_words else 4)
    apart = {f"line{index}": reestimated(world, line, 2).arrays() for index, line in enumerate(examples) if lines[1:]}
    return {**options.arrays()} | nested(world=world.arrays(), **apart)


def hmm_cohort(heard: Sequence[AugmentedUtterance], arrays: Arrays) -> Arrays:
    """Models of the world's most talkative speakers, made as a client's are."""
    method = Hmm(arrays)
    speakers: dict[str, list[Segment]] = defaultdict(list)
    for each in heard:
        speakers[each.speaker] += found([method.segments(each.versions[0])])
    models: dict[str, Arrays] = {}
    for segments in sorted(filter(None, speakers.values()), key=len, reverse=True)[:_COHORT_SPEAKERS]:
        words = [segment.word for segment in segments]
        first = [each for index, each in enumerate(segments) if words[:index].count(each.word) < _COHORT_TAKES]
        models[f"cohort{len(models)}"] = method.enrol(first)
    return {"cohort_size": np.array(len(models))} | nested(**models)


def _noisy(samples: Floats, rng: np.random.Generator) -> Floats:
    level = np.float32(samples.std() * from_decibels(-rng.uniform(5, 18)))
    return samples + level * random_noise(rng, len(samples))


def _mobile(samples: Floats, rng: np.random.Generator) -> Floats:
    return through_codec(samples / np.abs(samples).max() * np.float32(rng.uniform(0.2, 0.9)), "GSM610")


SECOND_CONDITION: dict[str, Callable[[Floats, np.random.Generator], Floats]] = {"noise": _noisy, "network": _mobile}
"""What turns a recording as it is, which counts as quiet and fixed, into a noisy or a GSM one."""


def hmm_part(heard: Sequence[AugmentedUtterance], names: Sequence[str], options: HmmOptions) -> Arrays:
    if options.conditions == "none":
        lines = [[version for each in heard for version in each.versions]]
    else:
        rng, change = np.random.default_rng(0), SECOND_CONDITION[options.conditions]
        plain = [each.versions[0] for each in heard]
        lines = [
            plain,
            [replace(Utterance.of(change(one.samples, rng), one.words), alignment=one.alignment) for one in plain],
        ]
    arrays = hmm_worlds(lines, names, options)
    return {**arrays, **hmm_cohort(heard, arrays)} if options.cohort else arrays


def node_chains(heard: Sequence[AugmentedUtterance], names: Sequence[str], skip: int) -> Chains:
    """A word's nodes are in proportion to its length: with no self-loops, no take can have more frames."""
    cut = [word.example for each in heard for word in cut_words(each.versions[0])]
    words = _of_each_word([(example.words[0], example) for example in cut], names)
    lengths = {
        name: max(round(_NODES_A_FRAME * np.median([len(each.frames) for each in own])), _FEWEST_NODES)
        for name, own in words.items()
    }
    return train_chains([each for own in words.values() for each in own], lengths, skip=skip, rounds=_NODE_ROUNDS)


def node_takes(heard: Sequence[AugmentedUtterance], chains: Chains) -> dict[str, list[tuple[str, Floats]]]:
    """For each word: its speakers and their `node_bands`, the recordings themselves before their copies."""
    takes = [
        (word.example.words[0], (each.speaker, bands))
        for version in range(len(heard[0].versions))
        for each in heard
        for word in cut_words(each.versions[version])
        if word.example.words[0] in chains and (bands := node_bands(chains, word)) is not None
    ]
    return _of_each_word(takes, chains.names)


def node_statistics(chains: Chains, takes: dict[str, list[tuple[str, Floats]]], options: NodesOptions) -> Arrays:
    words = {}
    for index, own in enumerate(takes.values()):
        speakers, bands = np.array([speaker for speaker, _ in own]), np.stack([bands for _, bands in own])
        shapes = bands - bands.mean(axis=2, keepdims=True)
        # The floor keeps a band that never moves from deciding the filter alone.
        norms = {"means": shapes.mean(axis=0), "variances": shapes.var(axis=0) + np.float32(0.1)}
        frames = np.stack([slopes(take - np.float32(options.alpha) * channel(take, **norms)) for take in bands])
        whitening = _whitening(frames, speakers) if options.covariance == "full" else None
        others = weighted(frames[_spread_over_speakers(speakers.tolist(), options.others)], whitening)
        word = norms | {"others": others} | ({} if whitening is None else {"whitening": whitening})
        words[f"{index}"] = {name: array.astype(np.float16) for name, array in word.items()}
    return {**options.arrays()} | nested(chains=chains.arrays(), **words)


def _whitening(frames: Floats, speakers: NDArray[np.str_]) -> Floats:
    """(nodes, width, width), from how (takes, nodes, width) `frames` vary within a speaker."""
    deviations, names = frames.copy(), set(speakers)
    for speaker in names:
        deviations[speakers == speaker] -= frames[speakers == speaker].mean(axis=0)
    scatter = deviations.transpose(1, 2, 0) @ deviations.transpose(1, 0, 2)
    freedom = len(frames) - len(names)
    # The small ridge keeps the inverse finite for a word that nobody said twice.
    word = scatter.mean(axis=0) / max(freedom, 1) + 1e-4 * np.eye(frames.shape[2])
    covariances = (scatter + _COVARIANCE_PRIOR * word) / (freedom + _COVARIANCE_PRIOR)
    whitening: Floats = np.linalg.cholesky(np.linalg.inv(covariances)).astype(np.float32)
    return whitening


def nodes_part(heard: Sequence[AugmentedUtterance], names: Sequence[str], options: NodesOptions) -> Arrays:
    chains = node_chains(heard, names, options.skip)
    return node_statistics(chains, node_takes(heard, chains), options)
