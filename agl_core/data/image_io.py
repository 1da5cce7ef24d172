"""Decodes images of any format and mode to the pixels that an image viewer would display."""

import io
import re
import warnings
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError
from torch import Tensor

from agl_core.errors import AglError, format_error

# The Pillow formats, and the file names, that a dataset's images may have.
IMAGE_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM", "JPEG2000")
# HEIC cannot be decoded, but matches so that it causes an error and is not ignored as a non-image.
IMAGE_NAME_PATTERN = re.compile(
    r"\.(png|jpe?g|jfif|bmp|gif|tiff?|webp|avif|p[bgpn]m|jp2|hei[cf])$", re.IGNORECASE
)

MAX_PIXELS = 80_000_000
# The white level of floating-point, 8-bit, 12-bit and 16-bit images.
WHITE_LEVELS = (1, 255, 4095, 65535)

Size = tuple[int, int]
"""Width and height."""


def decode_image(
    source: Path | bytes, name: str, target_size: Size | None = None, formats: tuple[str, ...] | None = None
) -> Image.Image:
    """Decode `source` to 8 bits per channel, with its EXIF orientation applied.

    A JPEG much larger than `target_size` is decoded at a reduced size. `formats` restricts Pillow's decoders.
    Raises `AglError`, with `name` in the message, if `source` is unreadable or exceeds `MAX_PIXELS`.
    """
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(file, formats=formats) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if target_size:
                image.draft(None, (4 * max(target_size),) * 2)
            oriented = ImageOps.exif_transpose(image)
    except Image.DecompressionBombError:
        raise AglError(f"{name} has more than {MAX_PIXELS // 10**6} megapixels.") from None
    except UnidentifiedImageError:
        byte_count = len(source) if isinstance(source, bytes) else source.stat().st_size
        raise AglError(f"{name} is {'not an image in a known format' if byte_count else 'empty'}.") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise AglError(f"{name} cannot be read: {format_error(error)}.") from None
    return _convert_to_8_bits(oriented) if oriented.mode[0] in "IF" else oriented


def _convert_to_8_bits(image: Image.Image) -> Image.Image:
    """Rescale a high-bit-depth image, which Pillow's own conversion would clip."""
    values = np.nan_to_num(np.asarray(image, dtype=np.float32))
    values = values - min(values.min(), 0)
    white_level = next((level for level in WHITE_LEVELS if level >= values.max()), values.max())
    return Image.fromarray((255 * values / white_level).round().astype(np.uint8))


def resize_to_rgb(image: Image.Image, size: Size) -> NDArray[np.uint8]:
    """Resize `image` to `size` without cropping, and return an array of shape (height, width, 3)."""
    if image.has_transparency_data:
        image = _remove_transparency(image.convert("RGBA"))
    return np.asarray(image.convert("RGB").resize(size, Image.Resampling.BICUBIC, reducing_gap=3))


def _remove_transparency(image: Image.Image) -> Image.Image:
    """Composite `image` on white, or on black if it would be invisible on white."""
    on_white, on_black = (Image.new("RGBA", image.size, colour) for colour in ("white", "black"))
    on_white.alpha_composite(image)
    if np.asarray(on_white).min() < 230:
        return on_white
    return Image.alpha_composite(on_black, image)


def read_image(source: Path | bytes, shape: tuple[int, int, int], name: str = "The image") -> Tensor:
    """Return `source` as a tensor of `shape`, (C, H, W), in [0, 1], resized as in a dataset import.

    Raises `AglError`, with `name` in the message, if it cannot be decoded.
    """
    channels, height, width = shape
    pixels = resize_to_rgb(decode_image(source, name, (width, height)), (width, height))
    if channels == 1:
        pixels = np.asarray(Image.fromarray(pixels).convert("L"))[..., None]
    return torch.tensor(pixels).permute(2, 0, 1) / 255
