"""A recording with several channels: one voice on all of them, or a side of the call on each."""

from itertools import permutations

import numpy as np

from ivr.audio import Floats, Samples
from ivr.audio.frames import frame_levels
from ivr.errors import InputError

_SIDES = {"left": 1, "right": 2}
_UNHEARD_DB = 25.0  # a channel this far under the loudest adds nothing to the mix
_OVER_NOISE_DB, _UNDER_PEAK_DB = 10.0, 15.0
_APART_DB = 15.0  # two microphones never differ so much on one voice
_FEWEST_FRAMES, _LEAST_SHARE = 6, 0.05
_WEAK_MIX = 0.3  # of the loudest channel's power: the other is empty, or has the opposite polarity


def channel_number(channel: int | str | None) -> int | None:
    """From 1, as people write it: a number, "left" or "right". None if no channel is named."""
    text = "" if channel is None else str(channel).strip().lower()
    if not text or text in _SIDES:
        return _SIDES.get(text)
    if len(text) > 2 or not text.isdecimal() or int(text) < 1:
        raise InputError(f"the channel must be left, right or a number from 1, not {text[:20]!r}")
    return int(text)


def mono(channels: Floats, name: str) -> Samples:
    """From (channels, samples). Refused where a mix would have several speakers in it."""
    if len(channels) == 1 or not channels.size:
        return np.asarray(channels[0])
    levels = [frame_levels(channel) for channel in channels]
    loudest = max(each.max(initial=-np.inf) for each in levels)
    heard = [each for each in levels if len(each) and each.max() > loudest - _UNHEARD_DB]
    if any(_speaks_alone(one, other) for one, other in permutations(heard, 2)):
        raise InputError(
            f"{name} has different sound on each channel, as the two sides of a call do; "
            f"set `channel` to the caller's (left, right, or 1 to {len(channels)}), or save that channel alone"
        )
    mix, powers = channels.mean(axis=0), np.vecdot(channels, channels)
    return np.asarray(mix if mix @ mix > _WEAK_MIX * powers.max() else channels[powers.argmax()])


def _speaks_alone(one: Floats, other: Floats) -> bool:
    """By frame levels, each against its own channel's peak, since the gains may differ."""
    speaks = one > max(one.max() - _UNDER_PEAK_DB, np.percentile(one, 10) + _OVER_NOISE_DB)
    alone = speaks & (one - one.max() > other - other.max() + _APART_DB)
    return bool(alone.sum() >= max(_FEWEST_FRAMES, _LEAST_SHARE * speaks.sum()))
