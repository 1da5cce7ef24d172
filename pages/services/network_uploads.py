"""Validates and stores an uploaded network file."""

import hashlib
from pathlib import Path

from agl_core.errors import AglError
from agl_core.networks.storage import NetworkHeader, read_examples, read_network
from agl_core.paths import get_networks_directory
from agl_core.utils.files import sanitise_stem, write_atomically
from agl_core.utils.temporary_files import make_temporary_directory

MAX_NETWORK_MB = 200
MAX_INPUT_SIDE = 512
# The magic bytes of a zip archive, which torch.save writes, and of a bare pickle.
PICKLE_SIGNATURES = (b"PK\x03\x04", b"\x80\x02", b"\x80\x04", b"\x80\x05")


def store_uploaded_network(content: bytes, file_name: str) -> Path:
    """Store `content`, uploaded as `file_name`, in the networks directory, and return its path.

    The stored name includes a hash of `content`, so that a later version does not overwrite an earlier one.
    Raises AglError, and stores nothing, unless `content` is a network that the app can display.
    """
    if not content:
        raise AglError(f"{file_name} is empty.")
    with make_temporary_directory() as directory:
        write_atomically(path := directory / "network", content)
        try:
            _validate_network_file(path)
        except AglError as error:
            advice = (
                " Save it with agl.save, not torch.save." if content.startswith(PICKLE_SIGNATURES) else ""
            )
            raise AglError(str(error).replace(str(path), file_name) + advice) from None
    stem = sanitise_stem(file_name) or "network"
    stored_path = get_networks_directory() / f"{stem}-{hashlib.sha256(content).hexdigest()[:6]}.safetensors"
    # Comparing the content lets a second upload repair a corrupt copy.
    if not stored_path.exists() or stored_path.read_bytes() != content:
        write_atomically(stored_path, content)
    return stored_path


def _validate_network_file(path: Path) -> None:
    channels, *sides = shape = NetworkHeader.read(path, with_tensors=False)[0].input_shape
    if channels not in (1, 3) or max(sides) > MAX_INPUT_SIDE:
        raise AglError(
            f"{path} takes inputs of shape {shape}. The app shows networks of grey or colour images "
            f"of up to {MAX_INPUT_SIDE} pixels per side. A notebook can show a trace of any shape."
        )
    read_network(path, "cpu")
    read_examples(path)
