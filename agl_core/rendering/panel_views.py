"""Computes the values that the player's templates show for a trial. The templates only format them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from agl_core.rendering.encoding import (
    ImageStrip,
    encode_colour_bar,
    encode_image,
    encode_map_strip,
    format_band_points,
)
from agl_core.rendering.hints import Hint, explain_empty_maps, find_hint
from agl_core.rendering.panels import MAX_SHORT_NAME_LENGTH, Panel, UnitIndex
from agl_core.rendering.scales import (
    GradcamLimits,
    Limits,
    ScaleKey,
    compute_shared_limits,
    get_gradcam_limits,
)
from agl_core.tracing.outcome import Outcome

# A smaller reward error rounds to 0.00.
MIN_SHOWN_ERROR = 0.005
# A change of probability below these is shown with one decimal, or with two.
ONE_DECIMAL_CHANGE, TWO_DECIMAL_CHANGE = 0.05, 0.002


class GradcamView(NamedTuple):
    before: ImageStrip
    after: ImageStrip
    difference: ImageStrip
    before_empty_reasons: list[str]
    after_empty_reasons: list[str]
    limits: GradcamLimits
    colour_bar_url: str


class ProbabilityBar(NamedTuple):
    name: str
    attend_option: str
    is_selected: bool
    is_label: bool
    initial_probability: float
    probabilities: list[float]
    """One for each frame."""


class LayerView(NamedTuple):
    name: str
    unit_names: dict[str, str]
    """By `UnitIndex.key`."""
    gain_limit: float
    peak_gains: list[float]
    quantile_bands: list[str]
    """SVG points of the band that contains all gains, then of the band from 5% to 95%."""
    cap_y: float
    """The gain cap as a fraction of `gain_limit`."""
    response_limit: float
    peak_response_gains: list[float]
    response_map: ImageStrip | None
    map_limit: float | None


class WeightChangeBar(NamedTuple):
    layer_name: str
    percent: float | None
    """100·‖ΔW‖ / ‖W‖, or None if weights that were all 0 change."""
    bar_fraction: float


class OutcomeView(NamedTuple):
    reward: float
    error: float
    is_hypothetical: bool
    """Whether the reward is flipped or the image is unlabelled."""
    is_error_negligible: bool
    tag_factor: float
    """k·ρ, which multiplies a unit's tag in its weight change."""
    attended_probability: float
    percent_decimals: int
    predicted_class: str
    weight_changes: list[WeightChangeBar]
    gradcam: GradcamView | None
    bars: list[ProbabilityBar]


class PanelView(NamedTuple):
    panel: Panel
    image_url: str
    aspect_ratio: float
    frame_indices: range
    percent_decimals: int
    has_long_class_names: bool
    hint: Hint | None
    gradcam: GradcamView | None
    fractions_moved: list[float]
    bars: list[ProbabilityBar]
    layers: list[LayerView]
    outcomes: list[OutcomeView]


def build_panel_views(panels: Sequence[Panel]) -> list[PanelView]:
    """Return a view of each of `panels`, on scales that they share."""
    limits = compute_shared_limits(panels)
    return [_build_panel_view(panel, limits) for panel in panels]


def _build_panel_view(panel: Panel, limits: Limits) -> PanelView:
    trace, probabilities = panel.trace, panel.attended_probabilities
    _, height, width = trace.image.shape
    gradcam = None
    if trace.signed_gradcam is not None:
        gradcam_limits = get_gradcam_limits(limits, panel, "attended")
        gradcam = _build_gradcam_view(panel, trace.signed_gradcam, gradcam_limits)
    return PanelView(
        panel=panel,
        image_url=encode_image(trace.image),
        aspect_ratio=width / height,
        frame_indices=range(panel.settings.span + 1),
        percent_decimals=1 if abs(probabilities[-1] - probabilities[0]) < ONE_DECIMAL_CHANGE else 0,
        has_long_class_names=max(map(len, panel.classes)) > MAX_SHORT_NAME_LENGTH,
        hint=find_hint(panel),
        gradcam=gradcam,
        fractions_moved=[] if trace.fraction_moved is None else trace.fraction_moved.tolist(),
        bars=_build_probability_bars(panel, trace.probabilities),
        layers=[_build_layer_view(panel, index, limits) for index in range(len(panel.layers))],
        outcomes=[
            _build_outcome_view(panel, outcome, limits, is_hypothetical=index > 0 or not panel.labels)
            for index, outcome in enumerate(panel.outcomes)
        ],
    )


