"""Takes out of a recording what the line added to the caller's speech, before anything is measured in it."""

import numpy as np

from ivr.audio import Floats, Samples
from ivr.audio.frames import FRAME, frame_spectra, levels_of, stretches
from ivr.audio.talk import ducked, words_in_recording
from ivr.audio.tones import tone_frames

_HARMLESS_OFFSET = 0.01  # of the recording's peak
_CLIPPED = 0.02  # of the samples, at each of the two limits
_BASELINE = np.hanning(13)[1:-1] / 6  # over frames, so it follows nothing faster than 5 Hz
_SHORTEST_GAP = 8  # samples; fewer zeros running are the sound's own


def conditioned(samples: Samples) -> Samples:
    """With no offset, tones cut out and far talk turned down, so it may be shorter. Clean speech is left as it is."""
    samples = np.asarray(samples, np.float32)
    if not np.abs(samples).max(initial=0) <= 1:
        samples = np.nan_to_num(samples).clip(-1, 1)
    samples = without_offset(samples)
    spectra = frame_spectra(samples)
    tones = tone_frames(spectra)
    if tones.any():
        # Cut, not silenced: digital silence would pass for the noise floor. A last part-frame goes with its neighbour.
        kept = np.repeat(~np.append(tones, tones[-1]), FRAME)
        samples, spectra = samples.compress(kept[: len(samples)]), spectra[~tones]
    words = words_in_recording(levels_of(spectra)) if len(spectra) else None
    return samples if words is None else ducked(samples, words)


def without_offset(samples: Samples) -> Samples:
    """The offset may drift, and is absent from the gaps in which a phone sent nothing."""
    if len(samples) < FRAME or np.abs(_slow_part(samples)).max() <= _HARMLESS_OFFSET * np.abs(samples).max():
        return samples
    peak = 0.99 * np.abs(samples).max()
    if min(np.mean(samples >= peak), np.mean(samples <= -peak)) > _CLIPPED:
        return samples  # Any change would hide the clipping, of which the caller has to be told.
    sent = np.ones_like(samples)
    starts, ends = stretches(samples == 0)
    gaps = ends - starts >= _SHORTEST_GAP
    for start, end in zip(starts[gaps], ends[gaps], strict=True):
        sent[start:end] = 0
    offsets = _slow_part(samples) / np.maximum(_slow_part(sent), 1e-6)
    baseline = np.interp(np.arange(len(samples)), (np.arange(len(offsets)) + 0.5) * FRAME, offsets)
    return (samples - baseline.astype(np.float32) * sent).clip(-1, 1)


def _slow_part(samples: Samples) -> Floats:
    """One value for each whole frame."""
    means = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME).mean(axis=1)
    return np.convolve(means, _BASELINE)[len(_BASELINE) // 2 :][: len(means)].astype(np.float32)
