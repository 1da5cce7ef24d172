"""Builds untrained networks. Each builder takes the input shape (C, H, W) and the number of classes."""

import math
import pkgutil
from dataclasses import replace

import torch
from torch import nn

from agl_core.config.architectures import ARCHITECTURE_SPECS, ArchitectureName
from agl_core.networks.network import Network
from agl_core.utils.devices import Device


def build_dense(input_shape: tuple[int, int, int], class_count: int) -> nn.Sequential:
    """The fully connected network of the thesis's section 4."""
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(math.prod(input_shape), 1500),
        nn.ReLU(),
        nn.Linear(1500, 1000),
        nn.ReLU(),
        nn.Linear(1000, 500),
        nn.ReLU(),
        nn.Linear(500, class_count),
    )


def build_conv(input_shape: tuple[int, int, int], class_count: int) -> nn.Sequential:
    """The convolutional network of the thesis's section 4."""
    channels, height, width = input_shape
    position_count = ((height - 1) // 2) * ((width - 1) // 2)
    return nn.Sequential(
        nn.Conv2d(channels, 32, 3),
        nn.ReLU(),
        nn.Conv2d(32, 32, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.Dropout(0.8),
        nn.Flatten(),
        nn.Linear(32 * position_count, 500),
        nn.ReLU(),
        nn.Dropout(0.3),
        nn.Linear(500, class_count),
    )


def build_small(input_shape: tuple[int, int, int], class_count: int) -> nn.Sequential:
    """Four layers as in `conv`, with pooling. It has far fewer weights, and its Grad-CAM is rarely empty."""
    channels, height, width = input_shape
    return nn.Sequential(
        nn.Conv2d(channels, 16, 5, padding=2),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(16, 32, 5, padding=2),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Dropout(0.25),
        nn.Flatten(),
        nn.Linear(32 * (height // 4) * (width // 4), 128),
        nn.ReLU(),
        nn.Linear(128, class_count),
    )


def build_tiny(input_shape: tuple[int, int, int], class_count: int) -> nn.Sequential:
    """A fully connected network that is fast enough for studies of hundreds of runs."""
    hidden = (nn.Linear(math.prod(input_shape), 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU())
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(128, class_count))


def build_best(input_shape: tuple[int, int, int], class_count: int) -> nn.Sequential:
    """Five convolutions and a dense layer."""
    channels, height, width = input_shape
    hidden = (nn.Flatten(), nn.Linear(128 * (height // 8) * (width // 8), 256), nn.ReLU())
    return nn.Sequential(*_build_convolution_stack(channels), *hidden, nn.Linear(256, class_count))


def build_deep(input_shape: tuple[int, int, int], class_count: int) -> nn.Sequential:
    """`best` with a sixth convolution and global max pooling instead of its hidden dense layer."""
    channels, height, width = input_shape
    hidden = (nn.Conv2d(128, 256, 3, padding=1), nn.ReLU(), nn.MaxPool2d((height // 8, width // 8)))
    return nn.Sequential(
        *_build_convolution_stack(channels), *hidden, nn.Flatten(), nn.Linear(256, class_count)
    )


def _build_convolution_stack(channels: int) -> list[nn.Module]:
    """There is no normalisation or skip connection, since the rules do not cover them."""
    modules: list[nn.Module] = []
    for block in ((32,), (64, 64), (128, 128)):
        for out_channels in block:
            modules += [nn.Conv2d(channels, out_channels, 3, padding=1), nn.ReLU()]
            channels = out_channels
        modules.append(nn.MaxPool2d(2))
    return modules


def build_sigmoid(input_shape: tuple[int, int, int], class_count: int) -> nn.Sequential:
    """AGREL's network without the hidden layer's sigmoid, which `build_network` adds."""
    return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(input_shape), 300), nn.Linear(300, class_count))


def initialise_weights(
    sequential: nn.Sequential, deviation: float | None, generator: torch.Generator
) -> nn.Sequential:
    """Sample the weights in place from N(0, deviation²), or if None N(0, 2 / fan-in), and zero the biases."""
    for name, parameter in sequential.named_parameters():
        if name.endswith("weight"):
            std = deviation or math.sqrt(2 / parameter[0].numel())
            nn.init.normal_(parameter, std=std, generator=generator)
        else:
            nn.init.zeros_(parameter)
    return sequential


def build_network(
    name: ArchitectureName,
    input_shape: tuple[int, int, int],
    class_names: tuple[str, ...],
    seed: int,
    device: Device,
    dtype: torch.dtype = torch.float32,
) -> Network:
    """Return an untrained network. A `seed` gives the same weights on every `device` and in either dtype."""
    spec = ARCHITECTURE_SPECS[name]
    with torch.device("meta"):
        meta_model = pkgutil.resolve_name(spec.builder)(input_shape, len(class_names))
    generator = torch.Generator().manual_seed(seed)
    sequential = initialise_weights(meta_model.to_empty(device="cpu"), spec.initial_deviation, generator)
    network = Network.from_torch(sequential.to(dtype), input_shape, classes=class_names, device=device)
    network.layers[-1].weight.mul_(spec.output_scale)
    if spec.first_activation:
        first, *others = network.layers
        return replace(network, layers=[replace(first, activation=spec.first_activation), *others])
    return network
