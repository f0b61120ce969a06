import librosa
import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st

from ivr.errors import InputError
from ivr.scoring.papers.calibration import GaussianCalibration
from ivr.scoring.papers.features import FeatureType, lpc_cepstra
from ivr.scoring.papers.hmm import cohort_level
from ivr.scoring.papers.nodes import channel, nearest
from ivr.scoring.papers.options import HmmOptions
from ivr.scoring.papers.sub_words import parts, phonemes
from ivr.scoring.papers.warping import distance, threshold
from ivr.scoring.utterance import Utterance
from ivr.training.manifest import Clip
from ivr.training.papers.calibration import spreads
from ivr.training.protocol import balanced_mean, speaker_rates, split_speakers
from ivr.training.rates import Trials

seeded = settings(derandomize=True, max_examples=20, deadline=None, database=None)


@pytest.mark.parametrize(
    ("name", "width"),
    [("LPC", 14), ("LPC-E", 15), ("LPC-E-D-N", 29), ("LPC-E-D-A-N", 44), ("MFCC-D-A", 42), ("mfcc_0_d_a_z", 45)],
)
def test_feature_types_have_the_published_widths_and_ignore_gain(name, width):
    noise = np.random.default_rng(0).standard_normal(2400, np.float32) / 9
    loud, soft, silent = (FeatureType.parse(name).frames(Utterance.of(noise * gain, ())) for gain in (1, 0.1, 0))
    assert loud.shape == (30, width)
    np.testing.assert_allclose(loud, soft, atol=2e-3)
    assert np.isfinite(silent).all()


@seeded
@given(st.integers(0, 2**32 - 1))
def test_lpc_cepstra_are_those_of_the_all_pole_spectrum(seed):
    signal = np.convolve(np.random.default_rng(seed).standard_normal(200), [1, 0.6, -0.2])
    lags = np.correlate(signal, signal, "full")[len(signal) - 1 :][:15]
    predictor = scipy.linalg.solve_toeplitz(lags[:-1], lags[1:])
    expected = 2 * np.fft.irfft(-np.log(np.abs(np.fft.rfft([1, *-predictor], 4096))))
    np.testing.assert_allclose(lpc_cepstra(lags[None].astype(np.float32), 20)[0, 1:], expected[1:21], atol=1e-3)


@seeded
@given(st.integers(1, 30), st.integers(1, 30), st.integers(0, 2**32 - 1))
def test_a_words_distance_agrees_with_librosa(rows, columns, seed):
    rng = np.random.default_rng(seed)
    take, reference = rng.standard_normal((rows, 6), np.float32), rng.standard_normal((columns, 6), np.float32)
    totals = librosa.sequence.dtw(take.T, reference.T, weights_mul=np.array([2.0, 1, 1]), backtrack=False)
    assert distance(take, [reference]) == pytest.approx(totals[-1, -1] / (rows + columns - 1), rel=1e-4)


def test_a_threshold_lies_between_the_references_and_the_others_and_never_beyond():
    def flat(*levels):
        return [np.full((4, 1), level, np.float32) for level in levels]

    assert 1 < threshold(flat(0, 1), flat(9)) < threshold(flat(0, 1), flat(19)) < 18
    assert threshold(flat(-9, 9), flat(0)) == pytest.approx(9)


def test_each_node_finds_its_own_nearest_reference():
    references = np.float32([[[0], [10]], [[10], [0]]])
    assert nearest(np.float32([[[1], [3]]]), references) == pytest.approx([2])


def test_the_channel_is_the_colour_that_all_nodes_share():
    rng = np.random.default_rng(0)
    means, colour = rng.normal(size=(30, 5)), np.array([-2, -1, 0, 1, 2.0])
    means -= means.mean(axis=1, keepdims=True)
    heard = means + colour + rng.normal(size=(30, 1))
    np.testing.assert_allclose(channel(heard, means, rng.uniform(1, 2, (30, 5))), colour, atol=1e-9)


def test_a_cohort_is_the_most_competitive_speakers():
    assert [cohort_level(np.float32([-7, -1, -3]), size) for size in (1, 2)] == [-1, -2]


def test_numbers_are_built_from_their_parts():
    assert parts(["einundzwanzig", "twentyone", "sixteen"]) == ("ein", "und", "zwanzig", "twenty", "one", "sixteen")
    assert [phonemes(word) for word in ("zwanzig", "ein", "thalatha", "sitta")] == [7, 2, 6, 4]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"state": "3"}, "no option 'state'"),
        ({"states": "0"}, "option states"),
        ({"relevance": "nan"}, "option relevance"),
        ({"features": "PLP"}, "LPC or MFCC"),
        ({"features": "MFCC-A"}, "need -D"),
        ({"features": "LPC-0"}, "for MFCC"),
        ({"states": "phonemes", "phonemes": "sifr"}, "option phonemes"),
        ({"separate": "both"}, "needs conditions"),
        ({"conditions": "noise", "cohort": "3"}, "cohort"),
    ],
)
def test_a_wrong_option_is_named(given, cause):
    with pytest.raises(InputError, match=cause):
        HmmOptions.parse(given)


def test_correlated_strangers_are_accepted_no_more_often_than_promised():
    rng = np.random.default_rng(0)
    calls = rng.normal(0, 0.3, (4000, 1)) + rng.normal(0, 0.4, (4000, 9))
    between, within = spreads(calls)
    assert (between, within) == pytest.approx((0.09, 0.16), rel=0.1)
    calibration = GaussianCalibration(0, 1, 1, 0.5, between, within)
    best = np.array([max(calibration.llr(call[:words]) for words in (3, 6, 9)) for call in calls])
    assert 0 < np.mean(best >= np.log(100)) <= 0.01


def test_unjudged_words_say_nothing_and_poor_references_do_not_lower_the_bar():
    calibration = GaussianCalibration(level=-2, gap=5, same_line=1, other_line=0.5, between=0.07, within=0.05)
    assert calibration.llr(np.float32([np.nan])) == 0
    assert calibration.llr(np.float32([1, np.nan])) == calibration.llr(np.float32([1]))
    usual, poor, unknown = (calibration.scaled(np.float32([3]), own)[0] for own in (3, -1.9, None))
    assert unknown < usual == poor == 1


def test_the_split_is_seeded_complete_and_balanced():
    clips = [Clip(np.zeros(1), f"s{n}", (), "f" if n < 10 else "m") for n in range(30) for _ in range(2)]

    def speakers(*arguments):
        return {name: {clip.speaker for clip in own} for name, own in split_speakers(*arguments).items()}

    sets = split_speakers(clips, 1)
    counts = {name: [sum(clip.gender == gender for clip in own) for gender in "fm"] for name, own in sets.items()}
    assert counts == {"client": [4, 8], "world": [4, 8], "impostor": [8, 16], "development": [4, 8]}
    assert sum(map(len, speakers(clips, 1).values())) == 30
    assert speakers(clips, 1) == speakers(clips[::-1], 1) != speakers(clips, 2)
    assert all(speakers(clips[:8]).values())
    with pytest.raises(InputError, match="3 speakers"):
        split_speakers(clips[:6])


def test_each_gender_counts_alike_in_the_mean_of_speakers_rates():
    claimed, speakers = np.repeat(list("abc"), 2), np.array(list("axbxcx"))
    rates = speaker_rates(Trials(np.array([1, 0, 9, 8, 0, 1.0]), speakers, claimed, np.arange(6)))
    assert rates == {"a": 0, "b": 0, "c": 1}
    assert balanced_mean(rates, {"a": "m", "b": "m", "c": "f"}) == 0.5