def _build_gradcam_view(panel: Panel, signed_after: Tensor, limits: GradcamLimits) -> GradcamView:
    assert panel.trace.signed_gradcam is not None
    signed_before = panel.trace.signed_gradcam[:1]
    before, after = map(panel.compute_displayed_gradcam, (signed_before, signed_after))
    return GradcamView(
        before=encode_map_strip(before, limits.map),
        after=encode_map_strip(after, limits.map),
        difference=encode_map_strip(after - before, limits.difference),
        before_empty_reasons=explain_empty_maps(panel, signed_before, limits.map),
        after_empty_reasons=explain_empty_maps(panel, signed_after, limits.map),
        limits=limits,
        colour_bar_url=encode_colour_bar(),
    )


def _build_probability_bars(panel: Panel, probabilities: Tensor) -> list[ProbabilityBar]:
    return [
        ProbabilityBar(
            name=panel.classes[index],
            attend_option=panel.get_attend_option(index),
            is_selected=index == panel.trace.selected,
            is_label=index in panel.labels,
            initial_probability=float(panel.trace.probabilities[0, index]),
            probabilities=probabilities[:, index].tolist(),
        )
        for index in panel.shown_classes
    ]


def _build_layer_view(panel: Panel, layer_index: int, limits: Limits) -> LayerView:
    name, layer = panel.layer_names[layer_index], panel.layers[layer_index]
    unit_keys = [UnitIndex(layer_index, unit).key for unit in layer.units]
    gain_limit = limits[ScaleKey("gain", name)]
    minimum, lower, upper, maximum = layer.gain_quantiles
    response_map, map_limit = None, None
    if layer.response_map is not None:
        map_limit = limits[ScaleKey("response_map", name)]
        response_map = encode_map_strip(panel.compute_displayed_response_map(layer), map_limit)
    return LayerView(
        name=name,
        unit_names=dict(zip(unit_keys, panel.list_unit_names(layer_index), strict=True)),
        gain_limit=gain_limit,
        peak_gains=layer.peak_gain.tolist(),
        quantile_bands=[
            format_band_points(minimum, maximum, gain_limit),
            format_band_points(lower, upper, gain_limit),
        ],
        cap_y=panel.settings.cap / gain_limit,
        response_limit=limits[ScaleKey("response", name)],
        peak_response_gains=layer.peak_response_gain.tolist(),
        response_map=response_map,
        map_limit=map_limit,
    )


def _build_outcome_view(panel: Panel, outcome: Outcome, limits: Limits, is_hypothetical: bool) -> OutcomeView:
    probability = float(outcome.probabilities[panel.trace.selected])
    difference = abs(probability - panel.attended_probabilities[0])
    change_limit = limits[ScaleKey("weight_change")]
    gradcam = None
    if outcome.signed_gradcam is not None:
        gradcam_limits = get_gradcam_limits(limits, panel, "learned")
        gradcam = _build_gradcam_view(panel, outcome.signed_gradcam[None], gradcam_limits)
    return OutcomeView(
        reward=outcome.reward,
        error=outcome.error,
        is_hypothetical=is_hypothetical,
        is_error_negligible=abs(outcome.error) < MIN_SHOWN_ERROR,
        tag_factor=panel.settings.k * outcome.error,
        attended_probability=probability,
        percent_decimals=2
        if difference < TWO_DECIMAL_CHANGE
        else 1
        if difference < ONE_DECIMAL_CHANGE
        else 0,
        predicted_class=panel.classes[int(outcome.probabilities.argmax())],
        weight_changes=[
            WeightChangeBar(
                name, 100 * change if math.isfinite(change) else None, min(change / change_limit, 1)
            )
            for name, change in zip(panel.layer_names, outcome.relative_change, strict=True)
        ],
        gradcam=gradcam,
        bars=_build_probability_bars(panel, outcome.probabilities[None]),
    )
