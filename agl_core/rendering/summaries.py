"""Reduces a trace, which holds every unit at every frame, to the values that the player shows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from agl_core.config.learning import TrialSettings
from agl_core.learning.rules import make_rule
from agl_core.networks.layers import Activation
from agl_core.tracing.api import Trace

MAX_SHOWN_UNITS = 40
GAIN_QUANTILES = (0, 0.05, 0.95, 1)


@dataclass(frozen=True, eq=False)
class TraceSummary:
    """The values of a `Trace` that describe the whole trial and not one layer."""

    settings: TrialSettings
    image: Tensor
    selected: int
    predicted: int
    probabilities: Tensor
    signed_gradcam: Tensor | None
    fraction_moved: Tensor | None


@dataclass(frozen=True)
class LayerSummary:
    """The histories of a sample of one layer's units, and statistics of all of its units."""

    shape: tuple[int, ...]
    units: list[int]
    """Flat indices of the shown units."""
    history: dict[str, Tensor]
    """By quantity, shape (shown units, frames)."""
    tag: Tensor
    """For each shown unit, the factor that k·ρ multiplies in its weight change."""
    gain_quantiles: Tensor
    """GAIN_QUANTILES of the gains of all units, shape (4, frames)."""
    peak_gain: Tensor
    """For each frame, the signed gain of largest magnitude among all units."""
    peak_response_gain: Tensor
    response_map: Tensor | None
    """A convolution's response averaged over its channels, shape (frames, h, w)."""


@dataclass(frozen=True)
class TrialSummary:
    """A trial without its network and its full per-unit histories, small enough to send between processes."""

    trace: TraceSummary
    layers: list[LayerSummary]
    layer_names: list[str]
    classes: tuple[str, ...]
    activation: Activation
    has_feedback_weights: bool


def summarise_trial(trace: Trace, required_units: Mapping[int, int] | None = None) -> TrialSummary:
    """Summarise `trace`. `required_units` maps a layer's index to a unit that must be among those shown."""
    network = trace.network
    assert network
    required_units = required_units or {}
    return TrialSummary(
        trace=TraceSummary(
            settings=trace.settings,
            image=trace.image,
            selected=trace.selected,
            predicted=trace.predicted,
            probabilities=trace.probabilities,
            signed_gradcam=trace.signed_gradcam,
            fraction_moved=trace.share_moved,
        ),
        layers=[summarise_layer(trace, i, required_units.get(i)) for i in range(len(network.layers))],
        layer_names=network.layer_names,
        classes=network.classes,
        activation=network.layers[0].activation,
        has_feedback_weights=network.layers[-1].feedback_weight is not None,
    )


def summarise_layer(trace: Trace, layer_index: int, required_unit: int | None = None) -> LayerSummary:
    """Summarise one layer of `trace`. `required_unit` is a flat index to add to the shown units."""
    gain, response = trace.gain[layer_index].flatten(1), trace.response[layer_index]
    units = sorted({*select_spanning_units(gain[-1]), *([] if required_unit is None else [required_unit])})
    quantities = {
        "drive": trace.drive,
        "state": trace.state,
        "gain": trace.gain,
        "response": trace.response,
        "feedback": trace.feedback,
    }
    history = {name: layers[layer_index].flatten(1)[:, units].T for name, layers in quantities.items()}
    unattended = history["response"][:, :1]
    history["response_gain"] = history["response"] - unattended
    history["percent_gain"] = torch.where(
        unattended > 0, 100 * history["response_gain"] / unattended, torch.nan
    )

    ranks = [round(quantile * (gain.shape[1] - 1)) for quantile in GAIN_QUANTILES]
    # NumPy sorts several times as fast as torch does on the CPU.
    gain_quantiles = torch.from_numpy(np.sort(gain.numpy(), axis=1)[:, ranks].T)
    return LayerSummary(
        shape=tuple(response.shape[1:]),
        units=units,
        history=history,
        tag=make_rule(trace.settings).compute_tag(history["state"][:, -1], history["drive"][:, -2]),
        gain_quantiles=gain_quantiles,
        peak_gain=_compute_signed_peaks(gain_quantiles.T),
        peak_response_gain=_compute_signed_peaks((response - response[0]).flatten(1)),
        response_map=response.mean(1) if response.ndim == 4 else None,
    )


def select_spanning_units(final_gain: Tensor) -> list[int]:
    """Return up to MAX_SHOWN_UNITS indices whose values evenly span `final_gain`, shape (units,).

    Most units are inactive or lose their pooling window, so their gain stays 0. They are selected only if
    too few others exist.
    """
    nonzero_units, zero_units = final_gain.nonzero()[:, 0], (final_gain == 0).nonzero()[:, 0]
    if len(nonzero_units) <= MAX_SHOWN_UNITS:
        return torch.cat([nonzero_units, zero_units])[:MAX_SHOWN_UNITS].tolist()
    gains, order = final_gain[nonzero_units].sort()
    ranks = torch.searchsorted(gains, torch.linspace(gains[0], gains[-1], MAX_SHOWN_UNITS, dtype=gains.dtype))
    # Make the ranks strictly increasing: targets that share a unit move to the adjacent ranks.
    offsets = torch.arange(MAX_SHOWN_UNITS)
    ranks = (ranks - offsets).cummax(0).values.clamp(max=len(nonzero_units) - MAX_SHOWN_UNITS) + offsets
    return nonzero_units[order[ranks]].tolist()


def find_most_changed_unit(response: Tensor, x: float, y: float) -> int:
    """Return the flat index of the unit at (`x`, `y`) whose response changed most during the trial.

    `response` has shape (frames, channels, h, w). `x` and `y` run from 0 at the top left to 1.
    """
    _, _, height, width = response.shape
    row, column = min(int(y * height), height - 1), min(int(x * width), width - 1)
    responses = response[:, :, row, column]
    channel = int((responses[-1] - responses[0]).abs().argmax())
    return (channel * height + row) * width + column


def _compute_signed_peaks(values: Tensor) -> Tensor:
    minimum, maximum = values.amin(1), values.amax(1)
    return torch.where(maximum >= -minimum, maximum, minimum)
