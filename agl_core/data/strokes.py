"""A URL-safe encoding of drawings: two characters per point on a 64×64 grid, and "." between strokes."""

import io
import string
from typing import Annotated

from PIL import Image, ImageDraw
from pydantic import Field

COORDINATE_ALPHABET = string.ascii_uppercase + string.ascii_lowercase + string.digits + "-_"
MAX_STROKES_LENGTH = 2000
Strokes = Annotated[str, Field(max_length=MAX_STROKES_LENGTH, pattern=r"^(([A-Za-z0-9_-]{2})+\.?)*$")]
# The grid spacing and the margin around the grid, in pixels.
GRID_SPACING, MARGIN = 4, 48
# MNIST's strokes are about 1/8 as wide as a digit's longer side.
STROKE_WIDTH_FRACTION = 1 / 8


def render_strokes(strokes: str) -> bytes:
    """Render the encoded `strokes` as a PNG, black on white.

    The line width is proportional to the drawing's size, which `read_digit` then normalises.
    """
    lines = [
        [
            (
                MARGIN + GRID_SPACING * COORDINATE_ALPHABET.index(x),
                MARGIN + GRID_SPACING * COORDINATE_ALPHABET.index(y),
            )
            for x, y in _split_points(stroke)
        ]
        for stroke in strokes.split(".")
    ]
    points = [point for line in lines for point in line]
    size = max((max(axis) - min(axis) for axis in zip(*points, strict=True)), default=0)
    width = max(round(STROKE_WIDTH_FRACTION * size), GRID_SPACING)
    image = Image.new("L", (2 * MARGIN + GRID_SPACING * len(COORDINATE_ALPHABET),) * 2, "white")
    draw = ImageDraw.Draw(image)
    for line in lines:
        draw.line(line, "black", width)
    for point in points:
        draw.circle(point, width / 2, "black")
    image.save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


def _split_points(stroke: str) -> list[tuple[str, str]]:
    return list(zip(stroke[::2], stroke[1::2], strict=True))
