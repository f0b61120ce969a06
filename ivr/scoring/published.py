"""A large published speaker model as a third opinion: a WeSpeaker or 3D-Speaker ONNX file."""

import re
from pathlib import Path

import numpy as np
import soxr

from ivr.audio import RATE, Floats, Samples
from ivr.errors import InputError
from ivr.scoring.arrays import unit
from ivr.scoring.embedding import open_model

_MODEL_RATE, _MEL_BANDS = 16000, 80
_FEWEST_SAMPLES = RATE // 2
"""Shorter audio is looped: these networks pool over time after halving it several times."""
_EXTRA = 'install the "published" extra: pip install ".[published]"'


def locate(name: str) -> Path:
    """The ONNX file that the setting names: itself, or the one in a Hugging Face repository, downloaded once."""
    path = Path(name).expanduser()
    if path.exists() or name.lower().endswith(".onnx") or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        return path
    try:
        from huggingface_hub import snapshot_download
    except ImportError as error:
        raise InputError(f"to download {name}, {_EXTRA}") from error
    for offline in (True, False):  # A copy that is already here keeps start-up independent of the network.
        try:
            found = sorted(
                Path(snapshot_download(name, allow_patterns="*.onnx", local_files_only=offline)).rglob("*.onnx")
            )
        except Exception as error:  # The hub's client passes on whatever its HTTP library raises.
            if offline:
                continue
            raise InputError(f"{name} is not a file, and downloading it from Hugging Face failed: {error}") from error
        if len(found) == 1:
            return found[0]
    raise InputError(f"the repository {name} has {len(found)} ONNX files: download the one you want, and name that")


class PublishedModel:
    def __init__(self, name: str) -> None:
        try:
            import kaldi_native_fbank
        except ImportError as error:
            raise InputError(f"to use a published model, {_EXTRA}") from error
        self.path = locate(name)
        self._session, self.digest = open_model(self.path)
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 3 or inputs[0].shape[2] != _MEL_BANDS:
            raise InputError(
                f"{self.path} does not take (batch, frames, {_MEL_BANDS}) filter banks, as a speaker model does"
            )
        self._input = inputs[0].name
        self._kaldi, self._options = kaldi_native_fbank, kaldi_native_fbank.FbankOptions()
        self._options.frame_opts.dither, self._options.mel_opts.num_bins = 0, _MEL_BANDS

    @property
    def calibration_path(self) -> Path:
        return self.path.with_suffix(".calibration.json")

    def voice(self, samples: Samples) -> Floats:
        bank = self._kaldi.OnlineFbank(self._options)
        looped = np.resize(samples, max(len(samples), _FEWEST_SAMPLES))
        bank.accept_waveform(_MODEL_RATE, soxr.resample(looped, RATE, _MODEL_RATE))
        bank.input_finished()
        frames = np.stack([bank.get_frame(index) for index in range(bank.num_frames_ready)])
        return unit(
            np.nan_to_num(self._session.run(None, {self._input: (frames - frames.mean(axis=0))[None]})[0].ravel())
        )
