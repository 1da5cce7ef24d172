"""Safetensors files with a versioned header and a checksum."""

import zlib
from pathlib import Path
from typing import Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from agl_core.errors import AglError, format_error
from agl_core.utils.files import write_atomically
from agl_core.utils.versioned_json import StoredFormat


class TensorFileHeader(StoredFormat):
    """The JSON header under the key `agl` in a safetensors file's metadata."""

    checksum: int | None = None
    """The CRC-32 of the file's tensors. It is optional in format 1, and set only in the file."""

    def write(self, path: Path, tensors: dict[str, Tensor]) -> None:
        """Write this header and `tensors` to `path` atomically."""
        cpu_tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        header = self.model_copy(update={"checksum": _compute_checksum(cpu_tensors)})
        write_atomically(path, save(cpu_tensors, {"agl": header.model_dump_json()}))

    def matches(self, tensors: dict[str, Tensor]) -> bool:
        """Return whether `tensors` are those that the file was written with."""
        return self.checksum is None or self.checksum == _compute_checksum(tensors)

    @classmethod
    def read(cls, path: Path, *, with_tensors: bool = True) -> tuple[Self, dict[str, Tensor]]:
        """Return the header of `path` and its tensors, or an empty dict if `with_tensors` is false.

        Raises `DamagedFileError` if the file is corrupt, and `AglError` if it is unreadable or too new.
        """
        try:
            with safe_open(path, "pt") as file:
                header = cls.parse((file.metadata() or {}).get("agl", ""), path)
                tensors = {name: file.get_tensor(name) for name in (file.keys() if with_tensors else [])}
        except SafetensorError:
            raise cls.make_damaged_error(path) from None
        except OSError as error:
            raise AglError(f"{path} cannot be read: {format_error(error)}.") from None
        if with_tensors and not header.matches(tensors):
            raise cls.make_damaged_error(path, "its content does not match its checksum")
        return header.model_copy(update={"checksum": None}), tensors


def _compute_checksum(tensors: dict[str, Tensor]) -> int:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, checksum)
    return checksum
