"""Loads the pretrained networks of the amortised beliefs.

A network's class name is its file name, and its attribute names are the tensor keys in that file.
"""

from pathlib import Path
from typing import TypeVar, cast

from safetensors.torch import load_file
from torch import nn

from agl_core.paths import ASSETS_DIRECTORY

WEIGHTS_DIRECTORY = ASSETS_DIRECTORY / "beliefs"

Module = TypeVar("Module", bound=nn.Module)
_NETWORK_CACHE: dict[type[nn.Module], nn.Module] = {}


def get_weights_path(network_class: type[nn.Module]) -> Path:
    """Return the path of the weights of `network_class`."""
    return WEIGHTS_DIRECTORY / f"{network_class.__name__}.safetensors"


def load_pretrained(network_class: type[Module]) -> Module:
    """Return the cached, frozen instance of `network_class`. It is shared: do not modify it."""
    if network_class not in _NETWORK_CACHE:
        network = network_class()
        network.load_state_dict(load_file(get_weights_path(network_class)))
        _NETWORK_CACHE[network_class] = network.eval().requires_grad_(False)
    return cast(Module, _NETWORK_CACHE[network_class])
