"""How a simulated caller understands prompts: by comparing what arrives with the sound files."""

import numpy as np

from ivr.audio import Floats, Samples
from ivr.audio.endpoint import FRAME, frame_levels
from ivr.dialog.prompts import PromptBook

_SOUND_DB = -56
_COMPARED_FRAMES = 150
_SHIFTS = (0, 1, 2, 3)  # a codec can lose a clip's faint first frames, or smear the last one of the clip before
_LEAD = 2
_LIKE_ENOUGH = 0.9


def is_sound(frame: Samples) -> bool:
    return bool(frame_levels(frame)[0] > _SOUND_DB)


class Ear:
    def __init__(self, prompts: PromptBook) -> None:
        self._clips = []
        for clips in prompts.clips.values():
            for name, clip in clips.items():
                # With the silence after it, so that "six" does not match the start of "sixty".
                shape = _shape(np.pad(clip, (0, FRAME)))[:_COMPARED_FRAMES].ravel()
                self._clips.append((name, len(clip) // FRAME, shape / np.linalg.norm(shape)))

    def understand(self, samples: Samples) -> list[str]:
        """The names of the clips in one prompt, up to any that was cut short."""
        padded = np.pad(samples, (_LEAD * FRAME, (_COMPARED_FRAMES + len(_SHIFTS)) * FRAME))
        sounds = np.flatnonzero(frame_levels(padded) > _SOUND_DB).tolist()
        heard = _shape(padded)
        names: list[str] = []
        position = 0
        while (onset := next((index for index in sounds if index >= position), None)) is not None:
            best = (0.0, "", 0)
            for start in (onset - _LEAD + shift for shift in _SHIFTS):
                ahead = heard[start : start + _COMPARED_FRAMES].ravel()
                norms = np.sqrt(np.cumsum(ahead * ahead)) + 1e-9
                for name, frames, shape in self._clips:
                    likeness = float(shape @ ahead[: len(shape)] / norms[len(shape) - 1])
                    best = max(best, (likeness, name, start + frames))
            if best[0] < _LIKE_ENOUGH:
                if names and onset < position + 2:  # the ring of the clip before
                    position = onset + 1
                    continue
                break
            names.append(best[1])
            position = best[2]
        return names


def _shape(samples: Samples) -> Floats:
    """Compressed magnitude spectra, shape (frames, 32)."""
    spectra = np.abs(np.fft.rfft(samples.reshape(-1, FRAME) * np.hanning(FRAME)))[:, 4:68]
    return np.asarray(np.sqrt(spectra.reshape(-1, 32, 2).sum(axis=2)), np.float32)
