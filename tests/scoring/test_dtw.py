import librosa
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from ivr.scoring.dtw import accumulate, frame_distances, warped_distance, warping_path


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([0.0, 0.25, 2.0]), st.integers(0, 2**32 - 1))
def test_agrees_with_librosa(rows, columns, stretch, seed):
    costs = np.random.default_rng(seed).random((rows, columns), np.float32)
    totals, path = librosa.sequence.dtw(
        C=costs.astype(float), weights_mul=np.array([2.0, 1, 1]), weights_add=np.array([0, stretch, stretch])
    )
    np.testing.assert_allclose(accumulate(costs, stretch), totals, rtol=1e-5)
    np.testing.assert_array_equal(warping_path(costs, stretch), path[::-1])
    assert warped_distance(costs, stretch) == pytest.approx(totals[-1, -1] / (rows + columns - 1), rel=1e-5)


def test_frame_distances_are_euclidean():
    rng = np.random.default_rng(0)
    first, second = rng.standard_normal((7, 5), np.float32), rng.standard_normal((9, 5), np.float32)
    np.testing.assert_allclose(frame_distances(first, second), cdist(first, second), atol=1e-5)
    assert np.isfinite(frame_distances(first * 1000, first * 1000)).all()


def test_a_slowed_copy_costs_only_its_stretching():
    frames = np.arange(4, dtype=np.float32)[:, None]
    costs = frame_distances(frames, frames.repeat(2, axis=0))
    assert warped_distance(costs) == 0
    assert warped_distance(costs, 1.0) == pytest.approx(4 / 11)
    assert warping_path(costs).tolist() == [[column // 2, column] for column in range(8)]


def test_nothing_is_infinitely_far_from_anything():
    costs = np.empty((0, 5), np.float32)
    assert warped_distance(costs) == np.inf
    assert len(warping_path(costs)) == 0
