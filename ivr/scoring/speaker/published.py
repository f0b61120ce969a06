"""A large published speaker model as a third opinion: a WeSpeaker or 3D-Speaker ONNX file."""

import json
import re
from pathlib import Path

import numpy as np
import soxr

from ivr.audio import RATE, Floats, Samples
from ivr.errors import InputError
from ivr.scoring.arrays import unit
from ivr.scoring.bundle import Bundle, bundle
from ivr.scoring.speaker.extractor import Embeddings
from ivr.scoring.speaker.network import open_model
from ivr.scoring.utterance import Utterance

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
    name, augmented = "published", False

    def __init__(self, name: str) -> None:
        try:
            import kaldi_native_fbank
        except ImportError as error:
            raise InputError(f"to use a published model, {_EXTRA}") from error
        self.path = locate(name)
        self._session, self.stamp = open_model(self.path)
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 3 or inputs[0].shape[2] != _MEL_BANDS:
            raise InputError(
                f"{self.path} does not take (batch, frames, {_MEL_BANDS}) filter banks, as a speaker model does"
            )
        self._input = inputs[0].name
        self._kaldi, self._options = kaldi_native_fbank, kaldi_native_fbank.FbankOptions()
        self._options.frame_opts.dither, self._options.mel_opts.num_bins = 0, _MEL_BANDS
        # WeSpeaker trains on 16-bit sample values under a Hamming window, and its exports name their output "embs".
        # 3D-Speaker trains on samples within 1 under Kaldi's own window.
        framework = self._session.get_modelmeta().custom_metadata_map.get("framework")
        wespeaker = framework == "wespeaker" if framework else self._session.get_outputs()[0].name == "embs"
        self._scale, self._options.frame_opts.window_type = (2**15, "hamming") if wespeaker else (1, "povey")

    @property
    def calibration_path(self) -> Path:
        return self.path.with_suffix(".calibration.json")

    def calibrated(self) -> Bundle:
        """The shipped numbers, with the weights that `voicelatch calibrate` fitted for this model."""
        try:
            fields = json.loads(self.calibration_path.read_bytes().replace(b'"adapted*', b'"supervector*'))
            numbers = Bundle.model_validate(bundle().model_dump() | {"calibration": fields["weights"]})
            fitted_with = fields["model"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"cannot read {self.calibration_path}; fit it with `voicelatch calibrate`") from error
        if fitted_with != self.stamp:
            raise InputError(f"{self.calibration_path} was fitted with another model: run `voicelatch calibrate` again")
        return numbers

    def extract(self, utterance: Utterance) -> Embeddings:
        return Embeddings(self.embed(utterance.samples)[None])

    def embed(self, samples: Samples) -> Floats:
        return unit(np.nan_to_num(self._session.run(None, {self._input: self.filter_banks(samples)[None]})[0].ravel()))

    def filter_banks(self, samples: Samples) -> Floats:
        """(frames, bands) as the model's makers compute them, less their mean."""
        bank = self._kaldi.OnlineFbank(self._options)
        looped = np.resize(samples, max(len(samples), _FEWEST_SAMPLES))
        bank.accept_waveform(_MODEL_RATE, soxr.resample(looped, RATE, _MODEL_RATE) * self._scale)
        bank.input_finished()
        frames: Floats = np.stack([bank.get_frame(index) for index in range(bank.num_frames_ready)])
        frames -= frames.mean(axis=0)
        return frames
