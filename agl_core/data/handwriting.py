"""Preprocesses an image of a handwritten digit to MNIST's format."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from agl_core.data.digits import DIGIT_SIDE
from agl_core.data.image_io import decode_image
from agl_core.errors import AglError

# MNIST scales each digit to fit 20×20, and puts its centre of mass in the middle of 28×28.
DIGIT_BOX_SIDE = 20
WORKING_SIDE = 1024
# Pixels below this fraction of the maximum ink intensity are paper texture or shading.
MIN_INK_FRACTION = 0.3
# Connected components below this fraction of the largest one's area are noise.
MIN_COMPONENT_FRACTION = 0.04
# Ruled lines are below this fraction of the maximum ink intensity.
MAX_RULING_FRACTION = 0.65
# Strokes are narrower than this fraction of the image's longer side.
MAX_STROKE_FRACTION = 0.2
MIN_PHOTO_SIDE = 64

Plane = NDArray[np.float32]


def read_digit(
    source: Path | bytes, name: str = "The image", formats: tuple[str, ...] | None = None
) -> Tensor:
    """Return the digit in `source` as light ink on black, of shape (1, 28, 28) in [0, 1].

    It is scaled and centred unless it is a full-contrast 28×28 image. See `decode_image` for `name` and
    `formats`. Raises `AglError` if the image is blank or cannot be decoded.
    """
    grey, opacity = _split_planes(decode_image(source, name, (WORKING_SIDE // 4,) * 2, formats))
    ink = _extract_ink(grey, opacity)
    if _crop_border(ink).max() < 0.02:
        raise AglError(f"{name} is blank.")
    if ink.shape != (DIGIT_SIDE, DIGIT_SIDE) or ink.max() < 0.9:
        ink = _scale_and_centre(_remove_noise(ink))
    return torch.from_numpy(ink).clamp(0, 1)[None]


def _split_planes(decoded: Image.Image) -> tuple[Plane, Plane]:
    """Return the brightness and opacity planes, each in [0, 1]."""
    image = decoded.convert("RGBA").convert("LA")
    image.thumbnail((WORKING_SIDE, WORKING_SIDE))
    planes = np.asarray(image, dtype=np.float32) / np.float32(255)
    return planes[..., 0], planes[..., 1]


def _extract_ink(grey: Plane, opacity: Plane) -> Plane:
    """Return each pixel's ink intensity: its contrast with the background, of either polarity."""
    visible = grey[opacity > 0.5]
    if opacity.min() < 0.5 and (not visible.size or np.ptp(visible) < 0.1):
        return opacity  # One colour of ink on a transparent background.
    opaque = opacity > 0.5
    border_mask = opaque.copy()
    _crop_border(border_mask)[:] = False
    border_values = grey[border_mask if border_mask.any() else opaque]
    background = np.median(border_values)
    deviations = np.abs(border_values - background)
    is_uniform = np.median(deviations) == 0 and deviations.mean() < 0.02
    if is_uniform or not opaque.all() or min(grey.shape) < MIN_PHOTO_SIDE:
        ink: Plane = np.abs(grey - background) * opacity
        return ink
    return _extract_ink_from_photo(grey)


def _extract_ink_from_photo(grey: Plane) -> Plane:
    """Estimate the background by morphological closing, which removes thin strokes but keeps shadows."""
    downsampled = cv2.resize((255 * grey).astype(np.uint8), (64, 64), interpolation=cv2.INTER_AREA)
    # Ink is sparse, so the sign of the third moment about the local median gives its polarity.
    is_ink_dark = ((downsampled.astype(float) - cv2.medianBlur(downsampled, 33)) ** 3).sum() < 0
    dark_on_light = grey if is_ink_dark else 1 - grey
    radius = round(MAX_STROKE_FRACTION * max(grey.shape) / 2)
    padded = np.pad(cv2.blur(dark_on_light, (3, 3)), radius, "edge")
    closed = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((2 * radius + 1,) * 2, np.uint8))
    background = closed[radius:-radius, radius:-radius]
    ink = 1 - dark_on_light / np.maximum(background, 0.05)
    return np.maximum(ink - np.median(ink), 0)


def _remove_noise(ink: Plane) -> Plane:
    """Return `ink` without paper texture, ruled lines, small components or a border along the edge."""
    intensity = ink - max(MIN_INK_FRACTION * _crop_border(ink).max(), _estimate_ruling_threshold(ink))
    count, components = cv2.connectedComponents((intensity > 0).astype(np.uint8))
    area = np.bincount(_crop_border(components).ravel(), minlength=count)
    area[0] = 0  # Component 0 is the background.
    return np.where((area >= MIN_COMPONENT_FRACTION * area.max())[components], intensity, 0)


def _estimate_ruling_threshold(ink: Plane) -> float:
    """Return a threshold above the ruled lines, which reach both sides and are fainter than the digit."""
    interior = _crop_border(ink)
    band_width = max(interior.shape[1] // 20, 1)
    intensity = min(
        float(np.quantile(side, 0.998)) for side in (interior[:, :band_width], interior[:, -band_width:])
    )
    return 1.1 * intensity if intensity < MAX_RULING_FRACTION * interior.max() else 0


def _crop_border(plane: NDArray[Any]) -> NDArray[Any]:
    """Return a view without the outer 5% of each side, where scans and screenshots have borders."""
    height, width = plane.shape
    return plane[height // 20 : height - height // 20, width // 20 : width - width // 20]


def _scale_and_centre(strokes: Plane) -> Plane:
    digit = Image.fromarray(strokes)
    digit = digit.crop(digit.getbbox())
    width, height = (max(1, round(DIGIT_BOX_SIDE * side / max(digit.size))) for side in digit.size)
    scaled = np.asarray(digit.resize((width, height), Image.Resampling.BOX))
    top, left = _compute_centring_offset(scaled.sum(1)), _compute_centring_offset(scaled.sum(0))
    centred = np.zeros((DIGIT_SIDE, DIGIT_SIDE), np.float32)
    centred[top : top + height, left : left + width] = scaled / scaled.max()
    return centred


def _compute_centring_offset(mass: NDArray[Any]) -> int:
    """Return the offset that centres the 1-D profile `mass` in `DIGIT_SIDE`, without cropping it."""
    centre = np.average(range(len(mass)), weights=mass)
    return int(np.clip(round(DIGIT_SIDE / 2 - centre), 0, DIGIT_SIDE - len(mass)))
