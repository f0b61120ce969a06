"""How a simulated caller understands prompts: by comparing what arrives with the sound files."""

from functools import cache
from pathlib import Path

import numpy as np

from ivr.audio import Floats, Samples
from ivr.audio.frames import FRAME, frame_levels
from ivr.dialog.prompts import RECORDED, SYNTHESISED, PromptBook

_SOUND_DB = -56
_SOUND_ENERGY = FRAME * 10 ** (_SOUND_DB / 10)
_COMPARED_FRAMES = 150
_SHIFTS = range(6)  # a codec can lose a clip's faint first frames, or smear the last one of the clip before
_LEAD = 4
_LIKE_ENOUGH = 0.9


def is_sound(frame: Samples) -> bool:
    return bool(frame.dot(frame) > _SOUND_ENERGY)


class Ear:
    def __init__(self, prompts: PromptBook) -> None:
        clips = [(name, clip) for language in prompts.clips.values() for name, clip in language.items()]
        self._clips = [(name, len(clip) // FRAME) for name, clip in clips]
        # With the silence after it, so that "six" does not match the start of "sixty".
        shapes = [_shape(np.pad(clip, (0, FRAME)))[:_COMPARED_FRAMES] for _, clip in clips]
        self._last_frames = np.array([len(shape) - 1 for shape in shapes])
        self._shapes = np.stack(
            [
                np.pad(shape, ((0, _COMPARED_FRAMES - len(shape)), (0, 0))).ravel() / np.linalg.norm(shape)
                for shape in shapes
            ]
        )

    def understand(self, samples: Samples) -> list[str]:
        """The names of the clips in one prompt, up to any that was cut short."""
        padded = np.pad(samples, (_LEAD * FRAME, 0))
        sounds = np.flatnonzero(frame_levels(padded) > _SOUND_DB).tolist()
        heard = np.pad(_shape(padded), ((0, _COMPARED_FRAMES + len(_SHIFTS)), (0, 0)))
        names: list[str] = []
        position = 0
        while (onset := next((index for index in sounds if index >= position), None)) is not None:
            ahead = np.stack([heard[onset - _LEAD + shift :][:_COMPARED_FRAMES] for shift in _SHIFTS])
            norms = np.sqrt(np.vecdot(ahead, ahead).cumsum(axis=1)) + 1e-9
            likeness = ahead.reshape(len(_SHIFTS), -1) @ self._shapes.T / norms[:, self._last_frames]
            shift, clip = np.unravel_index(likeness.argmax(), likeness.shape)
            if likeness[shift, clip] < _LIKE_ENOUGH:
                if names and onset < position + 2:  # the ring of the clip before
                    position = onset + 1
                    continue
                break
            name, frames = self._clips[clip]
            names.append(name)
            position = onset - _LEAD + _SHIFTS[shift] + frames
        return names


def ear_for(data: Path) -> Ear:
    """For the prompts of the site in this folder."""
    has_own = (data / SYNTHESISED).exists() or (data / RECORDED).exists()
    return Ear(PromptBook.load(data)) if has_own else shipped_ear()


@cache
def shipped_ear() -> Ear:
    return Ear(PromptBook.load())


def _shape(samples: Samples) -> Floats:
    """Compressed magnitude spectra, shape (frames, 32)."""
    spectra = np.abs(np.fft.rfft(samples.reshape(-1, FRAME) * np.hanning(FRAME)))[:, 4:68]
    return np.asarray(np.sqrt(spectra.reshape(-1, 32, 2).sum(axis=2)), np.float32)
