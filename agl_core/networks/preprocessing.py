"""Reads an image file as a network's input."""

from pathlib import Path

from torch import Tensor

from agl_core.data.handwriting import read_digit
from agl_core.data.image_io import read_image
from agl_core.networks.network import Network


def read_network_input(network: Network, source: Path | bytes, name: str) -> Tensor:
    """Return the image in `source` as a tensor of `network.input_shape`, in [0, 1].

    Raise `AglError`, which refers to the image as `name`, if it cannot be read.
    """
    return read_digit(source, name) if network.reads_digits else read_image(source, network.input_shape, name)
