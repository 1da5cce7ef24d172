"""Layers with weights, and the sums over their synapses that the rules are written in.

Tensors have a leading batch axis. `x` is a layer's input, y indexes its inputs, and z its units.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from agl_core.networks import kernels
from agl_core.networks.transforms import BackwardFunction, Dropout, Transform
from agl_core.networks.updates import DenseUpdate, LayerUpdate, OuterProductUpdate

Activation = Literal["relu", "sigmoid", "linear"]


class _ActivationSpec(NamedTuple):
    apply: Callable[[Tensor], Tensor]
    apply_in_place: Callable[[Tensor], Tensor]
    backpropagate: Callable[[Tensor, Tensor], Tensor]
    module_types: list[type[nn.Module]]


_ACTIVATION_SPECS: dict[Activation, _ActivationSpec] = {
    "relu": _ActivationSpec(torch.relu, torch.relu_, kernels.backpropagate_relu, [nn.ReLU]),
    "sigmoid": _ActivationSpec(torch.sigmoid, torch.sigmoid_, kernels.backpropagate_sigmoid, [nn.Sigmoid]),
    "linear": _ActivationSpec(lambda drive: drive, lambda drive: drive, lambda signal, drive: signal, []),
}


@dataclass(frozen=True)
class Layer(ABC):
    """Weights and an activation, with the transforms that precede them. Learning mutates the tensors."""

    transforms: tuple[Transform, ...]
    weight: Tensor
    bias: Tensor | None
    activation: Activation
    feedback_weight: Tensor | None = field(default=None, kw_only=True)
    """w′, with the shape of `weight`. If None, feedback uses `weight`."""
    unit_dtype: torch.dtype | None = field(default=None, kw_only=True)
    """The dtype of drives and responses. If None, it is that of `weight`."""

    def copy_to(self, device: torch.device) -> "Layer":
        """Return a copy whose tensors are on `device`."""
        bias, feedback_weight = (
            None if tensor is None else kernels.copy_to_device(tensor, device)
            for tensor in (self.bias, self.feedback_weight)
        )
        weight = kernels.copy_to_device(self.weight, device)
        return replace(self, weight=weight, bias=bias, feedback_weight=feedback_weight)

    def prepend_transform(self, transform: Transform) -> "Layer":
        """Return a layer with the same tensors that applies `transform` first."""
        return replace(self, transforms=(transform, *self.transforms))

    def map_dropout(self, function: Callable[[Dropout], Dropout]) -> "Layer":
        """Return a layer with the same tensors, in which `function`'s result replaces each `Dropout`."""
        transforms = tuple(function(t) if isinstance(t, Dropout) else t for t in self.transforms)
        return replace(self, transforms=transforms)

    def apply_transforms(self, previous_response: Tensor) -> tuple[Tensor, BackwardFunction]:
        """Return the input `x`, and the function that backpropagates from `x` to `previous_response`."""
        x, backward_functions = previous_response, []
        for transform in self.transforms:
            x, backward = transform(x)
            backward_functions.append(backward)

        def backpropagate(signal: Tensor) -> Tensor:
            for backward in reversed(backward_functions):
                signal = backward(signal)
            return signal

        return x, backpropagate

    def compute_drive(self, x: Tensor) -> Tensor:
        """u = Wx + b"""
        bias = None if self.bias is None else self.bias.to(self.weight.dtype)
        return self._forward(x.to(self.weight.dtype), bias).to(self.unit_dtype or self.weight.dtype)

    def compute_weighted_sum(self, x: Tensor) -> Tensor:
        """Wx"""
        return self._forward(x.to(self.weight.dtype), None).to(x.dtype)

    def compute_response(self, drive: Tensor, gain: Tensor) -> Tensor:
        """a = g((1 + γ)·u)"""
        return self.apply_activation_(torch.addcmul(drive, gain, drive))

    def apply_activation(self, drive: Tensor) -> Tensor:
        """g(u)"""
        return _ACTIVATION_SPECS[self.activation].apply(drive)

    def apply_activation_(self, drive: Tensor) -> Tensor:
        """g(u), in place"""
        return _ACTIVATION_SPECS[self.activation].apply_in_place(drive)

    def backpropagate_activation(self, signal: Tensor, drive: Tensor) -> Tensor:
        """g′(u)·signal"""
        return _ACTIVATION_SPECS[self.activation].backpropagate(signal, drive)

    def backpropagate_weighted(self, weight: Tensor, signal: Tensor, x: Tensor) -> Tensor:
        """For each input y, Σ_z weight_yz·signal_z over the units that y feeds. It has the shape of `x`."""
        return self._backward(weight, signal.to(weight.dtype), x).to(x.dtype)

    @abstractmethod
    def backpropagate_unweighted(self, signal: Tensor, x: Tensor) -> Tensor:
        """For each input y, Σ_z signal_z over the units that y feeds. It broadcasts against `x`."""

    def compute_correlation(self, signal: Tensor, x: Tensor) -> LayerUpdate:
        """Δw = Σ signal_z·x_y and Δb = Σ signal_z, over the trials and the positions that share a weight."""
        return self._compute_correlation(signal.to(self.weight.dtype), x.to(self.weight.dtype))

    def to_torch(self) -> list[nn.Module]:
        """Return equivalent torch modules, with copies of the tensors on the CPU."""
        module = self._make_empty_module()
        module.weight = nn.Parameter(self.weight.to("cpu", copy=True, memory_format=torch.contiguous_format))
        # Torch's dropout is always inverted, so classic dropout's test-time factor goes into the weights.
        module.weight.data *= math.prod(t.mask_mean or 1 for t in self.transforms if isinstance(t, Dropout))
        if self.bias is not None:
            module.bias = nn.Parameter(self.bias.to("cpu", copy=True))
        activation = [module_type() for module_type in _ACTIVATION_SPECS[self.activation].module_types]
        return [*(transform.to_torch() for transform in self.transforms), module, *activation]

    @abstractmethod
    def _forward(self, x: Tensor, bias: Tensor | None) -> Tensor: ...

    @abstractmethod
    def _backward(self, weight: Tensor, signal: Tensor, x: Tensor) -> Tensor: ...

    @abstractmethod
    def _compute_correlation(self, signal: Tensor, x: Tensor) -> LayerUpdate: ...

    @abstractmethod
    def _make_empty_module(self) -> nn.Linear | nn.Conv2d: ...


