"""Builds a run's initial network."""

from dataclasses import replace

import torch

from agl_core.config.training import RunSettings
from agl_core.data.builtin import DIGITS_DATASET
from agl_core.data.dataset import DataSet
from agl_core.networks.architectures import build_network
from agl_core.networks.network import Network
from agl_core.networks.transforms import Dropout
from agl_core.training.data_statistics import compute_data_statistics
from agl_core.utils.devices import Device

# With the run's own seed, the feedback weights would repeat the forward weights' random numbers.
FEEDBACK_SEED_MASK = 0x5EED


def build_initial_network(settings: RunSettings, data: DataSet, device: Device) -> Network:
    """Return a run's untrained network. It does not depend on the rule, so runs with one seed compare."""
    dtype = torch.float64 if settings.precision == "float64" else torch.float32
    network = build_network(settings.network, data.header.shape, data.classes, settings.seed, device, dtype)
    layers = network.layers
    if scaling := compute_data_statistics(data).scaling:
        layers = [layers[0].prepend_transform(scaling), *layers[1:]]
    if settings.dropout == "classic":
        layers = [layer.map_dropout(Dropout.to_classic) for layer in layers]
    reads_digits = data.header.handwriting or data.name in (DIGITS_DATASET, "mnist")
    network = replace(network, layers=layers, unit_range=True, reads_digits=reads_digits)
    if settings.separate_feedback:
        return network.with_feedback_weights(settings.seed ^ FEEDBACK_SEED_MASK)
    return network
