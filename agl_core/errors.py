"""The exceptions whose messages are shown to users, and helpers that raise and format them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

# Torch's CPU and MPS allocators raise a plain RuntimeError.
_OUT_OF_MEMORY_PATTERN = re.compile(
    r"out of memory|(can't|not enough) (allocate )?memory|bad.alloc|ALLOC_FAILED|Invalid buffer size"
)


class AglError(ValueError):
    """An invalid argument or a failed operation. The message is one line that names the cause."""


class DamagedFileError(AglError):
    """A stored file is truncated or corrupt, or is not of the expected kind."""


class DivergedError(AglError):
    """Training failed: an update was not finite, or the network collapsed."""


@contextmanager
def translate_memory_errors() -> Iterator[None]:
    """Turn a failed allocation, on any device, into an AglError. It also works as a decorator."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not _OUT_OF_MEMORY_PATTERN.search(str(error)):
            raise
        advice = "close other programs, or use a smaller batch, span or network"
        if re.search("CUDA|CUBLAS|CUDNN|MPS", str(error)):
            raise AglError(f"The GPU is out of memory: choose the device cpu, {advice}.") from None
        raise AglError(f"This machine is out of memory: {advice}.") from None


@contextmanager
def prefix_errors(location: str) -> Iterator[None]:
    """Add `location`, such as a file name, to the message of an `AglError` from the block."""
    try:
        yield
    except AglError as error:
        raise AglError(f"In {location}: {error}") from None


def format_error(error: BaseException) -> str:
    """Return the message of `error` on one line, without its errno or final full stop."""
    return " ".join(str(getattr(error, "strerror", None) or error).split()).rstrip(".")
