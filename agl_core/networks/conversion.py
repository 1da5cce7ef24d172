"""Converts a `torch.nn.Sequential` to layers, and rejects the modules that the rules do not cover."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from agl_core.errors import AglError
from agl_core.networks.layers import Convolution, Dense, Layer
from agl_core.networks.transforms import AvgPool, Dropout, Flatten, MaxPool, Transform
from agl_core.utils.devices import Device, choose_device

SUPPORTED_MODULES = (nn.Linear, nn.Conv2d, nn.ReLU, nn.Flatten, nn.Dropout, nn.MaxPool2d, nn.AvgPool2d)


def convert_sequential(sequential: nn.Module, input_shape: tuple[int, ...], device: Device) -> list[Layer]:
    """Return copies of `sequential`'s layers on `device`. Raise `AglError` naming an unsupported module."""
    if not _is_plain_sequential(sequential):
        raise AglError(f"Expected a plain nn.Sequential, not {type(sequential).__name__}.")
    modules = list(_iterate_leaf_modules(sequential))
    _validate_modules(modules)
    dtype = _get_common_dtype(modules)
    target_device = choose_device(device, dtype)
    # An empty batch infers the shapes. It is on the CPU, so that no GPU error is attributed to a module.
    x = torch.zeros(0, *input_shape, dtype=dtype, device="cpu")
    layers: list[Layer] = []
    transforms: list[Transform] = []
    for module in modules:
        try:
            _validate_axes(module, x)
            if isinstance(module, nn.ReLU):
                layers[-1] = _attach_relu(layers[-1], transforms)
            elif isinstance(module, nn.Linear | nn.Conv2d):
                layers.append(_convert_layer(module, tuple(transforms)))
                x, transforms = layers[-1].compute_drive(x), []
            else:
                transforms.append(_convert_transform(module, x))
                x, _ = transforms[-1](x)
        except RuntimeError:
            raise AglError(
                f"{module} cannot take the shape {tuple(x.shape[1:])} that it receives "
                f"for input_shape {input_shape}."
            ) from None
    return [layer.copy_to(target_device) for layer in layers]


def _is_plain_sequential(module: object) -> bool:
    return isinstance(module, nn.Sequential) and type(module).forward is nn.Sequential.forward


def _iterate_leaf_modules(module: Any) -> Iterator[nn.Module]:
    if _is_plain_sequential(module):
        for child in module:
            yield from _iterate_leaf_modules(child)
    else:
        yield module


def _validate_modules(modules: list[nn.Module]) -> None:
    for module in modules:
        # The exact type, since a subclass can compute anything.
        if type(module) not in SUPPORTED_MODULES:
            names = ", ".join(module_type.__name__ for module_type in SUPPORTED_MODULES)
            raise AglError(f"{type(module).__name__} is not supported; the supported modules are {names}.")
    if not modules or not isinstance(modules[-1], nn.Linear):
        raise AglError("A network must end in a Linear layer, with one output for each class.")
    if isinstance(next(m for m in modules if isinstance(m, nn.ReLU | nn.Linear | nn.Conv2d)), nn.ReLU):
        raise AglError("A ReLU must come after a Linear or Conv2d layer, not before the first.")
    weights = [module.weight for module in modules if isinstance(module, nn.Linear | nn.Conv2d)]
    if not all(isinstance(weight, nn.Parameter) for weight in weights):
        raise AglError("A layer computes its weight in a hook (pruning or a norm): remove the hook first.")
    if len({id(weight) for weight in weights}) < len(weights):
        raise AglError("Two layers share one weight, which the rules do not cover.")


def _get_common_dtype(modules: list[nn.Module]) -> torch.dtype:
    parameters = [parameter for module in modules for parameter in module.parameters()]
    dtypes = {parameter.dtype for parameter in parameters}
    if dtypes not in ({torch.float32}, {torch.float64}):
        raise AglError(f"Weights must be all float32 or all float64, not {sorted(map(str, dtypes))}.")
    if not all(parameter.isfinite().all() for parameter in parameters):
        raise AglError("The network's weights contain NaN or infinity.")
    return dtypes.pop()


def _validate_axes(module: nn.Module, x: Tensor) -> None:
    if isinstance(module, nn.Linear) and x.ndim != 2:
        raise AglError(f"{module} needs a Flatten before it.")
    if isinstance(module, nn.Flatten) and (module.start_dim != 1 or module.end_dim not in (-1, x.ndim - 1)):
        raise AglError(f"{module} is not supported: Flatten must keep only the batch axis.")
    if isinstance(module, nn.Conv2d | nn.MaxPool2d | nn.AvgPool2d) and x.ndim != 4:
        raise AglError(f"{module} cannot come after a Flatten.")


def _attach_relu(layer: Layer, later_transforms: list[Transform]) -> Layer:
    # ReLU commutes with every transform but average pooling, so it can move back to the preceding layer.
    if layer.activation != "relu" and any(isinstance(transform, AvgPool) for transform in later_transforms):
        raise AglError("A ReLU after AvgPool2d is not supported: put it before the pooling.")
    return replace(layer, activation="relu")


def _convert_layer(module: nn.Linear | nn.Conv2d, transforms: tuple[Transform, ...]) -> Layer:
    weight = module.weight.detach().cpu()
    bias = None if module.bias is None else module.bias.detach().cpu()
    if isinstance(module, nn.Linear):
        return Dense(transforms, weight, bias, "linear")
    geometry = _get_attributes(module, "stride", "dilation", "groups") | {"padding": _resolve_padding(module)}
    return Convolution(transforms, weight, bias, "linear", geometry)


def _resolve_padding(module: nn.Conv2d) -> tuple[int, ...]:
    if module.padding_mode != "zeros":
        raise AglError(f"Conv2d with padding_mode '{module.padding_mode}' is not supported, only 'zeros'.")
    if not isinstance(module.padding, str):
        return module.padding
    if module.padding == "valid":
        return (0, 0)
    totals = [gap * (size - 1) for gap, size in zip(module.dilation, module.kernel_size, strict=True)]
    if any(total % 2 for total in totals):
        raise AglError("Conv2d with padding 'same' and an even kernel pads unevenly, which is not supported.")
    return tuple(total // 2 for total in totals)


def _convert_transform(module: nn.Module, x: Tensor) -> Transform:
    pool_options = ("kernel_size", "stride", "padding", "ceil_mode")
    if isinstance(module, nn.MaxPool2d):
        return MaxPool(_get_attributes(module, *pool_options, "dilation"))
    if isinstance(module, nn.AvgPool2d):
        return AvgPool(_get_attributes(module, *pool_options, "count_include_pad", "divisor_override"))
    if isinstance(module, nn.Dropout):
        if module.p == 1:
            raise AglError("Dropout(p=1) drops everything: p must be below 1.")
        return Dropout(module.p, tuple(x.shape[1:]))
    return Flatten()


def _get_attributes(module: nn.Module, *names: str) -> dict[str, Any]:
    return {name: getattr(module, name) for name in names}
