"""Dispatches to the view of the selected model."""

from pages.views.neurons import feature_similarity, gain, normalisation, stimulus_pairs
from pages.views.neurons.controls import NeuronsView

MODEL_VIEWS = {
    "gains": gain.show_model,
    "normalisation": normalisation.show_model,
    "pairs": stimulus_pairs.show_model,
    "similarity": feature_similarity.show_model,
}


def show_model(view: NeuronsView) -> None:
    """Show the header and the charts of `view.model`."""
    MODEL_VIEWS[view.model](view)
