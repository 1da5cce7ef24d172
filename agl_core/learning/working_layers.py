"""Prepares the layers that one batch computes with."""

from dataclasses import replace
from functools import partial

import torch

from agl_core.networks.layers import Layer
from agl_core.networks.network import Network
from agl_core.networks.transforms import Dropout


def make_working_layers(
    network: Network, batch_size: int, span: int, use_bfloat16: bool, generator: torch.Generator
) -> list[Layer]:
    """Return `network`'s layers with new dropout masks, which stay fixed through all frames of a trial.

    With `use_bfloat16`, the hidden layers get bfloat16 copies of their weights.
    """
    # A gain under 0.4% would vanish in a bfloat16 response, so from T = 2 only the products use bfloat16.
    unit_dtype = torch.bfloat16 if span == 1 else network.dtype
    layers, input_dtype = [], network.dtype
    for index, layer in enumerate(network.layers):
        layer = layer.map_dropout(
            partial(Dropout.sample_mask, batch_size=batch_size, dtype=input_dtype, generator=generator)
        )
        if use_bfloat16 and index < len(network.layers) - 1:
            layer, input_dtype = _convert_to_bfloat16(layer, unit_dtype), unit_dtype
        layers.append(layer)
    return layers


def _convert_to_bfloat16(layer: Layer, unit_dtype: torch.dtype) -> Layer:
    feedback_weight = None if layer.feedback_weight is None else layer.feedback_weight.bfloat16()
    return replace(
        layer, weight=layer.weight.bfloat16(), feedback_weight=feedback_weight, unit_dtype=unit_dtype
    )
