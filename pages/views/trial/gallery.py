"""The Trial page's gallery: samples as buttons, in order of increasing confidence."""

import streamlit as st

from agl_core.config.learning import CLASS_RANKS
from agl_core.data.builtin import CLUTTERED_DATASET
from agl_core.data.samples import compose_images, make_mixed_samples, order_by_uncertainty
from agl_core.data.types import LabelledImages
from pages.components.gallery import GalleryEntry, render_gallery
from pages.components.html_buttons import show_buttons
from pages.components.trial_config import TrialConfig
from pages.services import gallery_data
from pages.services.network_references import (
    PretrainedReference,
    WeightsFileKey,
    load_weights,
    parse_network_name,
)
from pages.services.trial_input import TrialInput
from pages.views.trial.default_sample import choose_default_sample
from pages.views.trial.state import OWN_IMAGE, SecondTrialConfig, TrialView
from pages.views.trial.uploads import show_image_input

# A 3 on the left and a 1 on the right: the Grad-CAM map clearly moves to the attended digit.
DEFAULT_MIXED_SAMPLE = "1577-777"

# The kinds of gallery. Each value is its label in the selector.
DIGITS_KIND, MIXED_KIND, CLUTTER_KIND, PHOTOS_KIND = "Digits", "Mixed", "Clutter", "Photos"
NETWORK_DATA_KIND, OWN_IMAGE_KIND = "Its pictures", "Yours"
# The kinds that are offered with a pretrained network, and the network that each selects.
DEFAULT_NETWORKS = {
    DIGITS_KIND: TrialConfig().network,
    MIXED_KIND: TrialConfig().network,
    CLUTTER_KIND: "clutter-best",
    PHOTOS_KIND: "cifar10-conv",
}


@st.cache_resource(show_spinner=False, max_entries=32)
def _rank_entries(weights: WeightsFileKey, _images: LabelledImages, is_mixed: bool) -> list[GalleryEntry]:
    network = load_weights(weights)
    samples = make_mixed_samples() if is_mixed else [(index,) for index in range(len(_images.labels))]
    inputs, labels = compose_images(samples, _images)
    probabilities = network.predict(inputs)
    confidences, predictions = (part.tolist() for part in probabilities.max(1))
    label_names = [[network.classes[label] for label in row] for row in labels.tolist()]
    return [
        GalleryEntry(samples[i], label_names[i], network.classes[predictions[i]], confidences[i])
        for i in order_by_uncertainty(probabilities, labels).tolist()
    ]


def show_gallery(network_name: str, view: TrialView, trial_input: TrialInput | None) -> None:
    """Show the selector of gallery kinds, and the selected kind's samples or image input."""
    reference = parse_network_name(network_name)
    is_pretrained = isinstance(reference, PretrainedReference)
    weights, kind = reference.find_weights(), _get_kind(network_name, is_pretrained, view)
    st.session_state["kind"] = kind
    if is_pretrained:
        kinds = list(DEFAULT_NETWORKS)
    else:
        kinds = [NETWORK_DATA_KIND] if gallery_data.has_gallery(network_name) else []
    st.segmented_control(
        "Gallery",
        [*kinds, OWN_IMAGE_KIND],
        key="kind",
        required=True,
        width="stretch",
        label_visibility="collapsed",
        on_change=_select_kind,
    )
    if kind == OWN_IMAGE_KIND:
        show_image_input(load_weights(weights), view, trial_input)
    elif not gallery_data.find_missing_dataset(network_name):
        _show_samples(
            weights, gallery_data.load_gallery_images(network_name), kind == MIXED_KIND, view.sample
        )


def _get_kind(network_name: str, is_pretrained: bool, view: TrialView) -> str:
    if view.sample == OWN_IMAGE:
        return OWN_IMAGE_KIND
    if not is_pretrained:
        return NETWORK_DATA_KIND
    return _get_non_digit_kind(network_name) or (DIGITS_KIND if len(view.indices) == 1 else MIXED_KIND)


def _get_non_digit_kind(network_name: str) -> str | None:
    """Return the gallery kind of a pretrained network, or None if it uses the built-in digits."""
    if (dataset := gallery_data.get_gallery_dataset(network_name)) is None:
        return None
    return CLUTTER_KIND if dataset == CLUTTERED_DATASET else PHOTOS_KIND


def _show_samples(
    weights: WeightsFileKey, images: LabelledImages, is_mixed: bool, selected_sample: str
) -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="gallery_filters"):
        class_filter = st.selectbox(
            "Class",
            [None, *load_weights(weights).classes],
            format_func=lambda name: "All classes" if name is None else name,
            placeholder="All classes",
            label_visibility="collapsed",
            key="gallery_class",
            persist_state="session",
            on_change=_reset_page,
        )
        only_misclassified = st.checkbox(
            "Mistakes", key="only_mistakes", persist_state="session", on_change=_reset_page
        )

    page = st.session_state.get("gallery_page", 0)
    show_buttons(
        "gallery",
        _render_filtered_gallery(weights, images, is_mixed, class_filter, only_misclassified, page),
        {"sample": selected_sample},
        sample=lambda sample: st.session_state.update(sample=sample),
        page=lambda page: st.session_state.update(gallery_page=int(page)),
    )


@st.cache_resource(show_spinner=False, max_entries=256)
def _render_filtered_gallery(
    weights: WeightsFileKey,
    _images: LabelledImages,
    is_mixed: bool,
    class_filter: str | None,
    only_misclassified: bool,
    page: int,
) -> str:
    entries = [
        entry
        for entry in _rank_entries(weights, _images, is_mixed)
        if class_filter in (None, *entry.labels) and (entry.is_misclassified or not only_misclassified)
    ]
    return render_gallery(entries, _images, page)


def _reset_page() -> None:
    st.session_state["gallery_page"] = 0


def _select_kind() -> None:
    _reset_page()
    kind, network_name = st.session_state["kind"], st.session_state["network"]
    if kind == OWN_IMAGE_KIND:
        st.session_state["sample"] = OWN_IMAGE
        return
    if kind in DEFAULT_NETWORKS and _get_non_digit_kind(network_name) != _get_non_digit_kind(
        DEFAULT_NETWORKS[kind]
    ):
        network_name = DEFAULT_NETWORKS[kind]
    # On photographs, confidence is low enough to attend to the predicted class, as in the thesis.
    attend, b_attend = (
        CLASS_RANKS if kind == PHOTOS_KIND else (TrialConfig().attend, SecondTrialConfig().attend)
    )
    sample = DEFAULT_MIXED_SAMPLE if kind == MIXED_KIND else choose_default_sample(network_name)
    st.session_state.update(network=network_name, sample=sample, attend=attend, b_attend=b_attend)
