"""The `Network` class, and the validation of its inputs."""

import copy
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import torch
from pydantic import PositiveInt, TypeAdapter, ValidationError
from torch import Tensor, nn

from agl_core.config.learning import TraceDefaults
from agl_core.errors import AglError, translate_memory_errors
from agl_core.networks.conversion import convert_sequential
from agl_core.networks.kernels import copy_to_device
from agl_core.networks.layers import Convolution, Layer
from agl_core.networks.transforms import Standardise
from agl_core.utils.devices import Device

# Larger chunks exceed the CPU cache and run slower.
PREDICTION_CHUNK_SIZE = 128
# The units in one chunk, summed over its layers and images.
MAX_CHUNK_UNITS = 2**27
# The units for one image. Above this, even a trace of one iteration exceeds its limit of 8 GB.
MAX_UNITS = 200_000_000
# How far a pixel may lie outside [0, 1], to allow for the rounding error of resizing or blending.
PIXEL_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Network:
    """A feed-forward classifier in which every unit can have a gain.

    Create one with `agl.load` or `Network.from_torch`. A `Learner` updates its weights in place.
    """

    layers: list[Layer] = field(repr=False)
    input_shape: tuple[int, int, int]
    """(channels, height, width)"""
    classes: tuple[str, ...]
    """The class names, in the order of the outputs."""
    unit_range: bool = False
    """Whether pixels outside [0, 1] are rejected. An imported network's input range is unknown."""
    reads_digits: bool = False
    """Whether it was trained on MNIST's digits, so that an image file needs the same preprocessing."""
    trace_defaults: TraceDefaults | None = None
    """A trace's default rule and attention rate. If None, they are estimated from the weights."""

    @classmethod
    @translate_memory_errors()
    def from_torch(
        cls,
        sequential: nn.Sequential,
        input_shape: Sequence[int],
        *,
        classes: Sequence[str] | None = None,
        mean: float | Sequence[float] = 0,
        deviation: float | Sequence[float] = 1,
        reads_digits: bool = False,
        device: Device = None,
    ) -> "Network":
        """Return a copy of a torch network, in the same dtype.

        Args:
            sequential: `Linear`, `Conv2d`, `ReLU`, `Flatten`, `Dropout`, `MaxPool2d` and `AvgPool2d` modules,
                possibly nested, in float32 or float64. The last is a `Linear` with one output per class.
            input_shape: (channels, height, width) of an image.
            classes: The class names. By default "0", "1" and so on.
            mean: `sequential` receives (image − mean) / deviation. A number, or one per channel.
            deviation: A positive number, or one per channel.
            reads_digits: Whether to preprocess a user's image file as an MNIST digit.
            device: By default $AGL_DEVICE, or else the first usable one of CUDA, MPS and the CPU.

        Raises:
            AglError: If a module is unsupported, an argument is invalid, or the network exceeds MAX_UNITS.
        """
        try:
            shape = TypeAdapter(tuple[PositiveInt, PositiveInt, PositiveInt]).validate_python(input_shape)
        except ValidationError:
            raise AglError(
                f"input_shape must be (channels, height, width), not {input_shape!r}. "
                "For n flat inputs, use (1, 1, n) and start with a Flatten."
            ) from None
        layers = convert_sequential(sequential, shape, device)
        output_count = len(layers[-1].weight)
        class_names = tuple(map(str, range(output_count) if classes is None else classes))
        if output_count < 2:
            raise AglError("A network needs two or more outputs, one for each class.")
        if len(class_names) != output_count:
            raise AglError(f"The network has {output_count} outputs but {len(class_names)} class names.")
        if reads_digits and shape != (1, 28, 28):
            raise AglError(f"reads_digits needs the input_shape (1, 28, 28), not {shape}.")
        scaling = Standardise(
            _expand_to_channels(mean, "mean", shape[0]), _expand_to_channels(deviation, "deviation", shape[0])
        )
        if min(scaling.deviation) <= 0:
            raise AglError(f"deviation must be above 0, not {deviation!r}.")
        if {*scaling.mean} != {0} or {*scaling.deviation} != {1}:
            layers[0] = layers[0].prepend_transform(scaling)
        network = cls(layers, shape, class_names, reads_digits=reads_digits)
        _validate_unit_count(network.unit_count)
        return network

    def to_torch(self) -> nn.Sequential:
        """Return a copy as torch modules, on the CPU and in evaluation mode.

        Input standardisation becomes a frozen 1×1 convolution. Feedback weights are omitted.
        """
        return nn.Sequential(*(module for layer in self.layers for module in layer.to_torch())).eval()

    def copy(self) -> "Network":
        """Return a copy that shares no tensor with this network."""
        return replace(self, layers=copy.deepcopy(self.layers))

    def with_feedback_weights(self, seed: int = 0) -> "Network":
        """Return a copy in which every layer but the first has separate, random feedback weights.

        Args:
            seed: Seeds the weights. They are normal, with the root mean square of the forward weights.
        """
        generator = torch.Generator().manual_seed(seed)
        first, *others = copy.deepcopy(self.layers)
        for i, layer in enumerate(others):
            noise = torch.randn(layer.weight.shape, generator=generator).to(layer.weight)
            others[i] = replace(
                layer,
                feedback_weight=copy_to_device(noise * layer.weight.square().mean().sqrt(), self.device),
            )
        return replace(self, layers=[first, *others])

    @property
    def feedback_angles(self) -> dict[str, float]:
        """For each layer that has feedback weights, their angle to its forward weights, in degrees."""
        cosines = {
            name: torch.cosine_similarity(layer.weight.flatten(), layer.feedback_weight.flatten(), dim=0)
            for name, layer in zip(self.layer_names, self.layers, strict=True)
            if layer.feedback_weight is not None
        }
        return {name: float(cosine.clamp(-1, 1).acos().rad2deg()) for name, cosine in cosines.items()}

    @property
    def device(self) -> torch.device:
        """The device of the weights."""
        return self.layers[0].weight.device

    @property
    def dtype(self) -> torch.dtype:
        """The dtype of the weights: float32 or float64."""
        return self.layers[0].weight.dtype

    @property
    def layer_names(self) -> list[str]:
        """A name for each layer with weights, such as `["Conv 1", "Dense 2", "Output"]`."""
        hidden_types = ["Conv" if isinstance(layer, Convolution) else "Dense" for layer in self.layers[:-1]]
        return [*(f"{layer_type} {number}" for number, layer_type in enumerate(hidden_types, 1)), "Output"]

    def compute_checksum(self) -> tuple[int, ...]:
        """Return each tensor's bit patterns summed as integers: exact, and the same on every device."""
        dtype = torch.int64 if self.dtype == torch.float64 else torch.int32
        sums = [
            tensor.to(self.dtype).view(dtype).sum(dtype=dtype)
            for layer in self.layers
            for tensor in (layer.weight, layer.bias, layer.feedback_weight)
            if tensor is not None
        ]
        return tuple(torch.stack(sums).tolist())

    @cached_property
    def unit_shapes(self) -> list[tuple[int, ...]]:
        """Each layer's shape for one image. They come from an empty batch, which allocates nothing.

        Raises:
            AglError: At the first layer that takes the unit count above MAX_UNITS.
        """
        _validate_unit_count(count := math.prod(self.input_shape))
        shapes, response = [], torch.zeros(0, *self.input_shape, dtype=self.dtype, device=self.device)
        for layer in self.layers:
            response = layer.compute_drive(layer.apply_transforms(response)[0])
            shapes.append(tuple(response.shape[1:]))
            _validate_unit_count(count := count + math.prod(shapes[-1]))
        return shapes

    @property
    def unit_count(self) -> int:
        """The number of input values and units for one image."""
        return sum(map(math.prod, [self.input_shape, *self.unit_shapes]))

    @translate_memory_errors()
    def predict(self, images: Tensor) -> Tensor:
        """Return the class probabilities without attention or dropout.

        Args:
            images: A float tensor, (N, *input_shape), on any device.

        Returns:
            A tensor of shape (N, classes), on the device of `images`.

        Raises:
            AglError: If `validate_images` rejects `images`, or memory runs out.
        """
        outputs, chunk_size = [], max(min(PREDICTION_CHUNK_SIZE, MAX_CHUNK_UNITS // self.unit_count), 1)
        for response in self.validate_images(images).split(chunk_size):
            for layer in self.layers:
                response = layer.apply_activation_(layer.compute_drive(layer.apply_transforms(response)[0]))
            outputs.append(response)
        return torch.cat(outputs).softmax(1).to(images.device)

    def validate_images(self, images: Tensor, *, batch: bool = True) -> Tensor:
        """Return `images` as a batch, (N, *input_shape), in the network's dtype and on its device.

        Args:
            images: A float tensor.
            batch: Whether `images` has a batch axis. If not, it is one image.

        Raises:
            AglError: If the type or shape is wrong, or a pixel is not finite or violates `unit_range`.
        """
        if not isinstance(images, Tensor) or not images.is_floating_point():
            actual = images.dtype if isinstance(images, Tensor) else type(images).__name__
            raise AglError(f"Images must be float tensors in [0, 1], not {actual}.")
        if images.shape[int(batch) :] != self.input_shape:
            expected = ", ".join(map(str, ("N", *self.input_shape) if batch else self.input_shape))
            raise AglError(f"Expected shape ({expected}), not {tuple(images.shape)}.")
        images = images.detach().to(self.device, self.dtype).reshape(-1, *self.input_shape)
        if len(images):
            low, high = map(float, images.aminmax())
            if not (math.isfinite(low) and math.isfinite(high)):
                raise AglError("The image contains NaN or infinity.")
            if self.unit_range and (low < -PIXEL_TOLERANCE or high > 1 + PIXEL_TOLERANCE):
                raise AglError(f"Pixels must lie in [0, 1], but these range from {low:g} to {high:g}.")
        return images

    def validate_class_indices(self, indices: Any, name: str, shape: tuple[int, ...] = ()) -> Tensor:
        """Return `indices` as an int64 tensor on the network's device.

        Args:
            indices: An integer, a sequence or a tensor.
            name: The parameter's name, for the error message.
            shape: The required shape.

        Raises:
            AglError: If the shape is wrong, or a value is not the index of a class.
        """
        requirement = f"{name} must be from 0 to {len(self.classes) - 1}, as an integer"
        try:
            tensor = torch.as_tensor(indices)
        except (TypeError, ValueError, RuntimeError):
            raise AglError(f"{requirement}, not this {type(indices).__name__}.") from None
        if tensor.shape != shape:
            raise AglError(f"{name} must have shape {shape}, not {tuple(tensor.shape)}.")
        if tensor.is_floating_point() or tensor.dtype == torch.bool:
            raise AglError(f"{requirement}, not {tensor.dtype}.")
        for index in tensor.flatten().tolist():
            if not 0 <= index < len(self.classes):
                raise AglError(f"{requirement}, not {index}.")
        return tensor.to(self.device, torch.long)


def _expand_to_channels(values: Any, name: str, channel_count: int) -> list[float]:
    with suppress(TypeError, ValueError, RuntimeError):
        expanded = torch.as_tensor(values, dtype=torch.float64).flatten().expand(channel_count)
        if expanded.isfinite().all():
            return expanded.tolist()
    raise AglError(
        f"{name} must be a number, or one for each of the {channel_count} channels, not {values!r}."
    )


def _validate_unit_count(unit_count: int) -> None:
    if unit_count > MAX_UNITS:
        raise AglError(
            f"The network needs {unit_count:,} values or more for one image, past the limit of {MAX_UNITS:,}."
        )


def validate_network(network: object) -> Network:
    """Return `network`, or raise `AglError` if it is not a `Network`."""
    if not isinstance(network, Network):
        actual = type(network).__name__
        raise AglError(f"Expected a Network, from agl.load or Network.from_torch, not {actual}.")
    return network
