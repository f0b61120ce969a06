"""The small embedding network, under ONNX Runtime."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from ivr.audio import Floats
from ivr.audio.features import fine_bands
from ivr.errors import InputError
from ivr.scoring.arrays import digest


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

    def voices(self, spectra: Floats, masks: NDArray[np.bool_]) -> Floats:
        """(pieces, width) for (pieces, frames) masks. Frames that no mask has are not even heard."""
        heard = masks.any(axis=0)
        inputs = {"bands": fine_bands(spectra)[heard], "masks": masks[:, heard].astype(np.float32)}
        voices: Floats = self._session.run(None, inputs)[0]
        return voices
