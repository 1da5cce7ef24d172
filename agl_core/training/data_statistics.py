"""Statistics of a dataset that decide its input scaling and default rate."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from agl_core.data.dataset import DataSet
from agl_core.networks.transforms import Standardise

MAX_SAMPLED_IMAGES, MAX_SAMPLED_VALUES = 2000, 2**24


class DataStatistics(NamedTuple):
    scaling: Standardise | None
    """None if the pixels stay in [0, 1]."""
    mean_squared_norm: float
    """The mean ‖x‖² of an image after `scaling`."""


# A sweep resolves the settings of thousands of cells on one dataset.
_CACHE: WeakKeyDictionary[DataSet, DataStatistics] = WeakKeyDictionary()


def compute_data_statistics(data: DataSet) -> DataStatistics:
    """Return the statistics of an evenly spaced sample of the training images."""
    if data not in _CACHE:
        sample_count = min(MAX_SAMPLED_IMAGES, MAX_SAMPLED_VALUES // data.train.images[0].numel())
        images = data.train.images[:: len(data.train.labels) // sample_count + 1] / 255
        scaling = _choose_input_scaling(images)
        _CACHE[data] = DataStatistics(
            scaling, images[0].numel() * (1 if scaling else float(images.square().mean()))
        )
    return _CACHE[data]


def _choose_input_scaling(images: Tensor) -> Standardise | None:
    """Return None for light figures on black, as in MNIST, and otherwise a standardisation by channel."""
    deviation, mean = torch.std_mean(images, (0, 2, 3))
    if len(mean) == 1 and mean < 1 / 3 and deviation > 0.2:
        return None
    means, deviations = (
        [round(value, 4) for value in statistic.tolist()] for statistic in (mean, deviation.clamp(min=0.01))
    )
    return Standardise(means, deviations)
