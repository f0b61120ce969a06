"""Training a world from a corpus: word HMMs that every system aligns with, and the fused system's own part."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ivr.audio import RATE, Floats, Indices
from ivr.audio.conditioning import conditioned
from ivr.errors import InputError
from ivr.scoring.arrays import Arrays, digest, nested
from ivr.scoring.hmm.words import WordModels, alignment_frames
from ivr.scoring.hmm.world import World
from ivr.scoring.speaker.back_end import principal_directions
from ivr.scoring.speaker.supervectors import Supervectors, ubm_frames, voice_frames
from ivr.scoring.systems import DEFAULT, shipped_network
from ivr.scoring.utterance import Utterance
from ivr.training.hmm.gmm import fit_mixtures
from ivr.training.hmm.words import estimate, train_word_models
from ivr.training.manifest import Clip
from ivr.training.progress import Progress, silent, tracked

FEWEST_TAKES = 3
_ALIGNMENT_COMPONENTS, _WORD_COMPONENTS, _UNIVERSAL_COMPONENTS = 8, 4, 128
_WORD_DIRECTIONS, _UNIVERSAL_DIRECTIONS = 40, 120
_MOST_TAKES_A_WORD = 400
_MOST_UNIVERSAL_CLIPS, _LONGEST_UNIVERSAL_CLIP = 3000, 3 * RATE


@dataclass(frozen=True)
class AugmentedUtterance:
    """One recording of a corpus, and its copies over simulated channels."""

    speaker: str
    versions: Sequence[Utterance]


@dataclass(frozen=True)
class _WordFrames:
    speaker: str
    frames: Floats
    states: Indices
    voice: Floats


def train_world(clips: Sequence[Clip], words: Sequence[str] | None = None, progress: Progress = silent) -> World:
    """A fused world for `words`: by default all that the corpus has often enough."""
    return fused_world(*train_words(clips, words, progress), progress)


def train_words(
    clips: Sequence[Clip], words: Sequence[str] | None = None, progress: Progress = silent
) -> tuple[WordModels, list[AugmentedUtterance]]:
    """The word HMMs, and the corpus as they align it."""
    names = vocabulary(clips, words)
    heard = hear_corpus(_enough_of_each(clips, names), progress)
    progress("Flat start", 0, 1)
    models = train_word_models([each.versions[0] for each in heard], names)
    progress("Flat start", 1, 1)
    heard = over_channels(align_corpus(heard, models), progress)
    said = Counter(word for each in heard for word in each.versions[0].words)
    if lacking := [name for name in names if not said[name]]:
        raise InputError(f"no recording of {lacking[0]!r} has speech that is long enough to train on")

    rng = np.random.default_rng(0)
    versions = [version for each in heard for version in each.versions if version.alignment]
    frames = [_as_another_throat(version, rng) for version in tracked(versions, "Word models", progress)]
    paths = [version.alignment.states for version in versions if version.alignment]
    return estimate(names, models.lengths, frames, paths, _ALIGNMENT_COMPONENTS), heard


def vocabulary(clips: Sequence[Clip], words: Sequence[str] | None) -> list[str]:
    takes = Counter(word for clip in clips for word in clip.words)
    names = list(dict.fromkeys(words or (word for word, count in takes.items() if count >= FEWEST_TAKES)))
    if not names:
        raise InputError(
            f"no word is in the corpus's text column {FEWEST_TAKES} times; for free speech use --universal"
        )
    if rare := [f"{name!r} ({takes[name]})" for name in names if takes[name] < FEWEST_TAKES]:
        raise InputError(f"the corpus needs {FEWEST_TAKES} takes of each word, and has fewer of {', '.join(rare)}")
    return names


def _enough_of_each(clips: Sequence[Clip], names: Sequence[str]) -> list[Clip]:
    """More takes of a common word add little. A speaker's stay together, since their differences are what is learnt."""
    takes = dict.fromkeys(names, 0)
    chosen = []
    for clip in sorted(clips, key=lambda clip: (-len(clip.words), digest(clip.speaker))):
        wanted = [word for word in clip.words if word in takes]
        if any(takes[word] < _MOST_TAKES_A_WORD for word in wanted):
            chosen.append(clip)
            takes |= {word: takes[word] + 1 for word in wanted}
    return chosen


def hear_corpus(clips: Sequence[Clip], progress: Progress = silent) -> list[AugmentedUtterance]:
    heard = [
        AugmentedUtterance(clip.speaker, [Utterance.of(conditioned(clip.samples), clip.words)])
        for clip in tracked(clips, "Listening", progress)
    ]
    if not (spoken := [each for each in heard if each.versions[0].quality.has_speech]):
        raise InputError("there is no speech in the corpus's recordings")
    return spoken


def align_corpus(heard: Sequence[AugmentedUtterance], models: WordModels) -> list[AugmentedUtterance]:
    """Without the recordings that are too short for their words."""
    aligned = [AugmentedUtterance(each.speaker, [each.versions[0].aligned(models)]) for each in heard]
    return [each for each in aligned if each.versions[0].alignment]


