"""Takes out of a recording what the line added to the caller's speech, before anything is measured in it."""

import numpy as np

from ivr.audio import Floats, Samples
from ivr.audio.frames import FRAME, frame_spectra, stretches
from ivr.audio.tones import tone_frames

_HARMLESS_OFFSET = 0.01  # of the recording's peak
_BASELINE = np.hanning(13)[1:-1] / 6  # over frames, so it follows nothing faster than 5 Hz
_SHORTEST_GAP = 8  # samples; fewer zeros running are the sound's own


def conditioned(samples: Samples) -> Samples:
    """Without any offset, and with tones cut out, so it may be shorter. Clean speech comes back as it is."""
    samples = np.asarray(samples, np.float32)
    if not (peak := np.abs(samples).max(initial=0)) <= 1:
        samples, peak = np.nan_to_num(samples).clip(-1, 1), 1
    if len(samples) < FRAME:
        return samples
    if np.abs(_slow_part(samples)).max() > _HARMLESS_OFFSET * peak:
        samples = _without_offset(samples)
    tones = tone_frames(frame_spectra(samples))
    if not tones.any():
        return samples
    # Cut, not silenced: digital silence would pass for the noise floor. The last part-frame goes with its neighbour.
    kept = np.repeat(~np.append(tones, tones[-1]), FRAME)
    return samples.compress(kept[: len(samples)])


def _slow_part(samples: Samples) -> Floats:
    """One value for each whole frame."""
    means = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME).mean(axis=1)
    return np.convolve(means, _BASELINE)[len(_BASELINE) // 2 :][: len(means)].astype(np.float32)


def _without_offset(samples: Samples) -> Samples:
    """The offset may drift, and is absent from the gaps in which a phone sent nothing."""
    sent = np.ones_like(samples)
    starts, ends = stretches(samples == 0)
    gaps = ends - starts >= _SHORTEST_GAP
    for start, end in zip(starts[gaps], ends[gaps], strict=True):
        sent[start:end] = 0
    offsets = _slow_part(samples) / np.maximum(_slow_part(sent), 1e-6)
    baseline = np.interp(np.arange(len(samples)), (np.arange(len(offsets)) + 0.5) * FRAME, offsets)
    return (samples - baseline.astype(np.float32) * sent).clip(-1, 1)
