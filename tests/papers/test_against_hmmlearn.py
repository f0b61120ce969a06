"""hmmlearn lets a sequence end anywhere, so its models get one more state, which only a marker frame fits."""

import numpy as np
import pytest
from hmmlearn.hmm import GMMHMM
from hypothesis import given, settings
from hypothesis import strategies as st

from ivr.scoring.hmm.baum_welch import expect, maximise
from ivr.scoring.hmm.chains import FIRST_WORD_STATE, Chains, Example
from ivr.scoring.hmm.gmm import Mixtures
from ivr.scoring.hmm.viterbi import viterbi

WIDTH, MARKER = 3, 100.0
OWN = slice(FIRST_WORD_STATE, None)

seeded = settings(derandomize=True, max_examples=25, deadline=None, database=None)
models = given(st.integers(1, 5), st.integers(1, 3), st.integers(1, 3), st.integers(0, 2**32 - 1))


def random_chains(rng, lengths, components, reach):
    count = FIRST_WORD_STATE + sum(lengths)
    left = np.concatenate([[1] * FIRST_WORD_STATE, *(np.arange(length, 0, -1) for length in lengths)])
    moves = rng.uniform(0.2, 1, (count, reach + 1)) * (np.arange(reach + 1) <= left[:, None])
    mixtures = {
        "weights": rng.dirichlet([9] * components, count),
        "means": rng.normal(0, 0.5, (count, components, WIDTH)),
        "variances": rng.uniform(0.7, 1.5, (count, components, WIDTH)),
    }
    moves = (moves / moves.sum(axis=1, keepdims=True)).astype(np.float32)
    return Chains(tuple("abc"[: len(lengths)]), np.array(lengths), Mixtures.of(mixtures), moves)


def random_examples(rng, words, count):
    return [Example(words, rng.standard_normal((rng.integers(10, 25), WIDTH), np.float32)) for _ in range(count)]


def transitions(chains):
    """Of all the words in a row, and then the marker's state."""
    moves = chains.moves[OWN].astype(float)
    matrix = np.zeros((len(moves) + 1, len(moves) + moves.shape[1]))
    for state, row in enumerate(moves):
        matrix[state, state : state + len(row)] = row / row.sum()
    matrix[-1, len(moves)] = 1
    return matrix[:, : len(moves) + 1]


def oracle(chains):
    own = chains.mixtures
    states, components = own.weights[OWN].shape
    model = GMMHMM(states + 1, components, n_iter=1, init_params="", params="tmcw", min_covar=0)
    model.startprob_, model.transmat_ = np.eye(states + 1)[0], transitions(chains)
    weights = np.vstack([own.weights[OWN], np.ones(components)])
    model.weights_ = weights / weights.sum(axis=1, keepdims=True)
    model.means_ = np.vstack([own.means[OWN], np.full((1, components, WIDTH), MARKER)])
    model.covars_ = np.vstack([own.variances[OWN], np.full((1, components, WIDTH), 1 / (2 * np.pi))])
    return model


def marked(example):
    return np.vstack([example.frames, np.full(WIDTH, MARKER)])


@seeded
@models
def test_forward_and_backward(states, components, reach, seed):
    rng = np.random.default_rng(seed)
    chains, examples = random_chains(rng, [states], components, reach), random_examples(rng, ("a",), 3)
    model, emissions = oracle(chains), chains.emissions(examples)
    totals, posteriors = zip(*(model.score_samples(marked(example)) for example in examples), strict=True)
    np.testing.assert_allclose(emissions.totals(), totals, rtol=1e-5)
    expected = np.vstack([each[:-1, :-1] for each in posteriors])
    np.testing.assert_allclose(emissions.expectations().occupancy, expected, atol=1e-4)


@seeded
@models
def test_viterbi(states, components, reach, seed):
    rng = np.random.default_rng(seed)
    chains, examples = random_chains(rng, [states, 2], components, reach), random_examples(rng, ("a", "b"), 1)
    emissions = chains.emissions(examples)
    trellis = viterbi(emissions.graph, emissions.log_likelihoods)
    best, path = oracle(chains).decode(marked(examples[0]))
    assert trellis.finals.max() == pytest.approx(best, rel=1e-5)
    assert trellis.path().tolist() == path[:-1].tolist()


@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
@seeded
@models
def test_embedded_baum_welch(states, components, reach, seed):
    rng = np.random.default_rng(seed)
    chains, examples = random_chains(rng, [states, 2], components, reach), random_examples(rng, ("a", "b"), 12)
    model = oracle(chains)
    model.fit(np.vstack([*map(marked, examples)]), [len(example.frames) + 1 for example in examples])
    ours = maximise(chains, expect(chains, examples), floor=np.float32(0))
    np.testing.assert_allclose(transitions(ours)[:-1], model.transmat_[:-1], atol=2e-3)
    np.testing.assert_allclose(ours.mixtures.weights[OWN], model.weights_[:-1], atol=2e-3)
    np.testing.assert_allclose(ours.mixtures.means[OWN], model.means_[:-1], atol=2e-3)
    # hmmlearn takes a mixture's variances around the old means.
    around_old = ours.mixtures.variances + (ours.mixtures.means - chains.mixtures.means) ** 2
    np.testing.assert_allclose(around_old[OWN], model.covars_[:-1], atol=2e-3)


@seeded
@models
def test_each_round_with_silences_raises_the_likelihood(states, components, reach, seed):
    rng = np.random.default_rng(seed)
    chains, totals = random_chains(rng, [states, 2], components, reach), []
    examples = [
        Example(each.words, each.frames, rng.random(len(each.frames)) < 0.7)
        for words in (("a", "b"), ("b", "unknown", "b"))
        for each in random_examples(rng, words, 6)
    ]
    for _ in range(3):
        seen = expect(chains, examples)
        frames = sum(len(example.frames) for example in examples)
        assert [seen.counts.sum(), seen.moves.sum()] == pytest.approx([frames, frames], rel=1e-4)
        chains = maximise(chains, seen, np.float32(0.05))
        totals.append(seen.log_likelihood)
    assert totals[0] < totals[1] < totals[2]


def test_variances_are_fixed_or_floored():
    chains = random_chains(np.random.default_rng(0), [2], 1, 1)
    seen = expect(chains, [Example(("a",), np.ones((9, WIDTH), np.float32))])
    np.testing.assert_array_equal(maximise(chains, seen, None).mixtures.variances, chains.mixtures.variances)
    assert (maximise(chains, seen, np.float32(0.25)).mixtures.variances[OWN] == 0.25).all()


def test_an_example_shorter_than_its_chain_counts_for_nothing():
    chains, short = random_chains(np.random.default_rng(0), [5], 2, 1), Example(("a",), np.ones((4, WIDTH), np.float32))
    assert chains.emissions([short]).totals() == [-np.inf]
    assert chains.spans(short) is None
    assert not expect(chains, [short]).counts.any()