@dataclass(frozen=True)
class Dense(Layer):
    """A fully connected layer. `weight` is (units, inputs)."""

    def backpropagate_unweighted(self, signal: Tensor, x: Tensor) -> Tensor:
        return signal.sum(1, keepdim=True)

    def _forward(self, x: Tensor, bias: Tensor | None) -> Tensor:
        return kernels.compute_linear(x, self.weight, bias)

    def _backward(self, weight: Tensor, signal: Tensor, x: Tensor) -> Tensor:
        return kernels.compute_linear(signal, weight.T, None)

    def _compute_correlation(self, signal: Tensor, x: Tensor) -> LayerUpdate:
        return LayerUpdate(OuterProductUpdate(signal, x), signal.sum(0))

    def _make_empty_module(self) -> nn.Linear:
        unit_count, input_count = self.weight.shape
        return nn.Linear(input_count, unit_count, bias=False, device="meta")


@dataclass(frozen=True)
class Convolution(Layer):
    """A 2-D convolution. `weight` is (output channels, input channels per group, height, width)."""

    geometry: dict[str, Any]
    """`stride`, `padding`, `dilation` and `groups`, as `conv2d` takes them."""

    def backpropagate_unweighted(self, signal: Tensor, x: Tensor) -> Tensor:
        # A box filter over the channel sum: each position adds its sum to every input in its window.
        (height, width), groups = self.weight.shape[2:], self.geometry["groups"]
        channel_sum = signal.unflatten(1, (groups, -1)).sum(2).view(len(x), groups, 1, -1)
        windows = channel_sum.expand(-1, -1, height * width, -1).flatten(1, 2)
        fold_options = {name: self.geometry[name] for name in ("dilation", "padding", "stride")}
        total = F.fold(windows, (x.shape[2], x.shape[3]), (height, width), **fold_options)
        return total if groups == 1 else total.repeat_interleave(self.weight.shape[1], dim=1)

    def _forward(self, x: Tensor, bias: Tensor | None) -> Tensor:
        return kernels.compute_convolution(x, self.weight, bias, self.geometry)

    def _backward(self, weight: Tensor, signal: Tensor, x: Tensor) -> Tensor:
        return kernels.backpropagate_convolution(signal, x, weight, self.geometry)

    def _compute_correlation(self, signal: Tensor, x: Tensor) -> LayerUpdate:
        weight, bias = kernels.compute_convolution_gradients(signal, x, self.weight, self.geometry)
        return LayerUpdate(DenseUpdate(weight), bias)

    def _make_empty_module(self) -> nn.Conv2d:
        out_channels, channels_per_group, height, width = self.weight.shape
        in_channels = channels_per_group * self.geometry["groups"]
        return nn.Conv2d(
            in_channels, out_channels, (height, width), bias=False, device="meta", **self.geometry
        )
