"""Settings for naming and importing datasets."""

import re
from typing import Annotated

from pydantic import Field, field_validator

from agl_core.config.base import Settings
from agl_core.config.types import MAX_SIDE, MIN_SIDE

# Before a dataset's or a network's name, this selects it even where a path has the same name.
NAME_PREFIX = "name:"
DEFAULT_DATA, DEFAULT_NETWORK = f"{NAME_PREFIX}digits", f"{NAME_PREFIX}mnist-conv"


class ImportSettings(Settings):
    """The name under which a dataset is stored, and the side in pixels to which its images are resized."""

    name: str | None
    size: Annotated[int, Field(ge=MIN_SIDE, le=MAX_SIDE)] | None

    @field_validator("name")
    @classmethod
    def _validate_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"\w[\w-]{0,49}", name):
            raise ValueError("it should be up to 50 letters, digits, - and _")
        return name
