"""Whether a detector of synthetic or spliced speech holds up on a family of generators that it was not trained on.

python -m benchmarks.synthetic_speech    needs SoX, and `pip install pyworld`

Every family makes digit triplets, from the `phone` callers' own recordings where it needs any. They pass through the
same lines as real speech. A detector is trained on half of the speakers and all families but one, and tested on the
other speakers and that family. A call is two answers, and the threshold flags 2% of the tested real calls.
"""

from collections import defaultdict
from functools import cache

import librosa
import numpy as np
import pyworld
import soxr
from scipy.signal import lfilter
from scipy.stats import kurtosis, skew
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.altered_replays import RAW, sox
from benchmarks.replay import as_voice_message, cut_words, splice
from benchmarks.speech_sets import halves, real_line, recordings, speakers
from ivr.audio import RATE
from ivr.audio.noises import excerpt
from ivr.audio.simulation import through_codec
from ivr.dialog.speakers import load_speaker
from ivr.scoring.checks.contour import CLARITY, PITCH, SLOPES
from ivr.scoring.engine import Engine

PIPER_VOICES = ("en_US-ljspeech-medium", "en_US-john-medium")
ANSWERS_A_SPEAKER, REAL_FLAGGED = 4, 0.02
DETECTORS = {
    "linear": lambda: make_pipeline(StandardScaler(), LogisticRegression(alpha=50, class_weight="balanced")),
    "trees": lambda: ExtraTreesClassifier(100, min_samples_leaf=2, class_weight="balanced", rng=0),
}
_piper = cache(load_speaker)


def by_world(samples):
    wide = soxr.resample(samples.astype(float), RATE, 2 * RATE)  # Its aperiodicity needs a higher rate than ours.
    return soxr.resample(pyworld.synthesize(*pyworld.wav2world(wide, 2 * RATE), 2 * RATE), 2 * RATE, RATE)


def by_griffin_lim(samples):
    return librosa.griffinlim(np.abs(librosa.stft(samples, n_fft=256)), n_iter=16, rng=0)


def by_low_rate_codec(rng, samples):
    if rng.random() < 0.5:
        return as_voice_message(samples)
    coded = sox(*RAW, "-t", "lpc10", "-", given=(samples / 2).astype(np.float32).tobytes())
    return np.frombuffer(sox("-t", "lpc10", "-", *RAW, given=coded), np.float32)


def forgeries(rng, clip, words, piper):
    yield "Piper", np.pad(piper(" ".join(clip.words)), RATE // 5), clip.words
    yield "WORLD", by_world(clip.samples), clip.words
    yield "Griffin-Lim", by_griffin_lim(clip.samples), clip.words
    yield "Opus or LPC-10", by_low_rate_codec(rng, clip.samples), clip.words
    yield "joins of real words", *splice(rng, words)


def over_a_line(rng, samples, room):
    """Even with no room there is faint noise, which any attacker would add, so that digital silence is no clue."""
    samples = np.float32(samples / np.abs(samples).max() / 2)
    if room:
        return real_line(rng).carry(samples, rng)
    noise = excerpt(rng, recordings("noise")[3], len(samples))
    return through_codec(np.float32(samples + noise / noise.std() * 10 ** -rng.uniform(2.3, 3)), "ALAW")


def features(engine, samples, words):
    """The network's vector, and statistics of the spectrum, the pitch, the excitation and the pauses."""
    answer = engine.hear(samples, words)
    bands, speech, frames = answer.utterance.bands, answer.quality.speech, answer.fingerprint.contour.frames
    change, clear = np.diff(bands, axis=0, prepend=bands[:1]), frames[:, CLARITY] > 0.5
    steps = np.abs(np.diff(frames[:, PITCH]))[clear[1:] & clear[:-1]]
    pieces = answer.samples[: len(answer.samples) // 400 * 400].reshape(-1, 400).astype(float)
    loudest = pieces[np.argsort(pieces.std(axis=1))[-10:]]
    residuals = np.array([lfilter(librosa.lpc(each, order=10), 1, each)[10:] for each in loudest])
    hand_made = [
        *(each[speech].std(axis=0) for each in (bands, change, np.diff(change, axis=0, prepend=change[:1]))),
        np.percentile(bands.mean(axis=1), [2, 10, 30, 50]),
        np.percentile(change.mean(axis=1), [0, 2, 10, 90, 98, 100]),
        np.percentile(steps if len(steps) else [0], [25, 50, 75, 90]),
        np.percentile(frames[:, CLARITY], [50, 70, 90]),
        frames[:, SLOPES:].std(axis=0),
        np.percentile(np.log(kurtosis(residuals, axis=1, fisher=False)), [20, 50, 80]),
        np.percentile(np.abs(skew(residuals, axis=1)), [20, 50, 80]),
    ]
    return np.nan_to_num(np.concatenate([answer.voice, *hand_made]))


def material(engine, rng):
    """{(family, half): pairs of answers}. Each pair has one kind of line. Each half has one Piper voice."""
    found = defaultdict(list)
    for speaker, half in halves("phone").items():
        clips = [*speakers("phone", "enrol")[speaker], *speakers("phone", "test")[speaker]]
        words, piper = cut_words(engine, clips[:10]), _piper(PIPER_VOICES[half == "tuning"])
        for index, clip in enumerate(clips[: len(clips) // 4 * 4]):
            forged = forgeries(rng, clip, words, piper) if index < ANSWERS_A_SPEAKER else ()
            for family, samples, said in (("real", clip.samples, clip.words), *forged):
                found[family, half].append(features(engine, over_a_line(rng, samples, index // 2 % 2), said))
    return {key: np.array(rows) for key, rows in found.items()}


def flagged(found, detector, trained_on, tested):
    """Each half is tested in turn."""
    hits = []
    for one, other in (("tuning", "held out"), ("held out", "tuning")):
        real, forged = found["real", one], np.concatenate([found[family, one] for family in trained_on])
        model = detector().fit(np.concatenate([real, forged]), [0] * len(real) + [1] * len(forged))
        real, forged = (
            model.predict_proba(found[family, other])[:, 1].reshape(-1, 2).mean(axis=1) for family in ("real", tested)
        )
        hits += (forged > np.quantile(real, 1 - REAL_FLAGGED)).tolist()
    return f"{np.mean(hits):.0%}"


def main():
    found = material(Engine.load(), np.random.default_rng(0))
    families = list(dict.fromkeys(family for family, _ in found if family != "real"))
    calls = {family: sum(len(rows) for (each, _), rows in found.items() if each == family) // 2 for family, _ in found}
    print(f"Calls: {calls}\n\n| Family |", *(f"Left out, {name} | Trained on, {name} |" for name in DETECTORS))
    for family in families:
        others = [each for each in families if each != family]
        rates = (flagged(found, each, seen, family) for each in DETECTORS.values() for seen in (others, families))
        print(f"| {family} |", *(f"{rate} |" for rate in rates), flush=True)


if __name__ == "__main__":
    main()
