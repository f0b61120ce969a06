"""The embedding network as PyTorch trains it. The product runs its ONNX export, and never imports this."""

import warnings
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from ivr.audio.features import FINE_BANDS

EMBEDDING = 192
_WIDTH = 256
_POOLED = 384


def _plane(inputs: int, outputs: int, stride: tuple[int, int] = (1, 1), kernel: int = 3) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs))


class _Tdnn(nn.Module):  # type: ignore[misc]
    """A time-delay layer on (batch, frames, channels). As a matrix product it trains faster than as a convolution."""

    def __init__(self, inputs: int, outputs: int, delay: int = 0) -> None:
        super().__init__()
        self.delay = delay
        self.linear = nn.Linear(inputs * (3 if delay else 1), outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, frames: Tensor) -> Tensor:
        if self.delay:
            padded = functional.pad(frames, (0, 0, self.delay, self.delay))
            frames = torch.cat([padded[:, : -2 * self.delay], frames, padded[:, 2 * self.delay :]], dim=2)
        return self.norm(self.linear(frames.flatten(0, 1))).view(frames.shape[0], -1, self.norm.num_features)


def _residual(layers: nn.ModuleList, hidden: Tensor) -> Tensor:
    for layer in layers:
        output = layer(hidden)
        hidden = functional.relu(output + hidden if output.shape == hidden.shape else output)
    return hidden


class Embedder(nn.Module):  # type: ignore[misc]
    """Convolutions over time and frequency, dilated ones over time, then attentive mean and deviation."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = _plane(2, 32, (2, 2), kernel=5)
        self.planes = nn.ModuleList(
            [_plane(32, 32), _plane(32, 48, (1, 2)), _plane(48, 48), _plane(48, 64, (1, 2)), _plane(64, 64)]
        )
        self.delays = nn.ModuleList(
            [_Tdnn(64 * FINE_BANDS // 8, _WIDTH), _Tdnn(_WIDTH, _WIDTH, 2), _Tdnn(_WIDTH, _POOLED)]
        )
        self.attention = nn.Sequential(nn.Linear(_POOLED, 48), nn.Tanh(), nn.Linear(48, _POOLED))
        self.head = nn.Sequential(
            nn.BatchNorm1d(2 * _POOLED), nn.Linear(2 * _POOLED, EMBEDDING, bias=False), nn.BatchNorm1d(EMBEDDING)
        )
        self.register_buffer("place", torch.linspace(-1, 1, FINE_BANDS))

    def frames(self, bands: Tensor) -> Tensor:
        """(batch, frames, FINE_BANDS) to (batch, frames / 2, _POOLED)."""
        scaled = (bands + 3) / 3
        planes = torch.stack([scaled, self.place.expand_as(scaled)], dim=3).permute(0, 3, 1, 2)
        hidden = _residual(self.planes, functional.relu(self.stem(planes)))
        return _residual(self.delays, hidden.permute(0, 2, 3, 1).flatten(2))

    def pooled(self, frames: Tensor, weights: Tensor) -> Tensor:
        mean = (weights * frames).sum(dim=1)
        # The floor keeps the root's gradient finite on a channel that never fires.
        deviation = ((weights * frames**2).sum(dim=1) - mean**2).clamp(min=1e-4).sqrt()
        return self.head(torch.cat([mean, deviation], dim=1))

    def forward(self, bands: Tensor) -> Tensor:
        frames = self.frames(bands)
        return self.pooled(frames.float(), self.attention(frames).float().softmax(dim=1))


class _Exported(nn.Module):  # type: ignore[misc]
    """One recording in, and a whitened vector out for each mask over its frames, so that words share one pass."""

    def __init__(self, network: Embedder, whitening: Tensor) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("whitening", whitening)

    def forward(self, bands: Tensor, masks: Tensor) -> Tensor:
        frames = self.network.frames(bands[None])
        weights = (self.network.attention(frames) + 1e4 * (masks[:, ::2, None] - 1)).softmax(dim=1)
        return functional.normalize(self.network.pooled(frames, weights)) @ self.whitening


def export(network: Embedder, whitening: Tensor, path: Path) -> None:
    with warnings.catch_warnings(
        action="ignore"
    ):  # The tracer warns of the shape test, which is the same for any input.
        torch.onnx.export(
            _Exported(network, whitening).eval(),
            (torch.zeros(100, FINE_BANDS), torch.ones(2, 100)),
            path,
            input_names=["bands", "masks"],
            output_names=["voices"],
            dynamic_axes={"bands": {0: "frames"}, "masks": {0: "pieces", 1: "frames"}, "voices": {0: "pieces"}},
            dynamo=False,
        )
