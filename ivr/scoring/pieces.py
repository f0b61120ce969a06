"""Cuts a caller's side of a conversation into pieces that each hold about the same amount of speech."""

import numpy as np

from ivr.audio import RATE, Samples
from ivr.audio.conditioning import conditioned
from ivr.audio.features import FRAME_RATE, HOP
from ivr.audio.quality import widened
from ivr.scoring.utterance import Utterance

PIECE_SECONDS = 2
_PAUSE_FRAMES = 10
"""On each side. A shorter pause is part of the speech."""
_LEAST_SNR = 9.0
_LEAST_STEP, _LONGEST = RATE // 4, 8 * RATE


class Pieces:
    """It holds only the audio of the piece in hand."""

    def __init__(self) -> None:
        self._parts: list[Samples] = []
        self._wanted = PIECE_SECONDS * RATE

    def add(self, samples: Samples) -> Samples | None:
        """A piece, if these samples complete one."""
        self._parts.append(samples)
        self._wanted -= len(samples)
        if self._wanted > 0:
            return None
        held = np.concatenate(self._parts)[-_LONGEST:]
        if not (spoken := _speech_frames(held)):
            self._parts, self._wanted = [held[-_LEAST_STEP:]], PIECE_SECONDS * RATE - _LEAST_STEP
            return None
        missing = PIECE_SECONDS * FRAME_RATE - spoken
        if missing > _PAUSE_FRAMES:
            self._parts, self._wanted = [held], max(missing * HOP, _LEAST_STEP)
            return None
        self._parts, self._wanted = [], PIECE_SECONDS * RATE
        return held

    def rest(self) -> Samples | None:
        """What there is, if that is half a piece. A challenge is often shorter than a whole one."""
        held = np.concatenate([np.zeros(0, np.float32), *self._parts])[-_LONGEST:]
        self._parts, self._wanted = [], PIECE_SECONDS * RATE
        return held if 2 * _speech_frames(held) >= PIECE_SECONDS * FRAME_RATE else None


def _speech_frames(samples: Samples) -> int:
    quality = Utterance.of(conditioned(samples), ()).quality
    usable = quality.has_speech and quality.snr >= _LEAST_SNR
    return int(np.count_nonzero(widened(quality.speech, _PAUSE_FRAMES))) if usable else 0
