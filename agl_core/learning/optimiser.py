"""AdamW and Muon, applied to a rule's updates. They receive no image, selection or reward.

`torch.optim` cannot replace this: its Muon accepts only 2-D weights, and stored runs hold these state keys.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from agl_core.config.types import OptimiserName
from agl_core.learning.precision import has_fast_bfloat16
from agl_core.networks.kernels import copy_to_device
from agl_core.networks.layers import Layer
from agl_core.networks.updates import DenseUpdate, LayerUpdate

MOMENTUM, SQUARE_MOMENTUM, EPSILON = 0.9, 0.99, 1e-8
# Jordan's quintic, which takes every singular value to near 1 in five iterations.
NEWTON_SCHULZ_COEFFICIENTS, NEWTON_SCHULZ_ITERATIONS = (3.4445, -4.775, 2.0315), 5
# Adam's typical step has about this root mean square, so one rate suits both optimisers.
MUON_RMS = 0.2

OptimiserState = dict[str, Tensor]
"""The keys are a stored format: `steps`, and `<layer index>.<weight or bias>.<mean or square>`."""


class _BiasCorrections(NamedTuple):
    """The divisors that correct Adam's moving averages for starting at 0."""

    mean: Tensor
    square: Tensor


class Optimiser:
    """AdamW or, if `name` is "muon", Muon for the weights of all layers but the first and the last."""

    def __init__(self, name: OptimiserName, decay: float) -> None:
        self._name, self._decay = name, decay
        self._state: OptimiserState = {}

    def state_dict(self) -> OptimiserState:
        """Return a copy of the step count and the moving averages."""
        return {key: values.clone() for key, values in self._state.items()}

    def load_state_dict(self, state: OptimiserState, device: torch.device) -> None:
        """Copy `state` to `device` and continue from it. Call it before the first step."""
        self._state = {key: copy_to_device(values, device) for key, values in state.items()}

    def transform_updates(
        self, layers: Sequence[Layer], updates: Sequence[LayerUpdate], rate: Tensor
    ) -> list[LayerUpdate]:
        """Advance the state, and return Δw = rate·(direction − decay·w). `updates` were made at `rate`."""
        step_count = self._get_state("steps", rate, torch.long).add_(1).to(rate)
        corrections = _BiasCorrections(1 - MOMENTUM**step_count, 1 - SQUARE_MOMENTUM**step_count)
        transformed = []
        for index, (layer, update) in enumerate(zip(layers, updates, strict=True)):
            unscaled = update.weight.add_to(torch.zeros_like(layer.weight), layer.weight).div_(rate)
            if self._name == "muon" and 0 < index < len(layers) - 1:
                direction = self._compute_muon_direction(f"{index}.weight", unscaled)
            else:
                direction = self._compute_adam_direction(f"{index}.weight", unscaled, corrections)
            unscaled_bias = update.bias.to(unscaled.dtype) / rate
            bias_direction = self._compute_adam_direction(f"{index}.bias", unscaled_bias, corrections)
            weight_update = DenseUpdate(direction.sub_(layer.weight, alpha=self._decay).mul_(rate))
            transformed.append(LayerUpdate(weight_update, rate * bias_direction))
        return transformed

    def _compute_adam_direction(self, key: str, update: Tensor, corrections: _BiasCorrections) -> Tensor:
        """Return each element's moving average over its moving root mean square."""
        mean = self._update_average(f"{key}.mean", update, MOMENTUM) / corrections.mean
        square = self._update_average(f"{key}.square", update.square(), SQUARE_MOMENTUM) / corrections.square
        return mean.div_(square.sqrt_().add_(EPSILON))

    def _compute_muon_direction(self, key: str, update: Tensor) -> Tensor:
        """Overwrite `update` with its orthogonalised Nesterov momentum, as a matrix with a row per unit."""
        momentum = update.lerp(self._update_average(f"{key}.mean", update, MOMENTUM), MOMENTUM).flatten(1)
        scale = MUON_RMS * math.sqrt(max(momentum.shape))
        return update.copy_(_orthogonalise_matrix(momentum).reshape(update.shape)).mul_(scale)

    def _update_average(self, key: str, value: Tensor, momentum: float) -> Tensor:
        return self._get_state(key, value).lerp_(value, 1 - momentum)

    def _get_state(self, key: str, like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        """Return the state tensor at `key`, which starts as zeros with the shape of `like`."""
        if key not in self._state:
            self._state[key] = torch.zeros_like(like, dtype=dtype)
        return self._state[key]


def _orthogonalise_matrix(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalise_matrix(matrix.T).T
    x: Tensor = matrix / matrix.norm().clamp_min(EPSILON)
    x = x.bfloat16() if x.dtype == torch.float32 and has_fast_bfloat16(x.device) else x
    a, b, c = NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(NEWTON_SCHULZ_ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
