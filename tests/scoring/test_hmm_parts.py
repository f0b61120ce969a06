import itertools

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm

from ivr.scoring.hmm.gmm import Mixtures
from ivr.scoring.hmm.viterbi import Graph, viterbi
from ivr.scoring.hmm.words import FIRST_WORD_STATE, OUTER_SILENCE, WordModels
from ivr.scoring.speaker.back_end import WORLD_SPEAKERS, CosineScorer, principal_directions
from ivr.training.hmm.gmm import fit_mixtures


def random_mixtures(rng, states, components=2, width=3):
    shape = states, components, width
    weights = rng.dirichlet(np.ones(components), states)
    return Mixtures(
        *(each.astype(np.float32) for each in (weights, rng.normal(size=shape), rng.uniform(0.5, 2, shape)))
    )


@pytest.mark.parametrize("seed", range(3))
def test_likelihoods_are_those_of_the_textbook_density(seed):
    rng = np.random.default_rng(seed)
    mixtures, frames = random_mixtures(rng, 4), rng.standard_normal((7, 3), np.float32)
    densities = norm.logpdf(frames[:, None, None], mixtures.means, np.sqrt(mixtures.variances)).sum(axis=3)
    expected = densities + np.log(mixtures.weights)
    assert np.allclose(mixtures.component_scores(frames).T, expected, atol=1e-4)
    some = mixtures.best_scores(frames, np.array([1, 3]))
    assert some[:, [1, 3]] == pytest.approx(expected.max(axis=2)[:, [1, 3]], abs=1e-4)
    assert np.isneginf(some[:, [0, 2]]).all()


@pytest.mark.parametrize("seed", range(3))
def test_statistics_share_each_frame_among_the_components_of_its_state(seed):
    rng = np.random.default_rng(seed)
    mixtures, frames = random_mixtures(rng, 4), rng.standard_normal((30, 3), np.float32)
    states, values = rng.integers(3, size=30), rng.standard_normal((30, 5), np.float32)
    shares = softmax(mixtures.component_scores(frames).T, axis=2) * (states[:, None] == range(4))[..., None]
    counts, sums = mixtures.statistics(frames, states, values)
    assert counts == pytest.approx(shares.sum(axis=0), abs=1e-4)
    assert sums == pytest.approx(np.einsum("fsc,fv->scv", shares, values), abs=1e-4)
    with pytest.raises(ValueError, match="lack"):
        mixtures.statistics(frames, states + 2, values)


@pytest.mark.parametrize("seed", range(5))
def test_viterbi_finds_the_best_of_all_paths(seed):
    rng = np.random.default_rng(seed)
    arcs = {(source, target): -rng.random() for source in range(3) for target in range(3)}
    scores = rng.standard_normal((5, 3), np.float32)

    def total(path):
        return sum(arcs.get(step, -np.inf) for step in itertools.pairwise(path)) + scores[range(5), path].sum()

    best = max(([0, *middle, 2] for middle in itertools.product(range(3), repeat=3)), key=total)
    trellis = viterbi(Graph.of(range(3), arcs, [0], [2]), scores)
    assert trellis.path().tolist() == best
    assert trellis.finals.max() == pytest.approx(total(best), abs=1e-4)


def two_words():
    count = FIRST_WORD_STATE + 4
    mixtures = random_mixtures(np.random.default_rng(0), count)
    return WordModels(("a", "b"), np.array([2, 2]), mixtures, np.full((count, 2), 0.5, np.float32))


def scores_of(states):
    return np.where(np.eye(FIRST_WORD_STATE + 4)[states] > 0, 0, -10).astype(np.float32)


def test_alignment_finds_words_with_or_without_a_pause_between():
    a1, a2, b1, b2 = range(FIRST_WORD_STATE, FIRST_WORD_STATE + 4)
    assert two_words().align(scores_of([b1, b2, a1, a1, a2]), ("b", "a")).spans.tolist() == [[0, 2], [2, 5]]
    paused = [OUTER_SILENCE, a1, a2, 1, 1, b1, b2, OUTER_SILENCE]
    assert two_words().align(scores_of(paused), ("a", "b")).spans.tolist() == [[1, 3], [5, 7]]


def test_fewer_frames_than_states_have_no_alignment():
    assert two_words().align(scores_of([3, 4, 5]), ("a", "b")) is None


def test_a_word_fits_worse_than_the_one_that_was_said_in_its_place():
    fits = two_words().fits(scores_of([3] * 10 + [4] * 10 + [1] * 5 + [3] * 10 + [4] * 10), ("a", "b"))
    assert fits[0] > 0 > fits[1]


def test_training_recovers_a_mixture_and_survives_constant_frames():
    rng = np.random.default_rng(0)
    frames = np.concatenate([rng.normal(-3, 1, (900, 1)), rng.normal(3, 1, (300, 1)), np.zeros((50, 1))]).astype(
        np.float32
    )
    fitted = fit_mixtures(frames, np.repeat([0, 1], [1200, 50]), 2, 2, rounds=30)
    order = fitted.means[0, :, 0].argsort()
    assert fitted.means[0, order, 0] == pytest.approx([-3, 3], abs=0.2)
    assert fitted.weights[0, order] == pytest.approx([0.75, 0.25], abs=0.02)
    assert np.isfinite(fitted.best_scores(frames, np.arange(2))).all()


def test_main_directions_are_the_principal_components():
    rows = (np.random.default_rng(0).standard_normal((400, 30)) * 0.7 ** np.arange(30)).astype(np.float32)
    directions, variances = principal_directions(rows, 3)
    _, singular, expected = np.linalg.svd(rows)
    assert np.abs(np.vecdot(directions, expected[:3])) == pytest.approx(1, abs=1e-3)
    assert variances == pytest.approx(singular[:3] ** 2 / 400, rel=1e-3)


def test_the_comparer_is_a_cosine_under_the_full_inverse_covariance():
    rng, count, strength = np.random.default_rng(0), 5, 20
    own, others, tests = (rng.standard_normal((rows, 12), np.float32) for rows in (4, count, 3))
    centre = others.sum(axis=0) / (count + WORLD_SPEAKERS)
    scatter = (others - centre).T @ (others - centre)
    whitening = np.linalg.cholesky(np.linalg.inv(np.eye(12) + scatter * strength / 2 / np.trace(scatter)))
    model, heard = (own[0] - centre) @ whitening, (tests - centre) @ whitening
    expected = heard @ model / np.linalg.norm(heard, axis=1) / np.linalg.norm(model)
    site = np.concatenate([own[:1], others])
    comparer = CosineScorer(own, site, site @ site.T, np.arange(len(site)) > 0, strength)
    assert comparer.compare(tests)[0] == pytest.approx(expected, abs=1e-4)
