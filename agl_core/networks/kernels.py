"""The torch operators that have no public API, and the choice of kernel and memory layout.

The layers call backward operators directly, since their feedback is not always a gradient, and autograd's
bookkeeping would slow a step. No other module calls `torch.ops`.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from agl_core.utils.devices import disable_tf32

MIN_ONEDNN_WEIGHT_COUNT = 300_000
_USE_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)


def copy_to_device(values: Tensor, device: torch.device) -> Tensor:
    """Return a detached copy on `device`.

    A 4-D tensor becomes channels-last, and the responses of its convolution then take that layout too.
    """
    layout = torch.channels_last if values.ndim == 4 and device.type != "mps" else torch.contiguous_format
    copy = torch.empty(values.shape, dtype=values.dtype, device=device, memory_format=layout)
    return copy.copy_(values.detach())


def compute_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`F.linear`. Large float32 products use oneDNN, since the default, MKL, uses no AVX-512 on AMD CPUs."""
    if (
        _USE_ONEDNN
        and x.is_cpu
        and x.dtype == torch.float32
        and weight.numel() >= MIN_ONEDNN_WEIGHT_COUNT
        and len(x)
    ):
        product: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")
        return product
    return F.linear(x, weight, bias)


def compute_convolution(x: Tensor, weight: Tensor, bias: Tensor | None, geometry: dict[str, Any]) -> Tensor:
    """`F.conv2d` without TF32. `geometry` holds its `stride`, `padding`, `dilation` and `groups`."""
    with _require_full_precision(weight):
        return F.conv2d(x, weight, bias, **geometry)


def backpropagate_convolution(signal: Tensor, x: Tensor, weight: Tensor, geometry: dict[str, Any]) -> Tensor:
    """Return the gradient at the input, given `signal` at the output. `x` gives the shape and the layout."""
    # `torch.nn.grad.conv2d_input` takes only a shape, so it loses the layout and has to copy a placeholder.
    placeholder = x if x.dtype == weight.dtype else torch.empty_like(x, dtype=weight.dtype)
    return _run_convolution_backward(signal, placeholder, weight, geometry, [True, False, False])[0]


def compute_convolution_gradients(
    signal: Tensor, x: Tensor, weight: Tensor, geometry: dict[str, Any]
) -> tuple[Tensor, Tensor]:
    """Return the gradients of the weight and the bias, given `signal` at the output."""
    # `torch.nn.grad.conv2d_weight` omits the bias, which would then need a second operator.
    gradients = _run_convolution_backward(signal, x, weight, geometry, [False, True, True])
    return gradients[1], gradients[2]


def _run_convolution_backward(
    signal: Tensor, x: Tensor, weight: Tensor, geometry: dict[str, Any], output_mask: list[bool]
) -> list[Tensor]:
    """Return the gradients of (input, weight, bias) that `output_mask` selects."""
    with _require_full_precision(weight):
        gradients: list[Tensor] = torch.ops.aten.convolution_backward.default(
            signal,
            x,
            weight,
            [len(weight)],
            **geometry,
            transposed=False,
            output_padding=[0, 0],
            output_mask=output_mask,
        )
    return gradients


def _require_full_precision(weight: Tensor) -> AbstractContextManager[None]:
    return disable_tf32() if weight.is_cuda and weight.dtype == torch.float32 else nullcontext()


def backpropagate_relu(signal: Tensor, drive: Tensor) -> Tensor:
    """1[u > 0]·signal"""
    gradient: Tensor = torch.ops.aten.threshold_backward.default(signal, drive, 0)
    return gradient


def backpropagate_sigmoid(signal: Tensor, drive: Tensor) -> Tensor:
    """σ(u)·(1 − σ(u))·signal"""
    gradient: Tensor = torch.ops.aten.sigmoid_backward.default(signal, drive.sigmoid())
    return gradient


def backpropagate_max_pool(signal: Tensor, x: Tensor, indices: Tensor, options: dict[str, Any]) -> Tensor:
    """Return the gradient at `x` of `F.max_pool2d(x, **options)`, whose maxima were at `indices`."""
    # `F.max_unpool2d` overwrites where windows overlap, and a gradient must accumulate there.
    gradient: Tensor = torch.ops.aten.max_pool2d_with_indices_backward.default(
        signal, x, **options, indices=indices
    )
    return gradient


def backpropagate_avg_pool(signal: Tensor, x: Tensor, options: dict[str, Any]) -> Tensor:
    """Return the gradient at `x` of `F.avg_pool2d(x, **options)`."""
    backward: Callable[..., Tensor] = torch.ops.aten.avg_pool2d_backward.default
    if not x.is_cuda:
        return backward(signal, x, **options)
    # CUDA's channels-last kernel ignores the padding in torch 2.11 (pytorch issue 188344). The operator reads
    # only the shape and layout of its input, so a channels-first placeholder selects the correct kernel.
    return torch.empty_like(x).copy_(backward(signal, x.new_empty(x.shape), **options))
