"""VeriDat's protocol: four sets of speakers, and a mean error rate in which each speaker and gender counts alike."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from ivr.errors import InputError
from ivr.training.manifest import Clip
from ivr.training.rates import Trials

SHARES: Mapping[str, int] = {"client": 1, "world": 1, "impostor": 2, "development": 1}


def split_speakers(clips: Sequence[Clip], seed: int = 0, shares: Mapping[str, int] = SHARES) -> dict[str, list[Clip]]:
    """Each speaker's clips go to one set. Every set gets its share of each gender, whatever the order of the rows."""
    genders = {clip.speaker: clip.gender for clip in clips}
    if len(genders) < len(shares):
        raise InputError(f"{len(genders)} speakers cannot be split into {len(shares)} sets")
    rng = np.random.default_rng(seed)
    speakers = sorted(rng.permutation(sorted(genders)).tolist(), key=genders.__getitem__)
    # Dealing the sorted speakers out in turn spreads each set evenly along the genders.
    turns = sorted(((turn + 0.5) / share, name) for name, share in shares.items() for turn in range(share))
    order = [name for _, name in turns] if len(speakers) >= len(turns) else list(shares)
    sets = {speaker: order[index % len(order)] for index, speaker in enumerate(speakers)}
    return {name: [clip for clip in clips if sets[clip.speaker] == name] for name in shares}


def speaker_rates(trials: Trials) -> dict[str, float]:
    """Each claimed speaker's EER at a threshold of their own, for those who have both kinds of trial."""
    own = {str(speaker): trials[trials.claimed == speaker] for speaker in np.unique(trials.claimed)}
    return {speaker: each.curve().equal_error_rate() for speaker, each in own.items() if each.has_both}


def balanced_mean(rates: Mapping[str, float], genders: Mapping[str, str]) -> float:
    """The mean of each gender's mean. Speakers of unknown gender are a group of their own."""
    groups = defaultdict(list)
    for speaker, rate in rates.items():
        groups[genders[speaker]].append(rate)
    return float(np.mean([np.mean(group) for group in groups.values()]))
