"""A published system's world: its own part, and a calibration."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ivr.scoring.arrays import Arrays
from ivr.scoring.hmm.world import World
from ivr.scoring.papers.method import Method
from ivr.scoring.papers.options import DtwOptions, HmmOptions, NodesOptions
from ivr.scoring.papers.sub_words import parts
from ivr.scoring.papers.system import METHODS
from ivr.training.hmm.worlds import AugmentedUtterance, hear_corpus, train_words, vocabulary
from ivr.training.manifest import Clip
from ivr.training.papers.calibration import fit_calibration, held_out_speakers
from ivr.training.papers.parts import dtw_part, hmm_part, nodes_part
from ivr.training.progress import Progress, silent, tracked

_LEAST_SPREAD = {"dtw": 0.29, "hmm": 0.37, "nodes": 0.32}
"""Between strangers' calls. A few world speakers seldom include two who sound alike on one handset; a site does."""


def dtw_world(clips: Sequence[Clip], words: Sequence[str], progress: Progress, options: DtwOptions) -> World:
    """It has no word models. Connected speech is cut into words by some that are then thrown away."""
    names = _checked_vocabulary(clips, words)
    wanted = [clip for clip in clips if not set(clip.words).isdisjoint(names)]
    if any(len(clip.words) > 1 for clip in wanted):
        heard = train_words(wanted, names, progress)[1]
    else:
        rng = np.random.default_rng(0)
        heard = [
            AugmentedUtterance(each.speaker, [each.versions[0], each.versions[0].over_random_channel(rng)])
            for each in tracked(hear_corpus(wanted, progress), "Simulated lines", progress)
        ]
    return World("dtw", None, calibrated("dtw", dtw_part, heard, names, options, progress))


def hmm_world(clips: Sequence[Clip], words: Sequence[str], progress: Progress, options: HmmOptions) -> World:
    if options.sub_words:
        clips, words = [replace(clip, words=parts(clip.words)) for clip in clips], parts(words)
    models, heard = train_words(clips, _checked_vocabulary(clips, words), progress)
    return World("hmm", models, calibrated("hmm", hmm_part, heard, models.names, options, progress))


def nodes_world(clips: Sequence[Clip], words: Sequence[str], progress: Progress, options: NodesOptions) -> World:
    models, heard = train_words(clips, _checked_vocabulary(clips, words), progress)
    return World("nodes", models, calibrated("nodes", nodes_part, heard, models.names, options, progress))


def _checked_vocabulary(clips: Sequence[Clip], words: Sequence[str]) -> list[str]:
    """Refuses a corpus that could not be calibrated on, before the long work."""
    names = vocabulary(clips, words)
    held_out_speakers(((clip.speaker, clip.words) for clip in clips), names)
    return names


def calibrated[T](
    system: str,
    part: Callable[[Sequence[AugmentedUtterance], Sequence[str], T], Arrays],
    heard: Sequence[AugmentedUtterance],
    names: Sequence[str],
    options: T,
    progress: Progress = silent,
) -> Arrays:
    """From each recording and its first copy over a simulated line."""
    heard = [AugmentedUtterance(each.speaker, each.versions[:2]) for each in heard]

    def method(speakers: Sequence[AugmentedUtterance]) -> Method:
        return METHODS[system](part(speakers, names, options))

    calibration = fit_calibration(heard, names, method, _LEAST_SPREAD[system], progress)
    progress("World", 0, 1)
    arrays = part(heard, names, options)
    progress("World", 1, 1)
    return {**arrays, **calibration.arrays()}
