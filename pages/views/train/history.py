"""The selected run's Grad-CAM timeline and confusion matrix."""

from typing import NamedTuple

import streamlit as st
from torch import Tensor

import agl_core as agl
from agl_core.rendering.templates import TEMPLATES
from agl_core.training.evaluation import count_confusions, predict_uint8_images
from pages.components.gallery import GalleryEntry, render_gallery
from pages.components.html_buttons import show_buttons
from pages.components.query_state import make_page_link
from pages.components.timeline import render_timeline
from pages.services import gallery_data, network_references
from pages.services.executors import TRACE_EXECUTOR
from pages.services.network_references import WeightsFileKey
from pages.views.train import probe
from pages.views.train.run_status import RunStatus

CELL_PAGE_SIZE = 20
MAX_LABELLED_CLASSES = 20
TOP_CONFUSION_COUNT = 6
# The matrix's grid lines count from 1, and its first row and column hold the class names.
FIRST_CLASS_GRID_LINE = 2


class ConfusionCell(NamedTuple):
    label: int
    prediction: int
    image_count: int
    intensity: float
    """From 0 to 1. It is the square root of the fraction of its row, so that rare errors are visible."""


def show_timeline(name: str, run: agl.Run) -> None:
    entries = network_references.list_run_timeline_entries(name, run)
    link_values = {"sample": probe.get_image_index(run), "attend": "own"}
    if rule := probe.build_trial_config(run).rule:
        link_values["rule"] = rule
    links = [make_page_link("", link_values | {"network": entry.name}) for entry in entries]
    show_buttons("timeline", render_timeline(entries, probe.get_trial_input(run), links), {})


def show_confusions(status: RunStatus) -> None:
    run = status.run
    validation_data, classes = gallery_data.load_validation_images(run), probe.get_classes(run)
    images, labels = validation_data
    predictions = (
        status.live.predictions
        if status.live
        else _predict_classes(network_references.find_run_weights(run), images)
    )
    class_sizes = labels.bincount(minlength=len(classes)).tolist()
    cells = {
        (label, prediction): ConfusionCell(label, prediction, count, (count / class_sizes[label]) ** 0.5)
        for (label, prediction), count in count_confusions(predictions, labels).items()
    }
    confusions = sorted(
        (cell for cell in cells.values() if cell.label != cell.prediction),
        key=lambda cell: cell.image_count,
        reverse=True,
    )
    selected_cells = st.session_state.setdefault("selected_confusion_cells", {})
    default_cell = [*confusions, *cells.values()][0]
    label, prediction = selected_cells.get(
        run.record.fingerprint, (default_cell.label, default_cell.prediction)
    )
    indices = ((labels == label) & (predictions == prediction)).nonzero()[:, 0].tolist()
    entries = [GalleryEntry((index,), [classes[label]]) for index in indices]
    html = TEMPLATES.get_template("confusions.html.j2").render(
        classes=classes,
        grid_lines=range(FIRST_CLASS_GRID_LINE, FIRST_CLASS_GRID_LINE + len(classes)),
        has_labels=len(classes) <= MAX_LABELLED_CLASSES,
        cells=cells.values(),
        top_confusions=confusions[:TOP_CONFUSION_COUNT],
        # Training can empty the selected cell.
        selected_cell=cells.get((label, prediction), ConfusionCell(label, prediction, 0, 0)),
        gallery=render_gallery(
            entries, validation_data, st.session_state.get("confusion_page", 0), CELL_PAGE_SIZE
        ),
    )

    def select_cell(value: str) -> None:
        selected_cells[run.record.fingerprint] = tuple(map(int, value.split(",")))
        st.session_state["confusion_page"] = 0

    show_buttons(
        "confusions",
        html,
        {"cell": f"{label},{prediction}", "sample": str(probe.get_image_index(run))},
        cell=select_cell,
        sample=probe.set_image_index,
        page=lambda page: st.session_state.update(confusion_page=int(page)),
    )


@st.cache_resource(show_spinner=False, max_entries=100)
def _predict_classes(weights: WeightsFileKey, _images: Tensor) -> Tensor:
    network = network_references.load_weights(weights)
    return TRACE_EXECUTOR.submit(predict_uint8_images, network, _images).result().argmax(1)
