"""Loads the templates, stylesheets and scripts under `assets`."""

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from agl_core.paths import ASSETS_DIRECTORY
from agl_core.rendering.encoding import encode_image
from agl_core.utils.formatting import format_number, format_percent, format_signed

ASSET_DIRECTORIES = [ASSETS_DIRECTORY / name for name in ("player", "templates", "components", "styles")]
_LOADER = FileSystemLoader(ASSET_DIRECTORIES)


def replace_minus_sign(text: str) -> str:
    """Replace each hyphen in a formatted number with the Unicode minus sign."""
    return text.replace("-", "−")


TEMPLATES = Environment(
    loader=_LOADER, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
TEMPLATES.filters |= {
    "image_url": encode_image,
    "minus_sign": replace_minus_sign,
    "number": format_number,
    "percent": format_percent,
    "signed": format_signed,
}


def read_asset(name: str) -> str:
    """Return the text of the file `name`, a path relative to one of ASSET_DIRECTORIES."""
    return _LOADER.get_source(TEMPLATES, name)[0]
