"""A large published speaker model for a second opinion: a WeSpeaker or 3D-Speaker ONNX file."""

import re
from contextlib import suppress
from pathlib import Path
from weakref import WeakKeyDictionary

import kaldi_native_fbank
import numpy as np
import soxr

from ivr.audio import RATE, Floats, Samples
from ivr.audio.conditioning import conditioned
from ivr.errors import InputError
from ivr.hub import hub
from ivr.scoring.answer import Answer
from ivr.scoring.arrays import unit
from ivr.scoring.speaker.network import open_model

_MODEL_RATE, _MEL_BANDS = 16000, 80
_FEWEST_SAMPLES = RATE // 2
"""Shorter audio is looped: these networks pool over time after halving it several times."""


def is_repository(name: str) -> bool:
    return not name.lower().endswith(".onnx") and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) is not None


def fetch(repository: str, cache: Path | None, *, download: bool) -> Path:
    """The ONNX file of a Hugging Face repository. A copy that is here already is never replaced."""

    def onnx_files(*, local: bool) -> list[Path]:
        folder = hub().snapshot_download(repository, allow_patterns="*.onnx", cache_dir=cache, local_files_only=local)
        return sorted(Path(folder).rglob("*.onnx"))

    found: list[Path] = []
    with suppress(OSError):
        found = onnx_files(local=True)
    if not (found or download):
        raise InputError(f"{repository} has not been downloaded yet")
    try:
        found = found or onnx_files(local=False)
    except Exception as error:  # The hub's client passes on whatever its HTTP library raises.
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"{repository} could not be downloaded from Hugging Face: {cause}") from error
    if len(found) != 1:
        raise InputError(f"{repository} has {len(found)} ONNX files. Download the one that you want, and name that")
    return found[0]


class PublishedModel:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._heard: WeakKeyDictionary[Answer, Floats] = WeakKeyDictionary()
        self._session, self.stamp = open_model(self.path)
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 3 or inputs[0].shape[2] != _MEL_BANDS:
            raise InputError(
                f"{self.path} does not take (batch, frames, {_MEL_BANDS}) filter banks, as a speaker model does"
            )
        self._input = inputs[0].name
        self._options = kaldi_native_fbank.FbankOptions()
        self._options.frame_opts.dither, self._options.mel_opts.num_bins = 0, _MEL_BANDS
        # WeSpeaker trains on 16-bit sample values under a Hamming window, and its exports name their output "embs".
        # 3D-Speaker trains on samples within 1 under Kaldi's own window.
        framework = self._session.get_modelmeta().custom_metadata_map.get("framework")
        wespeaker = framework == "wespeaker" if framework else self._session.get_outputs()[0].name == "embs"
        self._scale, self._options.frame_opts.window_type = (2**15, "hamming") if wespeaker else (1, "povey")

    @classmethod
    def named(cls, name: str) -> PublishedModel:
        """A file, or a repository to download now."""
        path = Path(name).expanduser()
        return cls(fetch(name, None, download=True) if is_repository(name) and not path.exists() else path)

    def vector(self, answer: Answer) -> Floats:
        """Worked out once, however often the answer is weighed."""
        if answer not in self._heard:
            self._heard[answer] = self.embed(answer.samples)
        return self._heard[answer]

    def embed(self, samples: Samples) -> Floats:
        return unit(
            np.nan_to_num(
                self._session.run(None, {self._input: self.filter_banks(conditioned(samples))[None]})[0].ravel()
            )
        )

    def filter_banks(self, samples: Samples) -> Floats:
        """(frames, bands) as the model's makers compute them, less their mean."""
        bank = kaldi_native_fbank.OnlineFbank(self._options)
        looped = np.resize(samples, max(len(samples), _FEWEST_SAMPLES))
        bank.accept_waveform(_MODEL_RATE, soxr.resample(looped, RATE, _MODEL_RATE) * self._scale)
        bank.input_finished()
        frames: Floats = np.stack([bank.get_frame(index) for index in range(bank.num_frames_ready)])
        frames -= frames.mean(axis=0)
        return frames
