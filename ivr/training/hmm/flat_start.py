"""The flat start that all HMM training begins with: speech is divided evenly among its words' states."""

from collections.abc import Mapping, Sequence

import numpy as np

from ivr.audio import Indices
from ivr.scoring.hmm.chains import Example
from ivr.scoring.hmm.models import SharedStates, state_ranges


def flat_start(examples: Sequence[Example], lengths: Mapping[str, int], shared: SharedStates) -> list[Indices]:
    """The state of each frame of each example. `lengths` gives each word's number of states."""
    ranges = state_ranges(list(lengths), np.array([*lengths.values()]), shared.first_word)
    paths = []
    for example in examples:
        states = np.concatenate([ranges.get(word, [shared.filler] * shared.filler_nodes) for word in example.words])
        frames = np.arange(len(example.frames))
        spoken = frames[example.speech] if example.speech is not None and example.speech.any() else frames
        path = np.select([frames < spoken[0], frames > spoken[-1]], [shared.leading, shared.trailing], shared.pause)
        # The offset differs from example to example, so that a chain longer than its word has frames for every state.
        places = (np.arange(len(spoken)) + len(frames) * 0.618 % 1) / len(spoken)
        path[spoken] = states[(places * len(states)).astype(np.intp)]
        paths.append(path)
    return paths
