"""A panel: one summarised trial with its labels, display options and learning outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from torch import Tensor

from agl_core.config.app import DisplayOptions
from agl_core.config.learning import CLASS_RANKS, TrialSettings
from agl_core.rendering.summaries import LayerSummary, TrialSummary, find_most_changed_unit, summarise_trial
from agl_core.tracing.api import Trace, is_selection_correct
from agl_core.tracing.outcome import Outcome, was_traced_on, what_if

MAX_SHOWN_CLASSES = 10
# Longer class names would overlap below their bars.
MAX_SHORT_NAME_LENGTH = 3
DEFAULT_DISPLAY = DisplayOptions()


class MapPosition(NamedTuple):
    """A position on a layer's map. `x` and `y` run from 0 at the top left to 1."""

    layer: int
    x: float
    y: float

    def find_unit(self, responses: Tensor) -> int | None:
        """Return the most changed unit at this position, or None if the layer is not a convolution."""
        return find_most_changed_unit(responses, self.x, self.y) if responses.ndim == 4 else None


class UnitIndex(NamedTuple):
    """A layer's index and the flat index of one of its units."""

    layer: int
    unit: int

    @property
    def key(self) -> str:
        """The unit's identifier in the player's script and in URLs."""
        return f"{self.layer}:{self.unit}"

    def find_unit(self, responses: Tensor) -> int | None:
        """Return `unit`, or None if it is out of range for the layer."""
        return self.unit if self.unit < responses[0].numel() else None


@dataclass(frozen=True)
class Panel(TrialSummary):
    """One trial as the player and the exports show it.

    It holds no `Trace`, whose per-unit histories a template's reference cycles would keep in memory.
    """

    labels: Sequence[int]
    """The correct classes. It is empty for an unlabelled image."""
    display: DisplayOptions = DEFAULT_DISPLAY
    network_name: str = ""
    outcomes: Sequence[Outcome] = ()
    """The actual outcome, then the flipped one. If empty, the player omits learning and the equations."""
    clicked_unit: UnitIndex | None = None

    @classmethod
    def from_summary(
        cls,
        summary: TrialSummary,
        labels: Sequence[int],
        display: DisplayOptions = DEFAULT_DISPLAY,
        network_name: str = "",
        outcomes: Sequence[Outcome] = (),
        clicked_unit: UnitIndex | None = None,
    ) -> Self:
        """Return the panel that adds the given fields to `summary`."""
        return cls(
            trace=summary.trace,
            layers=summary.layers,
            layer_names=summary.layer_names,
            classes=summary.classes,
            activation=summary.activation,
            has_feedback_weights=summary.has_feedback_weights,
            labels=labels,
            display=display,
            network_name=network_name,
            outcomes=outcomes,
            clicked_unit=clicked_unit,
        )

    @classmethod
    def from_trace(
        cls,
        trace: Trace,
        labels: Sequence[int] | None = None,
        display: DisplayOptions = DEFAULT_DISPLAY,
        network_name: str = "",
        requested_unit: MapPosition | UnitIndex | None = None,
    ) -> Self:
        """Summarise `trace` and compute the outcomes of both rewards.

        `labels` defaults to the trace's label. `requested_unit` is added to the shown units if the network
        has it. Raises AglError if a weight change overflows.
        """
        assert trace.network
        if labels is None:
            labels = [] if trace.label is None else [trace.label]
        is_correct = is_selection_correct(trace, labels)
        # An outcome needs the weights that were traced, so there is none once they have changed.
        rewards = (is_correct, not is_correct) if was_traced_on(trace.network, trace) else ()
        clicked_unit = _resolve_unit(trace, requested_unit)
        summary = summarise_trial(trace, {clicked_unit.layer: clicked_unit.unit} if clicked_unit else None)
        outcomes = [what_if(trace.network, trace, reward) for reward in rewards]
        return cls.from_summary(summary, labels, display, network_name, outcomes, clicked_unit)

    @property
    def settings(self) -> TrialSettings:
        return self.trace.settings

    @property
    def attended_class(self) -> str:
        return self.classes[self.trace.selected]

    @property
    def attended_probabilities(self) -> list[float]:
        """The attended class's probability at each frame."""
        return self.trace.probabilities[:, self.trace.selected].tolist()

    @property
    def shown_classes(self) -> list[int]:
        """Up to MAX_SHOWN_CLASSES class indices: the attended class, the labels and the most probable."""
        priorities = self.trace.probabilities.amax(0)
        priorities[[self.trace.selected, *self.labels]] = 2  # Above any probability.
        return sorted(priorities.topk(min(len(priorities), MAX_SHOWN_CLASSES)).indices.tolist())

    @property
    def default_unit(self) -> UnitIndex:
        """The unit whose equations are shown first: the last hidden layer's largest response gain."""
        layer_index = max(len(self.layers) - 2, 0)
        layer = self.layers[layer_index]
        return UnitIndex(layer_index, layer.units[int(layer.history["response_gain"][:, -1].argmax())])

    def get_attend_option(self, class_index: int) -> str:
        """Return the `attend` value for a class. A named rank is preferred, since it applies to any image."""
        top_classes = self.trace.probabilities[0].topk(len(CLASS_RANKS)).indices.tolist()
        return dict(zip(top_classes, CLASS_RANKS, strict=True)).get(class_index, self.classes[class_index])

    def compute_displayed_gradcam(self, signed_maps: Tensor) -> Tensor:
        """Return `signed_maps`, rectified unless `display.signed`."""
        return signed_maps if self.display.signed else signed_maps.relu()

    def compute_displayed_response_map(self, layer: LayerSummary) -> Tensor:
        """Return a convolution's response map, relative to frame 0 unless `display.responses`."""
        assert layer.response_map is not None
        return layer.response_map if self.display.responses else layer.response_map - layer.response_map[0]

    def list_unit_names(self, layer_index: int) -> list[str]:
        """Return the display name of each shown unit of a layer."""
        layer = self.layers[layer_index]
        if layer_index == len(self.layers) - 1:
            return [f"class {self.classes[unit]}" for unit in layer.units]
        pattern = "channel {}, row {}, column {}" if len(layer.shape) == 3 else "unit {}"
        coordinates = zip(*np.unravel_index(layer.units, layer.shape), strict=True)
        return [pattern.format(*coordinate) for coordinate in coordinates]


def _resolve_unit(trace: Trace, request: MapPosition | UnitIndex | None) -> UnitIndex | None:
    # The request may have been made on another network, with more layers or units.
    if request is None or request.layer >= len(trace.response):
        return None
    unit = request.find_unit(trace.response[request.layer])
    return None if unit is None else UnitIndex(request.layer, unit)
