"""Ways to spoil an enrolment take on purpose. Each returns new samples for the same prompt."""

from dataclasses import dataclass

import numpy as np

from benchmarks.speech_sets import pick, recordings
from ivr.audio import RATE
from ivr.audio.noises import excerpt, from_decibels
from ivr.scoring.verdicts import Flaw


@dataclass(frozen=True)
class Take:
    samples: np.ndarray
    words: tuple[str, ...]
    ranges: list[tuple[int, int]]

    def word(self, place):
        return self.samples[slice(*self.ranges[place])]

    @property
    def level(self):
        return level(np.concatenate([self.word(place) for place in range(len(self.words))]))


def level(samples):
    return np.sqrt(np.mean(samples**2))


def wrong_word(rng, take, own_later, strangers):
    """One word is another, from a later take by the same speaker."""
    place = rng.integers(len(take.words))
    others = [(each, at) for each in own_later for at, word in enumerate(each.words) if word != take.words[place]]
    source, at = pick(rng, others)
    if len(take.words) == 1:
        return source.samples
    first, last = take.ranges[place]
    return np.concatenate([take.samples[:first], source.word(at), take.samples[last:]])


def cut_off(rng, take, own_later, strangers):
    """40 to 70% of the first or the last word is lost; half the time the line then stays open and silent."""
    share, silence = rng.uniform(0.4, 0.7), pick(rng, (0, RATE // 4))
    if rng.random() < 0.5:
        first, last = take.ranges[0]
        return _padded(rng, take, take.samples[int(first + share * (last - first)) :], silence, 0)
    first, last = take.ranges[-1]
    return _padded(rng, take, take.samples[: int(last - share * (last - first))], 0, silence)


def second_talker(rng, take, own_later, strangers):
    """Somebody else says a word, up to 6 dB quieter, over the take or just beside it."""
    other = pick(rng, strangers)
    word = other.word(rng.integers(len(other.words)))
    return _mixed(rng, take, word * (take.level / level(word) * from_decibels(rng.uniform(-6, 0))))


def noise_burst(rng, take, own_later, strangers):
    """150 to 300 ms of a recorded noise, up to 6 dB louder, over the take or just beside it."""
    noise = excerpt(rng, pick(rng, recordings("noise")), int(rng.uniform(0.15, 0.3) * RATE))
    return _mixed(rng, take, noise * (take.level * from_decibels(rng.uniform(0, 6))))


def other_speaker(rng, take, own_later, strangers):
    """Somebody else says the whole take."""
    words = [
        pick(rng, [(each, each.words.index(word)) for each in strangers if word in each.words]) for word in take.words
    ]
    if len(words) == 1:
        return words[0][0].samples
    return np.concatenate([_padded(rng, each, each.word(at), 800, 800) for each, at in words])


def _padded(rng, take, samples, before, after):
    """With noise like the take's own quietest 30 ms, since digital silence would give the spoiling away."""
    stretches = take.samples[: len(take.samples) // 240 * 240].reshape(-1, 240)
    quietest = stretches[(stretches**2).sum(axis=1).argmin()] * np.hanning(240)
    colour = quietest / np.sqrt((np.hanning(240) ** 2).sum())
    noise = np.convolve(rng.standard_normal(before + after + 240), colour, "valid").astype(np.float32)
    return np.concatenate([noise[:before], samples, noise[before : before + after]])


def _mixed(rng, take, sound):
    start = rng.integers(take.ranges[0][0] - len(sound), take.ranges[-1][1])
    before, after = max(-start, 0), max(start + len(sound) - len(take.samples), 0)
    samples = _padded(rng, take, take.samples, before, after)
    samples[start + before :][: len(sound)] += sound
    return samples / max(np.abs(samples).max(), 1)


SPOILERS = {
    wrong_word: Flaw.WRONG_WORDS,
    cut_off: Flaw.CUT_OFF,
    second_talker: Flaw.STRAY_SOUND,
    noise_burst: Flaw.STRAY_SOUND,
    other_speaker: Flaw.DISAGREES,
}
