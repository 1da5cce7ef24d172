"""Stores a network as one safetensors file. The header lists the layers, so it names no architecture."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pydantic import BaseModel, PositiveInt
from torch import Tensor

from agl_core.config.learning import TraceDefaults
from agl_core.data.types import LabelledImages
from agl_core.errors import AglError, translate_memory_errors
from agl_core.networks.layers import Activation, Convolution, Dense, Layer
from agl_core.networks.network import Network
from agl_core.networks.transforms import AvgPool, Dropout, Flatten, MaxPool, Standardise, Transform
from agl_core.utils.devices import Device, choose_device
from agl_core.utils.tensor_files import TensorFileHeader


class _TransformSchema(NamedTuple):
    transform_type: type[Transform]
    attributes: dict[str, str]
    """Attribute names by stored key."""


# The keys of these tables, the tensor keys and the fields of the two headers are the stored format.
_TRANSFORM_SCHEMAS = {
    "standardise": _TransformSchema(Standardise, {"mean": "mean", "deviation": "deviation"}),
    "flatten": _TransformSchema(Flatten, {}),
    "dropout": _TransformSchema(Dropout, {"share": "probability", "shape": "shape", "mean": "mask_mean"}),
    "max_pool": _TransformSchema(MaxPool, {"options": "options"}),
    "avg_pool": _TransformSchema(AvgPool, {"options": "options"}),
}
_TRANSFORM_NAMES = {schema.transform_type: name for name, schema in _TRANSFORM_SCHEMAS.items()}
LAYER_TENSOR_KEYS = ("weight", "bias", "feedback_weight")
EXAMPLE_KEYS = ("examples.images", "examples.labels")
SCALE_SUFFIX = ".scale"
MAX_UNQUANTISED_ELEMENTS = 1_000_000

StoredTransform = tuple[str, dict[str, Any]]


class LayerHeader(BaseModel):
    """The stored form of a layer, without its tensors."""

    stages: list[StoredTransform]
    """`Layer.transforms`"""
    activation: Activation
    geometry: dict[str, Any] | None
    """None for a dense layer."""


class NetworkHeader(TensorFileHeader):
    """The stored form of a network, without its tensors."""

    NOUN = "network"

    input_shape: tuple[PositiveInt, PositiveInt, PositiveInt]
    classes: tuple[str, ...]
    unit_range: bool
    reads_digits: bool
    layers: list[LayerHeader]
    trace_defaults: TraceDefaults | None = None


def write_network(
    network: Network, path: Path, *, quantise: bool = False, extra_tensors: dict[str, Tensor] | None = None
) -> None:
    """Write `network` to `path`.

    If `quantise`, a tensor above MAX_UNQUANTISED_ELEMENTS is quantised to int8, with a scale for each unit.
    `extra_tensors` are further tensors to store. Their keys must not begin with a digit, as the layers' keys
    do.
    """
    header = NetworkHeader(
        input_shape=network.input_shape,
        classes=network.classes,
        unit_range=network.unit_range,
        reads_digits=network.reads_digits,
        layers=[_serialise_layer(layer) for layer in network.layers],
        trace_defaults=network.trace_defaults,
    )
    tensors = {
        f"{index}.{key}": tensor
        for index, layer in enumerate(network.layers)
        for key in LAYER_TENSOR_KEYS
        if (tensor := getattr(layer, key)) is not None
    }
    for key, tensor in list(tensors.items()):
        if quantise and tensor.numel() > MAX_UNQUANTISED_ELEMENTS:
            scale = tensor.abs().amax([*range(1, tensor.ndim)], keepdim=True).clamp_min(1e-30) / 127
            tensors |= {key: (tensor / scale).round().to(torch.int8), key + SCALE_SUFFIX: scale}
    header.write(path, tensors | (extra_tensors or {}))


def read_extra_tensors(path: Path, prefix: str) -> dict[str, Tensor]:
    """Return the tensors whose keys start with `prefix`, by key without it."""
    tensors = NetworkHeader.read(path)[1]
    return {key.removeprefix(prefix): x.clone() for key, x in tensors.items() if key.startswith(prefix)}


def read_examples(path: Path) -> LabelledImages | None:
    """Return the stored example images, or None. Raise `DamagedFileError` if they do not suit the network."""
    header, tensors = NetworkHeader.read(path)
    if not set(EXAMPLE_KEYS) <= tensors.keys():
        return None
    images, labels = (tensors[key].clone() for key in EXAMPLE_KEYS)
    is_valid = (
        (images.dtype, labels.dtype) == (torch.uint8, torch.long)
        and labels.ndim == 1
        and images.shape == (len(labels), *header.input_shape)
        and len(labels) > 0
        and 0 <= labels.min() <= labels.max() < len(header.classes)
    )
    if not is_valid:
        raise header.make_damaged_error(path)
    return LabelledImages(images, labels)


@translate_memory_errors()
def read_network(path: Path, device: Device = None) -> Network:
    """Return the network at `path`, on `device`. Raise `AglError` if the file is damaged or too large."""
    header, tensors = NetworkHeader.read(path)
    # Validation runs on the CPU, so that an error of `device` is never reported as a damaged file.
    try:
        with translate_memory_errors():
            for key in [key.removesuffix(SCALE_SUFFIX) for key in tensors if key.endswith(SCALE_SUFFIX)]:
                tensors[key] = tensors[key] * tensors.pop(key + SCALE_SUFFIX)
            network = _deserialise_network(header, tensors)
            is_classifier = len(network.classes) > 1 and network.unit_shapes[-1] == (len(network.classes),)
            if not is_classifier or network.dtype not in (torch.float32, torch.float64):
                raise ValueError
    except AglError as error:
        raise AglError(f"{path} cannot be opened. {error}") from None
    except (LookupError, TypeError, AttributeError, RuntimeError, ValueError):
        raise header.make_damaged_error(path, "its layers are inconsistent") from None
    target_device = choose_device(device, network.dtype)
    return replace(network, layers=[layer.copy_to(target_device) for layer in network.layers])


def _deserialise_network(header: NetworkHeader, tensors: dict[str, Tensor]) -> Network:
    layers = [
        _deserialise_layer(layer_header, {key: tensors.get(f"{index}.{key}") for key in LAYER_TENSOR_KEYS})
        for index, layer_header in enumerate(header.layers)
    ]
    return Network(
        layers,
        header.input_shape,
        header.classes,
        header.unit_range,
        header.reads_digits,
        header.trace_defaults,
    )


def _serialise_layer(layer: Layer) -> LayerHeader:
    return LayerHeader(
        stages=[_serialise_transform(transform) for transform in layer.transforms],
        activation=layer.activation,
        geometry=layer.geometry if isinstance(layer, Convolution) else None,
    )


def _deserialise_layer(header: LayerHeader, tensors: dict[str, Any]) -> Layer:
    transforms = tuple(_deserialise_transform(name, values) for name, values in header.stages)
    if header.geometry is None:
        return Dense(transforms, activation=header.activation, **tensors)
    return Convolution(transforms, activation=header.activation, geometry=header.geometry, **tensors)


def _serialise_transform(transform: Transform) -> StoredTransform:
    name = _TRANSFORM_NAMES[type(transform)]
    return name, {
        key: value
        for key, attribute in _TRANSFORM_SCHEMAS[name].attributes.items()
        if (value := getattr(transform, attribute)) is not None
    }


def _deserialise_transform(name: str, values: dict[str, Any]) -> Transform:
    transform_type, attributes = _TRANSFORM_SCHEMAS[name]
    return transform_type(**{attributes[key]: value for key, value in values.items()})
