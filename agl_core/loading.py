"""`load` and `save`: a network from a pretrained name, a run or a file, and to a file."""

import os
from pathlib import Path

from torch import Tensor

from agl_core.config.data import NAME_PREFIX
from agl_core.data.types import LabelledImages
from agl_core.errors import AglError
from agl_core.networks.network import PIXEL_TOLERANCE, Network, validate_network
from agl_core.networks.pretrained import find_pretrained_weights, list_pretrained_names
from agl_core.networks.storage import EXAMPLE_KEYS, read_network, write_network
from agl_core.paths import expand_user_path
from agl_core.training.run_directory import RUN_FILE, locate_run, open_run
from agl_core.utils.devices import Device

MAX_EXAMPLES = 1000


def load(name: str | os.PathLike[str], *, step: int | None = None, device: Device = None) -> Network:
    """Load a network. Each call returns a new copy.

    Args:
        name: The name of a pretrained network, a run's directory, or a file that `save` wrote. If a path
            has a pretrained network's name, `./NAME` selects the path and `name:NAME` the network.
        step: The snapshot of a run or a pretrained network. By default the latest.
        device: By default $AGL_DEVICE, or else the first usable one of CUDA, MPS and the CPU.

    Returns:
        The network, on `device`.

    Raises:
        AglError: If `name` is unknown or ambiguous, there is no snapshot at `step`, the file is damaged, or
            `device` is unavailable.
    """
    if not isinstance(name, str | os.PathLike):
        raise AglError(f"Expected a network's name or a path, not {type(name).__name__}.")
    if isinstance(name, str) and (bare_name := name.removeprefix(NAME_PREFIX)) in list_pretrained_names():
        if name == bare_name and (Path(name).is_file() or Path(name, RUN_FILE).is_file()):
            raise AglError(
                f"'{name}' is both a pretrained network and a local file or run: "
                f"write ./{name} for the local path, or {NAME_PREFIX}{name} for the pretrained one."
            )
        return read_network(find_pretrained_weights(bare_name, step), device)
    if (path := locate_run(name)).is_dir():
        return open_run(path).network(step, device=device)
    if not path.exists():
        pretrained_names = ", ".join(list_pretrained_names())
        raise AglError(
            f"There is no network named '{name}'; choose {pretrained_names} or the directory of a run."
        )
    if step is not None:
        raise AglError(f"step={step} needs a run or a pretrained network, and {name} is a single file.")
    return read_network(path, device)


def save(
    network: Network, path: str | os.PathLike[str], *, examples: tuple[Tensor, Tensor] | None = None
) -> None:
    """Save a network as one safetensors file, which `load`, `agl trace` and the app read.

    Args:
        network: The network. Its class names must be unique.
        path: The file to write or replace.
        examples: Images, (N, C, H, W) in [0, 1], and their labels, (N,). Up to MAX_EXAMPLES of them, evenly
            spaced, are stored with 8 bits a value.

    Raises:
        AglError: If an argument is invalid, a weight is not finite, or the file cannot be written.
    """
    classes = validate_network(network).classes
    if len(set(classes)) < len(classes):
        raise AglError(f"Two classes are both named {max(classes, key=classes.count)!r}.")
    if not all(layer.weight.isfinite().all() for layer in network.layers):
        raise AglError("The network's weights contain NaN or infinity.")
    extra_tensors = None
    if examples is not None:
        extra_tensors = dict(zip(EXAMPLE_KEYS, _encode_examples(network, examples), strict=True))
    write_network(network, expand_user_path(path), extra_tensors=extra_tensors)


def _encode_examples(network: Network, examples: tuple[Tensor, Tensor]) -> LabelledImages:
    if not isinstance(examples, tuple | list) or len(examples) != 2:
        raise AglError("examples must be a pair: (images, labels).")
    images = network.validate_images(examples[0])
    labels = network.validate_class_indices(examples[1], "labels", (len(images),))
    if not len(images):
        raise AglError("examples must contain at least one image.")
    if images.min() < -PIXEL_TOLERANCE or images.max() > 1 + PIXEL_TOLERANCE:
        raise AglError(
            "The images in examples must lie in [0, 1]. "
            "If the network needs them standardised, give from_torch its mean and deviation."
        )
    selection = slice(None, None, -(-len(images) // MAX_EXAMPLES))
    return LabelledImages((255 * images[selection]).round().byte(), labels[selection])
