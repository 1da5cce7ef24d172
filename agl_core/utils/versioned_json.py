"""The base class of the versioned JSON schemas of stored networks, datasets, runs and sweeps."""

from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel, ValidationError

from agl_core.errors import AglError, DamagedFileError

FORMAT_VERSION = 1


class _Versioned(BaseModel):
    format: int = FORMAT_VERSION


class StoredFormat(_Versioned):
    """A JSON document with a `format` version."""

    NOUN: ClassVar[str]
    """The kind of file, for error messages."""

    @classmethod
    def parse(cls, text: str | bytes, path: Path) -> Self:
        """Parse `text`, which was read from `path`.

        Raises `DamagedFileError` if it is invalid, and `AglError` if its format exceeds `FORMAT_VERSION`.
        """
        try:
            if (version := _Versioned.model_validate_json(text).format) > FORMAT_VERSION:
                raise AglError(f"{path} has format {version}, from a newer AGL: upgrade to open it.")
            return cls.model_validate_json(text)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            field = ".".join(map(str, error["loc"]))[:80]
            raise cls.make_damaged_error(path, f"field '{field}': {error['msg']}" if field else "") from None

    @classmethod
    def make_damaged_error(cls, path: Path, cause: str = "") -> DamagedFileError:
        """Return the error for a corrupt file at `path`, with `cause` in parentheses."""
        detail = f" ({cause})" if cause else ""
        return DamagedFileError(f"{path} is damaged, or is not an AGL {cls.NOUN}{detail}.")
