"""Loads a trial's input: a gallery sample, a drawing or an uploaded image."""

from dataclasses import dataclass, field

from torch import Tensor

import agl_core as agl
from agl_core.data.samples import compose_images
from agl_core.data.strokes import render_strokes
from agl_core.networks.preprocessing import read_network_input
from pages.services import gallery_data, network_references, visitor_state
from pages.services.executors import SLOW_EXECUTOR
from pages.services.trial_input import TrialInput
from pages.views.trial.state import OWN_IMAGE, TrialView

# The key of the `UploadedImage` in `visitor_state`.
UPLOADED_IMAGE_KEY = "uploaded_image"


@dataclass
class UploadedImage:
    """An uploaded file, with the result of preprocessing it for each input format."""

    name: str
    content: bytes
    _results: dict[object, Tensor | agl.AglError] = field(default_factory=dict)

    def read_input(self, network: agl.Network) -> Tensor:
        """Return the image in `network.input_shape`. Raises AglError if the file cannot be decoded."""
        if (input_format := (network.input_shape, network.reads_digits)) not in self._results:
            try:
                self._results[input_format] = SLOW_EXECUTOR.submit(
                    read_network_input, network, self.content, self.name
                ).result()
            except agl.AglError as error:
                self._results[input_format] = error.with_traceback(None)
        if isinstance(result := self._results[input_format], agl.AglError):
            raise agl.AglError(str(result))
        return result


def load_gallery_input(view: TrialView, network_name: str) -> TrialInput:
    """Return the sample at `view.indices` of the network's gallery."""
    images, labels = compose_images([view.indices], gallery_data.load_gallery_images(network_name))
    return TrialInput.from_image(images[0], labels[0].tolist())


def get_current_input(view: TrialView, network_name: str) -> TrialInput | None:
    """Return the input that `view` selects, or None until it has been drawn, uploaded or downloaded."""
    if view.sample != OWN_IMAGE:
        return (
            None
            if gallery_data.find_missing_dataset(network_name)
            else load_gallery_input(view, network_name)
        )
    network = network_references.load_network(network_name)
    if view.drawing and network.reads_digits:
        image = read_network_input(network, render_strokes(view.drawing), "The drawing")
    elif upload := visitor_state.get_value(UPLOADED_IMAGE_KEY):
        image = upload.read_input(network)
    else:
        return None
    return TrialInput.from_image(
        image, [network.classes.index(view.shows)] if view.shows in network.classes else []
    )
