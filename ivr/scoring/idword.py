"""Whose ID word a caller said, by word and voice together. The answer is a claim, and never a proof."""

import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from ivr.audio import Floats, Samples
from ivr.audio.features import FRAME_RATE, cepstra, deltas, fine_bands
from ivr.audio.quality import widened
from ivr.audio.simulation import SimulatedChannel
from ivr.errors import InputError
from ivr.scoring.answer import Answer
from ivr.scoring.arrays import unit
from ivr.scoring.bundle import bundle
from ivr.scoring.dtw import frame_distances, warped_distance

type Contour = NDArray[np.int8]
"""(frames, dimensions): how one take sounds, at 50 frames a second. Bytes keep a large directory small."""

type Hear = Callable[[Samples, Sequence[str]], Answer]

SHORTLIST = 400
_NEAREST_TAKES = 2
_STRETCH_COST = 0.1
_OUTLINE_PARTS = 6

_CEPSTRA = 14
_LIFTER = np.sqrt([0.25, *range(1, _CEPSTRA)], dtype=np.float32)
_NOISE_FLOOR = np.float32(0.03)  # 15 dB under the speech's mean: only the peaks survive every line.
_QUIETEST_FRAME = 10 ** (-25 / 10)  # Of the loudest: under it lie breaths and a room's echo.
_MEAN_SHARE = np.float32(0.8)
_LONGEST_FRAMES = 3 * FRAME_RATE
_STEPS_A_UNIT = 100

_FORMAT = b"VLI\x01"
_HEADER = struct.Struct("<4s32sHH")  # format, stamp, width of the voice, takes


