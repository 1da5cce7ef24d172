"""Renders a page of sample images as buttons."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from agl_core.data.samples import Sample, compose_images
from agl_core.data.types import LabelledImages
from agl_core.rendering.encoding import encode_image
from agl_core.rendering.templates import TEMPLATES
from agl_core.utils.formatting import format_percent

PAGE_SIZE = 15


class GalleryEntry(NamedTuple):
    """A sample with the names of its correct classes and, optionally, a network's prediction."""

    sample: Sample
    labels: list[str]
    prediction: str | None = None
    confidence: float | None = None

    @property
    def is_misclassified(self) -> bool:
        return self.prediction not in self.labels

    @property
    def description(self) -> str:
        """The tooltip and accessible name of the entry's button."""
        labels = " and ".join(self.labels)
        if not self.prediction or self.confidence is None:
            return labels
        return f"{labels}, read as {self.prediction} with {format_percent(self.confidence)}"


def render_gallery(
    entries: Sequence[GalleryEntry], images: LabelledImages, page_index: int, page_size: int = PAGE_SIZE
) -> str:
    """Return the HTML of one page of `entries`, whose samples index `images`, for `show_buttons`.

    The buttons are named "sample" and "page". A `page_index` past the end selects the last page.
    """
    page_count = max(1, math.ceil(len(entries) / page_size))
    page_index = min(page_index, page_count - 1)
    page_entries = entries[page_index * page_size :][:page_size]
    return TEMPLATES.get_template("gallery.html.j2").render(
        tiles=[
            (entry, encode_image(compose_images([entry.sample], images).images[0])) for entry in page_entries
        ],
        is_ranked=any(entry.prediction for entry in page_entries),
        page_index=page_index,
        page_count=page_count,
    )
