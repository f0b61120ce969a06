"""Speaker-independent chains, trained by Baum-Welch with no times given."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ivr.audio import Floats, Indices
from ivr.scoring.hmm.baum_welch import expect, maximise
from ivr.scoring.hmm.chains import FIRST_WORD_STATE, Chains, Example
from ivr.scoring.hmm.viterbi import viterbi
from ivr.training.hmm.flat_start import flat_start
from ivr.training.hmm.gmm import fit_mixtures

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
    flat = flat_start(examples, lengths, Chains.SHARED)
    paths, sizes = np.concatenate(flat), np.array([*lengths.values()])
    chains = Chains(tuple(lengths), sizes, fit_mixtures(frames, paths, count, 1), _first_moves(sizes, skip))
    if components > 1:
        if chains.lengths.max() > 1:
            # Single Gaussians first, so that the borders settle before mixtures can hide them.
            chains = reestimated(chains, examples, rounds // 2)
            paths = np.concatenate([_best_path(chains, *each) for each in zip(examples, flat, strict=True)])
        chains, rounds = replace(chains, mixtures=fit_mixtures(frames, paths, count, components)), rounds // 2
    return reestimated(chains, examples, rounds)


def reestimated(chains: Chains, examples: Sequence[Example], rounds: int) -> Chains:
    spread = np.concatenate([example.frames for example in examples]).var(axis=0)
    floor = np.asarray(_VARIANCE_FLOOR * spread + 1e-6, np.float32)
    for _ in range(rounds):
        chains = maximise(chains, expect(chains, examples), floor, _RELEVANCE)
    return chains


def _first_moves(lengths: Indices, skip: int) -> Floats:
    moves = np.zeros((FIRST_WORD_STATE + lengths.sum(), skip + 2), np.float32)
    moves[:, :2] = _STAY, 1 - _STAY
    if skip:
        jumps, to_end = np.arange(skip + 2), np.concatenate([np.arange(length, 0, -1) for length in lengths])
        odds = 0.7**jumps * ((jumps > 0) & (jumps <= to_end[:, None]))
        moves[FIRST_WORD_STATE:] = odds / odds.sum(axis=1, keepdims=True)
    return moves


def _best_path(chains: Chains, example: Example, otherwise: Indices) -> Indices:
    emissions = chains.emissions([example])
    trellis = viterbi(emissions.graph, emissions.log_likelihoods)
    return emissions.topology.graph.states[trellis.path()] if np.isfinite(trellis.finals.max()) else otherwise
