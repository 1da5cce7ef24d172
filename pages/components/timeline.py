"""One image's Grad-CAM in each snapshot of a network, as in the thesis's Figures 14 to 16."""

from collections.abc import Sequence
from typing import NamedTuple

import streamlit as st
from torch import Tensor

import agl_core as agl
from agl_core.config.types import MIN_RATE
from agl_core.rendering import encoding
from agl_core.rendering.templates import TEMPLATES
from pages.services import network_references
from pages.services.executors import TRACE_EXECUTOR
from pages.services.network_references import TimelineEntry, WeightsFileKey
from pages.services.trial_input import TrialInput


class SnapshotPrediction(NamedTuple):
    """One snapshot's prediction for an image, without attention."""

    class_index: int
    confidence: float
    gradcam_url: str | None
    """A data URL. It is "" if the map is empty, and None if the network has no convolution."""


def render_timeline(
    entries: Sequence[TimelineEntry],
    trial_input: TrialInput,
    links: Sequence[str] = (),
    setting_label: str = "",
) -> str:
    """Return the HTML of each entry's prediction for `trial_input`, for `show_buttons`.

    `links` holds one URL per entry. If it is empty, the entries are buttons named "network" in a compact row.
    `setting_label` is "A" or "B" in a comparison.
    """
    predictions = [
        _predict_image(entry.weights, trial_input.image_hash, trial_input.image) for entry in entries
    ]
    is_labelled = bool(trial_input.labels)
    return TEMPLATES.get_template("timeline.html.j2").render(
        tiles=[
            (entry, prediction, is_labelled and prediction.class_index not in trial_input.labels)
            for entry, prediction in zip(entries, predictions, strict=True)
        ],
        links=links,
        setting_label=setting_label,
        image_url=encoding.encode_image(trial_input.image),
        is_labelled=is_labelled,
        has_gradcam=predictions[0].gradcam_url is not None,
        classes=network_references.load_weights(entries[0].weights).classes,
    )


@st.cache_resource(show_spinner=False, max_entries=1000)
def _predict_image(weights: WeightsFileKey, image_hash: str, _image: Tensor) -> SnapshotPrediction:
    """`image_hash` represents `_image` in the cache key, which omits arguments that start with "_"."""
    network = network_references.load_weights(weights)
    # Frame 0 does not depend on the rates. Passing them avoids estimating the network's defaults.
    trace = TRACE_EXECUTOR.submit(
        agl.trace, network, _image, span=1, attention_rate=MIN_RATE, weight_rate=0
    ).result()
    maps = trace.gradcam
    gradcam_url = None if maps is None else encoding.encode_normalised_map(maps[0])
    return SnapshotPrediction(trace.predicted, float(trace.probabilities[0].max()), gradcam_url)
