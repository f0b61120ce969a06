"""Speaker-independent chains, trained by Baum-Welch with no times given."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ivr.audio import Floats, Indices
from ivr.scoring.classic.baum_welch import expect, maximise
from ivr.scoring.classic.chains import FIRST_WORD_STATE, LEADING, PAUSE, TRAILING, Chains, Example
from ivr.scoring.mixtures import Mixtures
from ivr.scoring.trellis import viterbi
from ivr.training.gaussians import fit_mixtures

_VARIANCE_FLOOR = 0.03
"""Of the variance of all frames: keeps a state of constant frames from an infinite density."""
_RELEVANCE = 2.0
"""Frames' worth of the last round in the next, so that a rarely visited state cannot collapse."""
_STAY = 0.85


def train_chains(
    examples: Sequence[Example], lengths: Mapping[str, int], components: int = 1, skip: int = 0, rounds: int = 4
) -> Chains:
    """With `skip`, a word's states have no self-loops, and may jump over so many others."""
    count = FIRST_WORD_STATE + sum(lengths.values())
    frames = np.concatenate([example.frames for example in examples])
    nothing = np.ones((count, 1, 1), np.float32)
    chains = Chains(
        tuple(lengths), np.array([*lengths.values()]), Mixtures(nothing[:, 0], nothing, nothing), nothing[0]
    )
    paths = np.concatenate([_even_path(chains, example) for example in examples])
    chains = replace(chains, moves=_first_moves(chains, skip), mixtures=fit_mixtures(frames, paths, count, 1))
    if components > 1:
        if chains.lengths.max() > 1:
            # Single Gaussians first, so that the borders settle before mixtures can hide them.
            chains = reestimated(chains, examples, rounds // 2)
            paths = np.concatenate([_best_path(chains, example) for example in examples])
        chains, rounds = replace(chains, mixtures=fit_mixtures(frames, paths, count, components)), rounds // 2
    return reestimated(chains, examples, rounds)


def reestimated(chains: Chains, examples: Sequence[Example], rounds: int) -> Chains:
    spread = np.concatenate([example.frames for example in examples]).var(axis=0)
    for _ in range(rounds):
        chains = maximise(chains, expect(chains, examples), _VARIANCE_FLOOR * spread + np.float32(1e-6), _RELEVANCE)
    return chains


def _first_moves(chains: Chains, skip: int) -> Floats:
    moves = np.zeros((len(chains.mixtures.weights), skip + 2), np.float32)
    moves[:, :2] = _STAY, 1 - _STAY
    for word in chains.names if skip else ():
        states = chains.states_of(word)
        jumps = np.arange(skip + 2)
        odds = 0.7**jumps * ((jumps > 0) & (jumps <= states.stop - np.array(states)[:, None]))
        moves[states] = odds / odds.sum(axis=1, keepdims=True)
    return moves


def _even_path(chains: Chains, example: Example) -> Indices:
    states = np.concatenate([chains.states_of(word) for word in example.words])
    frames = np.arange(len(example.frames))
    spoken = frames[example.speech] if example.speech is not None and example.speech.any() else frames
    path = np.where(frames < spoken[0], LEADING, np.where(frames > spoken[-1], TRAILING, PAUSE))
    # The offset differs from example to example, so that a chain longer than its word has frames for every state.
    places = (np.arange(len(spoken)) + len(frames) * 0.618 % 1) / len(spoken)
    path[spoken] = states[(places * len(states)).astype(np.intp)]
    return path


def _best_path(chains: Chains, example: Example) -> Indices:
    emissions = chains.emissions([example])
    trellis = viterbi(emissions.graph, emissions.log_likelihoods)
    fitted = np.isfinite(trellis.finals.max())
    return emissions.sentence.states[trellis.path()] if fitted else _even_path(chains, example)
