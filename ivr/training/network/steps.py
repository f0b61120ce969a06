"""Training the embedding network to tell its corpus's voices apart, with an additive-margin softmax."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ivr.training.network.data import Bank
from ivr.training.network.model import EMBEDDING, Embedder

_BATCHES = ((128, 48), (128, 48), (72, 112))
"""Crops and their frames, in turn. Those of a word's length give the most labels for the time that they take."""
_SCALE, _MARGIN = 30, 0.2
_WARM_UP_STEPS = 50
_MATRIX_RATE, _MATRIX_DECAY = 0.01, 0.05
_ADAM_RATE = 3e-3


def training_steps(network: Embedder, bank: Bank, steps: int, rng: np.random.Generator) -> Iterator[float]:
    """Trains `network` in place, and yields each step's loss."""
    torch.set_flush_denormal(True)
    network.to(memory_format=torch.channels_last).train()
    voices = torch.nn.Parameter(0.02 * torch.randn(int(bank.voices.max()) + 1, EMBEDDING))
    matrices = [weights for weights in network.parameters() if weights.ndim > 1]
    momenta = [torch.zeros_like(weights) for weights in matrices]
    vectors = [weights for weights in network.parameters() if weights.ndim == 1]
    adam = torch.optim.AdamW(
        [{"params": vectors, "weight_decay": 0}, {"params": [voices], "weight_decay": 0.05}], fused=True
    )
    for step in range(steps):
        crops, truth = map(torch.from_numpy, bank.crops(rng, *_BATCHES[step % len(_BATCHES)]))
        with torch.autocast("cpu", torch.bfloat16):
            cosines = functional.normalize(network(crops).float()) @ functional.normalize(voices).T
        margins = torch.full((len(truth), 1), -_MARGIN * min(1, 3 * step / steps))
        loss = functional.cross_entropy(_SCALE * cosines.float().scatter_add(1, truth[:, None], margins), truth)
        loss.backward()

        pace = min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / steps) / 0.8)
        for group in adam.param_groups:
            group["lr"] = _ADAM_RATE * pace
        adam.step()
        with torch.no_grad():
            for weights, momentum in zip(matrices, momenta, strict=True):
                _muon_step(weights, momentum, _MATRIX_RATE * pace)
        adam.zero_grad()
        network.zero_grad()
        yield float(loss.detach())
    network.eval()


def _muon_step(weights: Tensor, momentum: Tensor, rate: float) -> None:
    """Muon: momentum, made nearly orthogonal by Newton-Schulz rounds. PyTorch's own takes no convolution kernels."""
    momentum.lerp_(weights.grad, 0.1)
    update = weights.grad.lerp(momentum, 0.9).reshape(len(weights), -1).bfloat16()
    tall = update.shape[0] > update.shape[1]
    update = (update.T if tall else update) / (update.norm() + 1e-7)
    for _ in range(4):
        gram = update @ update.T
        update = torch.addmm(update, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), update, beta=3.4445)
    weights.mul_(1 - rate * _MATRIX_DECAY).sub_((update.T if tall else update).reshape(weights.shape), alpha=rate)


def whitening(network: Embedder, bank: Bank, rng: np.random.Generator) -> Tensor:
    """Evens out, halfway, how much the vectors of the corpus vary in each direction."""
    with torch.no_grad():
        crops = (torch.from_numpy(bank.crops(rng, 100, 48)[0]) for _ in range(40))
        vectors = functional.normalize(torch.cat([network(batch) for batch in crops]))
    variances, directions = torch.linalg.eigh(vectors.T.cov())
    return (directions / (1 + variances / variances.mean()).sqrt()) @ directions.T
