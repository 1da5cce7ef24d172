"""The weightless operations before a layer: standardisation, flattening, dropout and pooling.

Calling a transform returns its output, and a function that backpropagates a signal through it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from agl_core.networks import kernels

BackwardFunction = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Standardise:
    """(x − mean) / deviation, for each channel of an image."""

    mean: Sequence[float]
    deviation: Sequence[float]

    def __call__(self, x: Tensor) -> tuple[Tensor, BackwardFunction]:
        mean = _get_channel_tensor(tuple(self.mean), x.dtype, x.device)
        deviation = _get_channel_tensor(tuple(self.deviation), x.dtype, x.device)
        return (x - mean).div_(deviation), lambda signal: signal / deviation

    def to_torch(self) -> nn.Module:
        """Return a frozen depthwise 1×1 convolution, since `torch.nn` has no module for a fixed scaling."""
        mean, deviation = torch.tensor([self.mean, self.deviation])
        scaling = nn.Conv2d(len(mean), len(mean), 1, groups=len(mean), device="meta")
        scaling.weight = nn.Parameter((1 / deviation).view(-1, 1, 1, 1), requires_grad=False)
        scaling.bias = nn.Parameter(-mean / deviation, requires_grad=False)
        return scaling


@cache  # Never freed, since a CUDA graph may hold its address.
def _get_channel_tensor(values: tuple[float, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.tensor(values, dtype=dtype, device=device).view(-1, 1, 1)


@dataclass(frozen=True)
class Flatten:
    """Flattens all axes but the batch axis. Its backward function restores the input's memory layout."""

    def __call__(self, x: Tensor) -> tuple[Tensor, BackwardFunction]:
        return x.flatten(1), lambda signal: torch.empty_like(x).copy_(signal.view(x.shape))

    def to_torch(self) -> nn.Module:
        return nn.Flatten()


@dataclass(frozen=True)
class Dropout:
    """Multiplies by `mask` if one has been sampled, and otherwise by the mask's expected value."""

    probability: float
    """The probability that an element is dropped."""
    shape: Sequence[int]
    """The shape of the input, without the batch axis."""
    mask: Tensor | None = None
    mask_mean: float | None = None
    """1 − `probability` in classic dropout. None means 1: inverted dropout scales up the kept elements."""

    def __call__(self, x: Tensor) -> tuple[Tensor, BackwardFunction]:
        return self._apply_mask(x), self._apply_mask

    def _apply_mask(self, x: Tensor) -> Tensor:
        factor = self.mask_mean if self.mask is None else self.mask
        return x if factor is None else x * factor

    def sample_mask(self, batch_size: int, dtype: torch.dtype, generator: torch.Generator) -> "Dropout":
        """Return a copy with a new mask, of shape (batch_size, *shape)."""
        samples = _sample_int16(batch_size * math.prod(self.shape), generator)
        is_kept = samples >= min(round(self.probability * 2**16), 2**16 - 1) - 2**15
        mask = is_kept.view(torch.uint8).to(dtype).mul_((self.mask_mean or 1) / (1 - self.probability))
        # Channels-last, as the responses are.
        return replace(self, mask=mask.view(batch_size, *self.shape[1:], -1).movedim(-1, 1))

    def select_trials(self, indices: Tensor) -> "Dropout":
        """Return a copy with the rows `indices` of the mask."""
        return self if self.mask is None else replace(self, mask=self.mask[indices])

    def to_classic(self) -> "Dropout":
        """Return a copy that rescales at test time and not in training."""
        return replace(self, mask_mean=1 - self.probability)

    def to_torch(self) -> nn.Module:
        return nn.Dropout(self.probability)


def _sample_int16(count: int, generator: torch.Generator) -> Tensor:
    """Return `count` integers, uniform over the range of int16."""
    if generator.device.type == "mps":  # MPS rejects the full range of int64.
        return torch.randint(-(2**15), 2**15, (count,), generator=generator, device=generator.device)
    # Random numbers are expensive, so each int64 gives four. Resuming a run depends on this sequence.
    bits = torch.empty(-(-count // 4), dtype=torch.int64, device=generator.device)
    return bits.random_(-(2**63), None, generator=generator).view(torch.int16)[:count]


@dataclass(frozen=True)
class MaxPool:
    """`F.max_pool2d` with the keyword arguments `options`."""

    options: dict[str, Any]

    def __call__(self, x: Tensor) -> tuple[Tensor, BackwardFunction]:
        pooled, indices = F.max_pool2d(x, **self.options, return_indices=True)
        return pooled, lambda signal: kernels.backpropagate_max_pool(signal, x, indices, self.options)

    def to_torch(self) -> nn.Module:
        return nn.MaxPool2d(**self.options)


@dataclass(frozen=True)
class AvgPool:
    """`F.avg_pool2d` with the keyword arguments `options`."""

    options: dict[str, Any]

    def __call__(self, x: Tensor) -> tuple[Tensor, BackwardFunction]:
        pooled = F.avg_pool2d(x, **self.options)
        return pooled, lambda signal: kernels.backpropagate_avg_pool(signal, x, self.options)

    def to_torch(self) -> nn.Module:
        return nn.AvgPool2d(**self.options)


Transform = Standardise | Flatten | Dropout | MaxPool | AvgPool
