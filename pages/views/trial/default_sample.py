"""Chooses the default sample of a network's gallery."""

from contextlib import suppress

import streamlit as st
import torch

from agl_core import AglError
from agl_core.data.samples import find_learned_uncertain_sample
from agl_core.data.types import LabelledImages
from agl_core.training.evaluation import predict_uint8_images
from pages.services import gallery_data
from pages.services.network_references import WeightsFileKey, load_weights, parse_network_name
from pages.views.trial.state import TrialView

# The class in the thesis's Figure 14.
PREFERRED_CLASS = "horse"


def choose_default_sample(network_name: str) -> str:
    """Return the value of `sample` to select when the network's gallery is opened."""
    if gallery_data.get_gallery_dataset(network_name):
        with suppress(AglError):  # The page offers the download, or displays the error.
            reference = parse_network_name(network_name)
            weights = [entry.weights for entry in reference.list_timeline_entries()] or [
                reference.find_weights()
            ]
            images = gallery_data.load_gallery_images(network_name)
            return str(_find_default_index(weights[0], weights[-1], images))
    return (
        TrialView().sample if gallery_data.get_gallery_key(network_name) == gallery_data.DIGITS_KEY else "0"
    )


@st.cache_resource(show_spinner=False, max_entries=32)
def _find_default_index(
    early_weights: WeightsFileKey, late_weights: WeightsFileKey, _images: LabelledImages
) -> int:
    """Select by predictions and not by a fixed index, since a dataset's order depends on its source."""
    early_probabilities, late_probabilities = (
        predict_uint8_images(load_weights(weights), _images.images)
        for weights in (early_weights, late_weights)
    )
    is_preferred = torch.tensor([name == PREFERRED_CLASS for name in load_weights(late_weights).classes])
    return find_learned_uncertain_sample(
        early_probabilities, late_probabilities, _images.labels, is_preferred
    )