def over_channels(heard: Sequence[AugmentedUtterance], progress: Progress = silent) -> list[AugmentedUtterance]:
    """A small corpus gets more copies of each recording."""
    rng = np.random.default_rng(0)
    copies = int(np.clip(8000 // max(len(heard), 1), 3, 7))
    return [
        AugmentedUtterance(
            each.speaker, [each.versions[0], *(each.versions[0].over_random_channel(rng) for _ in range(copies))]
        )
        for each in tracked(heard, "Simulated channels", progress)
    ]


def _as_another_throat(utterance: Utterance, rng: np.random.Generator) -> Floats:
    """Alignment frames with the formants moved a little, for the voices that a small corpus lacks."""
    bands = np.arange(utterance.bands.shape[1])
    places = np.clip(bands + (1 - np.exp(-bands / 7)) * rng.normal(-0.3, 1), 0, bands[-1])
    weights = np.maximum(1 - np.abs(bands[:, None] - places), 0).astype(np.float32)
    return alignment_frames(utterance.bands @ weights, utterance.quality.speech)


def fused_world(models: WordModels, heard: Sequence[AugmentedUtterance], progress: Progress = silent) -> World:
    segments: dict[str, list[_WordFrames]] = {name: [] for name in models.names}
    for each in heard:
        for word, segment in _word_segments(each, models):
            segments[word].append(segment)
    parts = {
        str(index): _supervectors(segments[name], len(models.states_of(name)), _WORD_COMPONENTS, _WORD_DIRECTIONS)
        for index, name in enumerate(tracked(models.names, "Channel compensation", progress))
    }
    return World(DEFAULT, models, {**nested(**parts), **_network_centres(heard, models.names, progress)})


def train_universal(clips: Sequence[Clip], progress: Progress = silent) -> World:
    """One state for all speech. The texts are not used."""
    takes = Counter(clip.speaker for clip in clips)
    # Only speakers with several recordings show how one voice varies; the longest recordings have the most sounds.
    ranked = sorted(clips, key=lambda clip: (takes[clip.speaker] < 6, digest(clip.speaker)))
    ranked.sort(key=lambda clip: len(clip.words) == 1)
    chosen = [
        replace(clip, words=(), samples=clip.samples[:_LONGEST_UNIVERSAL_CLIP])
        for clip in ranked[:_MOST_UNIVERSAL_CLIPS]
    ]
    heard = over_channels(hear_corpus(chosen, progress), progress)
    segments = [
        _WordFrames(
            each.speaker, version.frames[spoken], np.zeros(spoken.sum(), np.intp), voice_frames(version)[spoken]
        )
        for each in heard
        for version in each.versions
        for spoken in [ubm_frames(version)]
    ]
    progress("Channel compensation", 0, 1)
    part = _supervectors(segments, 1, _UNIVERSAL_COMPONENTS, _UNIVERSAL_DIRECTIONS)
    progress("Channel compensation", 1, 1)
    return World(DEFAULT, None, {**nested(**{"0": part}), **_network_centres(heard, [""], progress)})


def _word_segments(heard: AugmentedUtterance, models: WordModels) -> Iterator[tuple[str, _WordFrames]]:
    for version in heard.versions:
        assert version.alignment
        voice = voice_frames(version)
        for word, (start, end) in zip(version.words, version.alignment.spans, strict=True):
            if word in models:
                states = version.alignment.states[start:end] - models.states_of(word)[0]
                yield word, _WordFrames(heard.speaker, version.frames[start:end], states, voice[start:end])


def _supervectors(segments: Sequence[_WordFrames], states: int, components: int, directions: int) -> Arrays:
    frames, path = (
        np.concatenate([each.frames for each in segments]),
        np.concatenate([each.states for each in segments]),
    )
    mixtures = fit_mixtures(frames, path, states, components)
    statistics = [
        mixtures.statistics(each.frames, each.states, np.hstack([each.voice, each.voice**2])) for each in segments
    ]
    counts = np.stack([count for count, _ in statistics])
    sums, squares = np.split(np.stack([moments for _, moments in statistics]), 2, axis=3)
    total = counts.sum(axis=0)[..., None] + np.float32(1e-3)
    means = sums.sum(axis=0) / total
    variances = np.maximum(squares.sum(axis=0) / total - means**2, 0)
    # Drawn towards the word's average, so that a component with few frames does not rule the vector.
    deviations = np.sqrt(0.8 * variances + 0.2 * variances.mean(axis=(0, 1)) + np.float32(1e-6))

    nothing = np.zeros((0, means.size), np.float32)
    vectors = Supervectors(mixtures, means, deviations, nothing, nothing[:, 0]).from_statistics(counts, sums)
    speakers = np.array([each.speaker for each in segments])
    for speaker in set(speakers.tolist()):
        vectors[speakers == speaker] -= vectors[speakers == speaker].mean(axis=0)
    nap_directions, spread = principal_directions(vectors, directions)
    # Each is shrunk until it varies no more than the weakest of them.
    shares = 1 - np.sqrt((spread[-1] + 1e-9) / (spread + 1e-9))
    return Supervectors(mixtures, means, deviations, nap_directions, shares).arrays()


def _network_centres(heard: Sequence[AugmentedUtterance], names: Sequence[str], progress: Progress) -> Arrays:
    """The network's mean vector for each word: what is the word's, and not the speaker's."""
    network = shipped_network()
    vectors: dict[str, list[Floats]] = {name: [] for name in names}
    for index, each in enumerate(tracked(heard, "Network centres", progress)):
        version = each.versions[index % 2]
        voices = network.embed(version)
        for word, voice in zip(version.words or ("",), voices, strict=True):
            vectors.get(word, []).append(voice)
    return {
        "network": np.array(network.digest),
        "centres": np.stack([np.mean(vectors[name], axis=0) for name in names]),
    }
