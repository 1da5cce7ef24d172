"""Encodes tensors for a browser: PNG data URLs, SVG points and packed floats."""

import base64
import io
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

# Blue and orange are distinguishable under every common colour blindness. Brightness encodes magnitude.
_COLOUR_STOPS = {
    -1.0: (200, 240, 255, 255),
    -0.5: (40, 150, 255, 230),
    -0.15: (20, 80, 220, 140),
    0.0: (60, 50, 110, 0),
    0.15: (210, 70, 10, 140),
    0.5: (255, 140, 20, 230),
    1.0: (255, 245, 170, 255),
}
_LEVELS_PER_SIGN = 127
_PALETTE_SIZE = 2 * _LEVELS_PER_SIGN + 1
_PALETTE = np.stack(
    [
        np.interp(np.linspace(-1, 1, _PALETTE_SIZE), list(_COLOUR_STOPS), channel)
        for channel in zip(*_COLOUR_STOPS.values(), strict=True)
    ],
    axis=1,
).astype(np.uint8)


class ImageStrip(NamedTuple):
    """A PNG data URL of frames stacked vertically, with the size of one frame in pixels."""

    url: str
    width: int
    height: int


def encode_image(image: Tensor) -> str:
    """Return `image`, shape (C, H, W), as a PNG data URL."""
    return _encode_png(Image.fromarray(convert_to_rgb(image)))


def convert_to_rgb(image: Tensor) -> NDArray[np.uint8]:
    """Convert `image`, shape (C, H, W), to RGB bytes, shape (H, W, 3).

    An imported network's input can have any range and channel count. Values outside [0, 1] are rescaled,
    and the channels are averaged unless there are three.
    """
    if image.min() < -0.01 or image.max() > 1.01:
        image = (image - image.min()) / (image.max() - image.min()).clamp_min(1e-30)
    return _convert_to_bytes(image if len(image) == 3 else image.mean(0).expand(3, -1, -1))


def encode_masked_image(image: Tensor) -> str:
    """Return the greyscale `image`, shape (H, W), as a PNG data URL in which NaN is transparent."""
    return _encode_png(Image.fromarray(_convert_to_bytes(torch.stack([image.nan_to_num(), ~image.isnan()]))))


def encode_map_strip(maps: Tensor, limit: float) -> ImageStrip:
    """Return `maps`, shape (frames, h, w), as a strip whose colour scale spans ±`limit`."""
    image = Image.fromarray(_compute_palette_indices(maps.flatten(0, 1), limit))
    image.putpalette(_PALETTE.tobytes(), "RGBA")
    return ImageStrip(_encode_png(image), width=maps.shape[2], height=maps.shape[1])


def colourise_maps(maps: Tensor, limit: float) -> NDArray[np.uint8]:
    """Return the RGBA colours, shape (frames, h, w, 4), that `encode_map_strip` gives `maps`."""
    return _PALETTE[_compute_palette_indices(maps, limit)]


def encode_normalised_map(gradcam: Tensor) -> str:
    """Return `gradcam`, shape (h, w), scaled to its maximum, as a PNG data URL; or "" if it is all zero."""
    return encode_map_strip(gradcam[None], float(gradcam.max())).url if gradcam.any() else ""


def encode_colour_bar() -> str:
    """Return the maps' colour scale, with the positive end at the top, as a PNG data URL."""
    return encode_map_strip(torch.linspace(1, -1, _PALETTE_SIZE).view(1, -1, 1), 1).url


def format_band_points(lower: Tensor, upper: Tensor, limit: float) -> str:
    """Return the points of an SVG polygon between `lower` and `upper`, each of shape (frames,).

    x is the frame index. y runs from −1 at +`limit` to 1 at −`limit`.
    """
    lower_points, upper_points = (list(enumerate((-curve / limit).tolist())) for curve in (lower, upper))
    return " ".join(f"{x},{y:.3f}" for x, y in lower_points + upper_points[::-1])


def encode_float32(values: Tensor) -> str:
    """Return `values` as the base64 bytes of a JavaScript Float32Array."""
    return base64.b64encode(values.numpy().astype("<f4").tobytes()).decode()


def _convert_to_bytes(image: Tensor) -> NDArray[np.uint8]:
    return (image.clamp(0, 1) * 255).round().byte().permute(1, 2, 0).numpy()


def _compute_palette_indices(maps: Tensor, limit: float) -> NDArray[np.uint8]:
    return (((maps / limit).clamp(-1, 1) * _LEVELS_PER_SIGN).round() + _LEVELS_PER_SIGN).byte().numpy()


def _encode_png(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
