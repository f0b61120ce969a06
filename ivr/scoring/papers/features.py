"""Cepstral feature types, named as HTK names them: "LPC-E-D-A-N"."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ivr.audio import Floats
from ivr.audio.compiled import kernel
from ivr.audio.features import WINDOW, cepstra, log_relative, with_deltas
from ivr.scoring.hmm.words import half_centred
from ivr.scoring.utterance import Utterance

LPC_ORDER = 14
_WHITE_NOISE = 1e-5
"""Added to the autocorrelation's peak, so that a pure tone or digital silence still has a stable predictor."""


@dataclass(frozen=True)
class FeatureType:
    lpc: bool
    qualifiers: frozenset[str]
    """E: energy. 0: the 0th cepstrum. D, A: deltas and their deltas. N: no absolute E or 0. Z: less half the mean."""
    coefficients: int

    @classmethod
    def parse(cls, name: str, coefficients: int = LPC_ORDER) -> FeatureType:
        base, *rest = name.upper().replace("_", "-").split("-")
        qualifiers = frozenset(rest)
        if base not in ("LPC", "MFCC") or not qualifiers <= set("E0DANZ"):
            raise ValueError("give LPC or MFCC, then any of -E, -0, -D, -A, -N and -Z")
        if "0" in qualifiers and (base == "LPC" or "E" in qualifiers):
            raise ValueError("-0 is for MFCC, in place of -E")
        if qualifiers & {"A", "N"} and "D" not in qualifiers:
            raise ValueError("-A and -N need -D")
        if "N" in qualifiers and not qualifiers & {"E", "0"}:
            raise ValueError("-N needs -E or -0")
        return cls(base == "LPC", qualifiers, coefficients)

    def frames(self, utterance: Utterance) -> Floats:
        """(frames, dimensions). Both energy terms are relative to the level of the speech."""
        if self.lpc:
            static = lpc_cepstra(utterance.spectra @ _autocorrelation_basis(), self.coefficients)
        else:
            static = cepstra(utterance.bands, self.coefficients + 1)
        if "E" in self.qualifiers:
            static[:, :1] = log_relative(utterance.spectra.sum(axis=1, keepdims=True))
        if "Z" in self.qualifiers:
            static = half_centred(static, utterance.quality.speech)
        if not self.qualifiers & {"E", "0"}:
            static = static[:, 1:]
        frames = with_deltas(static, len(self.qualifiers & {"D", "A"}))
        return frames[:, 1:] if "N" in self.qualifiers else frames


@cache
def _autocorrelation_basis() -> Floats:
    """(bins, LPC_ORDER + 1): the first lags of a power spectrum's inverse transform."""
    return np.fft.irfft(np.eye(WINDOW // 2 + 1))[:, : LPC_ORDER + 1].astype(np.float32)


@kernel
def lpc_cepstra(autocorrelations: Floats, count: int) -> Floats:
    """(frames, count + 1) of each frame's all-pole model, by Levinson and Durbin. The 0th is left at zero."""
    order = autocorrelations.shape[1] - 1
    result = np.zeros((len(autocorrelations), count + 1), np.float32)
    predictor, previous = np.zeros(max(order, count) + 1), np.zeros(order + 1)
    for frame in range(len(autocorrelations)):
        lags, cepstrum = autocorrelations[frame], result[frame]
        error = lags[0] * (1 + _WHITE_NOISE) + 1e-20
        for step in range(1, order + 1):
            residue = np.float64(lags[step])
            for lag in range(1, step):
                previous[lag] = predictor[lag]
                residue -= predictor[lag] * lags[step - lag]
            predictor[step] = reflection = residue / error
            for lag in range(1, step):
                predictor[lag] -= reflection * previous[step - lag]
            error *= 1 - reflection**2
        for index in range(1, count + 1):
            total = 0.0
            for lag in range(1, index):
                total += lag * cepstrum[lag] * predictor[index - lag]
            cepstrum[index] = predictor[index] + total / index
    return result
