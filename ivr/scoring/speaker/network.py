"""The built-in embedding network, under ONNX Runtime: an x-vector (Snyder et al. 2018) for each word."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from ivr.audio import Floats
from ivr.audio.features import fine_bands
from ivr.audio.quality import widened
from ivr.errors import InputError
from ivr.scoring.arrays import digest, unit
from ivr.scoring.hmm.world import World
from ivr.scoring.speaker.extractor import Embeddings
from ivr.scoring.utterance import Utterance

logger = logging.getLogger(__name__)

_LEAD, _TAIL = 2, 3
"""Frames around a word that the network hears too."""


def open_model(path: Path) -> tuple[Any, str]:
    """A session that keeps to its caller's thread, and the file's digest."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        model = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from error
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"]), digest(model)
    except Exception as error:  # ONNX Runtime's errors have no common base of their own.
        raise InputError(f"{path} is damaged, or is not an ONNX model: {error}") from error


class Network:
    def __init__(self, path: Path) -> None:
        self._session, self.digest = open_model(path)

    def embed(self, utterance: Utterance) -> Floats:
        """(segments, width). Frames outside the segments are not even heard."""
        masks = _segment_masks(utterance)
        heard = masks.any(axis=0)
        inputs = {"bands": fine_bands(utterance.spectra)[heard], "masks": masks[:, heard].astype(np.float32)}
        vectors: Floats = self._session.run(None, inputs)[0]
        return vectors


def _segment_masks(utterance: Utterance) -> NDArray[np.bool_]:
    """(segments, frames)."""
    if not utterance.alignment:
        return widened(utterance.quality.speech, 4)[None]
    frames, spans = np.arange(len(utterance.frames)), utterance.alignment.spans
    return (frames >= spans[:, :1] - _LEAD) & (frames < spans[:, 1:] + _TAIL)


def centres_of(world: World) -> dict[str, Floats]:
    """The network's mean vector for each word, or for any speech under the empty word."""
    return dict(zip(world.words.names if world.words else ("",), world.arrays["centres"], strict=True))


class NetworkExtractor:
    """Each vector is centred on the world's mean for its word: that much is the word's, and not the speaker's."""

    name, augmented = "network", True

    def __init__(self, world: World, network: Network, usual: Mapping[str, Floats]) -> None:
        """`usual` are the centres to use where the world has none that this network made."""
        own = centres_of(world)
        current = str(world.arrays["network"]) == network.digest
        self._network, self.stamp = network, network.digest
        self._centres = {**usual, **own} if current else usual
        if lacking := own.keys() - self._centres.keys():
            logger.warning(
                "The world for %r was trained with an earlier network. Train it again for the best accuracy.",
                " ".join(sorted(lacking)),
            )

    def extract(self, utterance: Utterance) -> Embeddings:
        words = utterance.words if utterance.alignment else ("",)
        centres = [self._centres.get(word, self._centres[""]) for word in words]
        return Embeddings(unit(self._network.embed(utterance) - centres))
