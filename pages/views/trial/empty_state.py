"""The Trial page's content while it has no input image."""

import streamlit as st

from agl_core import AglError
from agl_core.data.registry import get_dataset_title
from agl_core.rendering.templates import TEMPLATES
from pages.components import dataset_download
from pages.components.errors import show_error
from pages.services import gallery_data, network_references
from pages.views.trial.state import OWN_IMAGE, TrialView


def show_empty_state(view: TrialView, network_name: str) -> None:
    """Prompt for an image, or offer to download the dataset of the network's gallery."""
    missing_dataset = None if view.sample == OWN_IMAGE else gallery_data.find_missing_dataset(network_name)
    st.html(
        TEMPLATES.get_template("trial_empty_state.html.j2").render(
            dataset_title=missing_dataset and get_dataset_title(missing_dataset),
            network=network_references.load_network(network_name),
        )
    )
    if missing_dataset:
        try:
            dataset_download.pop_job_result()
        except AglError as error:
            show_error(str(error))
        with st.container(width=380):
            dataset_download.show_download(missing_dataset, primary=True)
            st.button(
                "Use a photo of my own",
                width="stretch",
                on_click=lambda: st.session_state.update(sample=OWN_IMAGE),
            )
