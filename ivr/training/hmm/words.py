"""Word HMMs from a flat start, by Viterbi re-estimation."""

from collections.abc import Sequence

import numpy as np

from ivr.audio import Floats, Indices
from ivr.scoring.hmm.chains import Example
from ivr.scoring.hmm.words import FILLER, FIRST_WORD_STATE, PAUSE, WordModels
from ivr.scoring.utterance import Utterance
from ivr.training.hmm.flat_start import flat_start
from ivr.training.hmm.gmm import fit_mixtures

STATES_A_WORD = 10
_GROWTH = (1, 1, 1, 2, 2, 4, 4)
"""Components a state in each round. Single Gaussians first, so that borders settle before mixtures hide them."""


def train_word_models(utterances: Sequence[Utterance], names: Sequence[str], states: int = STATES_A_WORD) -> WordModels:
    lengths = np.full(len(names), states, np.intp)
    frames = [utterance.frames for utterance in utterances]
    examples = [Example(each.words, each.frames, each.quality.speech) for each in utterances]
    paths = flat_start(examples, dict.fromkeys(names, states), WordModels.SHARED)
    for components in _GROWTH:
        models = estimate(names, lengths, frames, paths, components)
        for index, utterance in enumerate(utterances):
            scores = models.scores(utterance.frames, utterance.quality.speech, utterance.words)
            if alignment := models.align(scores, utterance.words):
                paths[index] = alignment.states
    return models


def estimate(
    names: Sequence[str], lengths: Indices, frames: Sequence[Floats], paths: Sequence[Indices], components: int
) -> WordModels:
    """The models that best explain each utterance's `frames`, given the state of each."""
    count = FIRST_WORD_STATE + int(lengths.sum())
    everything, states = np.concatenate(frames), np.concatenate(paths)
    visits = np.bincount(np.concatenate([path[np.diff(path, prepend=-1) != 0] for path in paths]), minlength=count)
    stays = np.clip(1 - (visits + 1) / (np.bincount(states, minlength=count) + 2), 0.3, 0.95).astype(np.float32)
    mixtures = fit_mixtures(everything, states, count, components)
    # A corpus of single words has no pauses, and most have no unknown words: each borrows from frames of its kind.
    for state, kind in ((PAUSE, states <= PAUSE), (FILLER, states >= FILLER)):
        if kind.any():
            shared = fit_mixtures(everything[kind], np.zeros(kind.sum(), np.intp), 1, components)
            mixtures.weights[state], mixtures.means[state] = shared.weights[0], shared.means[0]
            mixtures.variances[state], stays[state] = shared.variances[0], 0.9
    return WordModels.staying(names, lengths, mixtures, stays)
