"""The probe: a trial on one validation image, traced on the selected run's current network."""

from typing import Any, Literal

import streamlit as st
from pydantic import NonNegativeInt

import agl_core as agl
from agl_core.config.app import DisplayOptions
from agl_core.config.base import Settings
from agl_core.config.learning import TrialOptions
from agl_core.data.builtin import DIGITS_DATASET
from agl_core.live.scheduler import ProbeRequest
from agl_core.rendering.panels import Panel
from agl_core.rendering.summaries import TrialSummary
from pages.components.gallery import GalleryEntry, render_gallery
from pages.components.html_buttons import show_buttons
from pages.components.query_state import QueryState
from pages.components.trial_config import MAX_SPAN, RANK_LABELS, TrialConfig, list_attend_options
from pages.services import gallery_data, network_references
from pages.services.trial_input import TrialInput

DEFAULT_PROBE_SPAN = 10
# A 3 on which networks keep a low confidence, so that attention has a visible effect throughout training.
DEFAULT_DIGIT_INDEX = 273
STRENGTH_LABELS = {"easy": "Easy to see", "training": "As it trains"}


class ProbeSettings(Settings):
    """The field names, after the prefix, are URL parameters."""

    sample: NonNegativeInt | None = None
    attend: str = TrialConfig().attend
    strength: Literal["easy", "training"] = "easy"


PROBE = QueryState(ProbeSettings, "probe_", "probe_")


def get_image_index(run: agl.Run) -> int:
    """Return the selected index into the validation images of `run`, or a default if it is out of range."""
    index = PROBE.get_current().sample
    if index is not None and index < len(gallery_data.load_validation_images(run).labels):
        return index
    return DEFAULT_DIGIT_INDEX if run.record.data == DIGITS_DATASET else 0


def set_image_index(index: str) -> None:
    PROBE.set(sample=int(index))


def set_attended_class(name: str) -> None:
    PROBE.set(attend=name)


def get_classes(run: agl.Run) -> tuple[str, ...]:
    return network_references.load_weights(network_references.find_run_weights(run, 0)).classes


def get_trial_input(run: agl.Run) -> TrialInput:
    (images, labels), index = gallery_data.load_validation_images(run), get_image_index(run)
    return TrialInput.from_image(images[index] / 255, [int(labels[index])])


def build_trial_config(run: agl.Run) -> TrialConfig:
    """Use the network's defaults or, at strength "training", the run's settings if its rule attends."""
    run_settings, probe_settings = run.record.settings, PROBE.get_current()
    values: dict[str, Any] = {"span": DEFAULT_PROBE_SPAN}
    if probe_settings.attend in list_attend_options(get_classes(run)):
        values["attend"] = probe_settings.attend
    if run_settings.rule_spec.uses_attention:
        values["cap"] = run_settings.cap
        if probe_settings.strength == "training":
            values |= {
                "rule": run_settings.rule,
                "span": min(run_settings.span, MAX_SPAN),
                "attention_rate": run.record.rates.attention_rate,
            }
    return TrialConfig.validate_values(**values, weight_rate=0)


def build_request(run: agl.Run) -> ProbeRequest:
    config = build_trial_config(run)
    return ProbeRequest(
        run.directory, get_image_index(run), config.attend, TrialOptions(**config.trial_values)
    )


def trace_latest_snapshot(run: agl.Run, request: ProbeRequest) -> TrialSummary:
    """Trace `request` in this process, for a run that is not in the training process."""
    network = network_references.load_weights(network_references.find_run_weights(run))
    return request.trace_trial(network, gallery_data.load_validation_images(run).images)


def build_panel(run: agl.Run, trial: TrialSummary) -> Panel:
    display = DisplayOptions(magnify=PROBE.get_current().strength == "training")
    return Panel.from_summary(trial, get_trial_input(run).labels, display)


def show_controls(run: agl.Run) -> None:
    classes, validation_data = get_classes(run), gallery_data.load_validation_images(run)
    class_filter = st.selectbox(
        "Picture",
        [None, *classes],
        format_func=lambda name: "All classes" if name is None else name,
        placeholder="All classes",
    )
    entries = [
        GalleryEntry((index,), [classes[label]])
        for index, label in enumerate(validation_data.labels.tolist())
        if class_filter in (None, classes[label])
    ]
    show_buttons(
        "probe_gallery",
        render_gallery(entries, validation_data, st.session_state.get("probe_page", 0)),
        {"sample": str(get_image_index(run))},
        sample=set_image_index,
        page=lambda page: st.session_state.update(probe_page=int(page)),
    )
    set_attended_class(build_trial_config(run).attend)  # Resets a class that this run does not have.
    st.selectbox(
        "Attended class",
        list_attend_options(classes),
        format_func=lambda option: RANK_LABELS.get(option, option),
        **PROBE.get_widget_options("attend"),
    )
    st.segmented_control(
        "Attention",
        list(STRENGTH_LABELS),
        format_func=STRENGTH_LABELS.__getitem__,
        required=True,
        width="stretch",
        **PROBE.get_widget_options("strength"),
        help="A probe never changes the network. In training the gains are tiny, so the axes are magnified.",
    )