@dataclass(frozen=True, eq=False)
class IdWord:
    """Derived from its takes, and made again from them when `stamp` is not the engine's."""

    stamp: str
    voice: Floats
    outline: Floats
    """The word as one unit vector: crude, but a whole directory is compared in one product."""
    contours: Sequence[Contour]

    @classmethod
    def of(cls, stamp: str, answers: Sequence[Answer]) -> IdWord:
        contours = [_contour(answer) for answer in answers]
        voice = unit(np.sum([answer.voice for answer in answers], axis=0))
        return cls(stamp, voice, unit(np.sum([_outline(contour) for contour in contours], axis=0)), contours)

    def likeness(self, said: IdWord) -> float:
        """Of one take to this ID word: the voices' cosine less the warped distance to its nearest takes."""
        own, other = (np.concatenate(each.contours, dtype=np.float32) for each in (self, said))
        costs = frame_distances(own, other) * np.float32(1 / _STEPS_A_UNIT)
        distances, start = [], 0
        for contour in self.contours:
            distances.append(warped_distance(costs[start : start + len(contour)], _STRETCH_COST))
            start += len(contour)
        nearest = sorted(distances)[:_NEAREST_TAKES]
        return bundle().id_words.voice_weight * float(self.voice @ said.voice) - sum(nearest) / len(nearest)

    def to_bytes(self) -> bytes:
        header = _HEADER.pack(_FORMAT, self.stamp.encode(), len(self.voice), len(self.contours))
        lengths = np.array([len(contour) for contour in self.contours], "<u2")
        vectors = np.concatenate([self.voice, self.outline]).astype("<f4")
        return b"".join([header, vectors.tobytes(), lengths.tobytes(), *(each.tobytes() for each in self.contours)])

    @classmethod
    def from_bytes(cls, data: bytes) -> IdWord:
        try:
            tag, stamp, width, takes = _HEADER.unpack_from(data)
            vectors = np.frombuffer(data, "<f4", width + _OUTLINE_PARTS * _CEPSTRA, _HEADER.size)
            lengths = np.frombuffer(data, "<u2", takes, _HEADER.size + vectors.nbytes)
            ends = list(accumulate(lengths.tolist()))
            steps = np.frombuffer(data, np.int8, offset=_HEADER.size + vectors.nbytes + lengths.nbytes)
            frames = steps.reshape(ends[-1], 2 * _CEPSTRA)
        except (struct.error, ValueError, IndexError) as error:
            raise InputError("a stored ID word is damaged") from error
        if tag != _FORMAT:
            raise InputError("a stored ID word is damaged, or comes from a newer release")
        contours = [frames[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        return cls(stamp.rstrip(b"\0").decode(errors="replace"), vectors[:width], vectors[width:], contours)


def id_word(hear: Hear, stamp: str, takes: Sequence[Samples]) -> IdWord:
    """The voice is also heard over a simulated channel for each take, to depend less on the enrolment's own."""
    answers = [hear(take, ()) for take in takes]
    if not answers or not all(answer.quality.has_speech for answer in answers):
        raise InputError("an ID word needs takes with speech in them")
    word = IdWord.of(stamp, answers)
    rng = np.random.default_rng([len(take) for take in takes])
    answers += [hear(SimulatedChannel.random(rng).carry(answer.samples, rng), ()) for answer in answers]
    return IdWord(word.stamp, unit(np.sum([answer.voice for answer in answers], axis=0)), word.outline, word.contours)


class IdWordIndex:
    """The ID words of a site's users, by their numbers. Safe to share between threads."""

    def __init__(self, hear: Hear, stamp: str, words: Mapping[int, IdWord]) -> None:
        if any(word.stamp != stamp for word in words.values()):
            raise ValueError("an ID word from another world must be rebuilt before it is used")
        self._hear, self._words = hear, list(words.items())
        self._voices = np.array([word.voice for word in words.values()])
        self._outlines = np.array([word.outline for word in words.values()])
        warped_distance(np.zeros((1, 1), np.float32))  # Loads the compiled loop before a caller has to wait for it.

    def identify(self, samples: Samples, *, clearly: bool = False) -> int | None:
        """The owner's number, or None if it is nobody's ID word. `clearly` asks as much as of a user's own takes."""
        answer = self._hear(samples, ())
        if not answer.quality.has_speech:
            return None
        said = IdWord.of("", [answer])
        likeness = {owner: word.likeness(said) for owner, word in self._shortlist(said)}
        best = max(likeness, key=likeness.__getitem__, default=None)
        least = bundle().id_words.confusable_above if clearly else bundle().id_words.somebody_above
        return best if best is not None and likeness[best] > least else None

    def confusable(self, answers: Sequence[Answer], owner: int | None = None) -> bool:
        """Whether new takes are too like somebody else's ID word. Another voice may well have the same name."""
        if not answers:
            return False
        each_take = [IdWord.of("", [answer]) for answer in answers]
        limit = bundle().id_words.confusable_above
        if len(answers) > 1:
            # Takes that vary a lot are lost to anybody who is as near to them as they are to each other.
            limit = min(limit, max(float(_pair_likeness(answers).max(axis=1).mean()), bundle().id_words.somebody_above))
        rivals = (word for number, word in self._shortlist(IdWord.of("", answers)) if number != owner)
        return any(np.mean([word.likeness(said) for said in each_take]) > limit for word in rivals)

    def _shortlist(self, said: IdWord) -> list[tuple[int, IdWord]]:
        if len(self._words) <= SHORTLIST:
            return self._words
        rough = self._voices @ said.voice + self._outlines @ said.outline
        return [self._words[index] for index in np.argpartition(-rough, SHORTLIST)[:SHORTLIST].tolist()]


def odd_one_out(answers: Sequence[Answer]) -> int | None:
    """Which of three or more takes is another word than the rest. None also where no two of them agree."""
    nearest = _pair_likeness(answers).max(axis=1)
    odd, numbers = int(nearest.argmin()), bundle().id_words
    return odd if nearest[odd] < min(numbers.another_word_below, nearest.max() - numbers.another_word_gap) else None


def _pair_likeness(answers: Sequence[Answer]) -> NDArray[np.float64]:
    """(takes, takes), with minus infinity for each take and itself."""
    takes = [IdWord.of("", [answer]) for answer in answers]
    return np.array([[-np.inf if one is other else one.likeness(other) for other in takes] for one in takes])


def _contour(answer: Answer) -> Contour:
    power = np.exp(fine_bands(answer.spectra))
    loudness = power.mean(axis=1) * answer.quality.speech
    speech = loudness >= _QUIETEST_FRAME * loudness.max()
    frames = cepstra(np.log(power + _NOISE_FLOOR), _CEPSTRA)
    frames = (frames - _MEAN_SHARE * frames[speech].mean(axis=0)) * _LIFTER
    frames = np.hstack([frames, 2 * deltas(frames)])[widened(speech, 2)][:_LONGEST_FRAMES:2]
    steps = frames * (_STEPS_A_UNIT / np.linalg.norm(frames, axis=1).mean())
    contour: Contour = np.rint(steps).clip(-127, 127).astype(np.int8)
    return contour


def _outline(contour: Contour) -> Floats:
    """The cepstra summed over a few overlapping parts of the word, however long it is."""
    places = (np.arange(len(contour)) + 0.5) * _OUTLINE_PARTS / len(contour) - 0.5
    weights = np.maximum(1 - np.abs(places - np.arange(_OUTLINE_PARTS)[:, None]), 0).astype(np.float32)
    return unit((weights @ contour[:, :_CEPSTRA]).ravel())
