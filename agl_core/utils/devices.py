"""Selects the compute device and checks that it works."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from agl_core.errors import AglError
from agl_core.utils.environment import DEVICE_VARIABLE

Device = str | torch.device | None


# Freeing this block raises glibc's dynamic mmap and trim thresholds (the first is capped at 32 MB), so that
# smaller blocks are reused. Otherwise each batch returns its temporaries to the operating system, and the
# next batch incurs a page fault for every 4 kB. The block is never written, so it uses no physical memory.
torch.empty(31 * 2**20, dtype=torch.uint8)


def choose_device(requested: Device, dtype: torch.dtype) -> torch.device:
    """Return `requested`, or else $AGL_DEVICE, or else the first of CUDA, MPS and the CPU that works.

    Raises AglError if the named device is absent, fails its probe, or does not support `dtype`.
    """
    availability = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available() and dtype != torch.float64,
        "cpu": True,
    }
    device_types = [device_type for device_type in availability if availability[device_type]]
    name = str(os.environ.get(DEVICE_VARIABLE, "") if requested is None else requested).strip().lower()
    if not name:
        return torch.device(next(filter(_is_usable_by_default, device_types)))
    source = f" from {DEVICE_VARIABLE}" if requested is None else ""
    indexed_names = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if availability["mps"]:
        indexed_names.append("mps:0")
    if name not in device_types + indexed_names:
        raise AglError(
            f"Device '{name}'{source} is not available for this network; choose {' or '.join(device_types)}."
        )
    if error := probe_device(name):
        raise AglError(f"Device '{name}'{source} does not work ({error}); choose cpu.")
    return torch.device(name)


@cache
def probe_device(name: str) -> str | None:
    """Return why the device cannot run a small convolution and matrix product, or None if it can."""
    if name == "cpu":
        return None
    try:
        values = torch.ones(1, 1, 4, 4, device=name)
        feature_maps = torch.conv2d(values, values, padding=1).relu()
        (feature_maps @ feature_maps).cpu()
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        return str(error).strip().partition("\n")[0].rstrip(".")
    return None


def _is_usable_by_default(name: str) -> bool:
    if error := probe_device(name):
        warnings.warn(f"Device '{name}' does not work ({error}), so it is not used.", stacklevel=1)
    return error is None


def describe_device(device: torch.device) -> str:
    """Return a label such as "CPU" or "CUDA (<model>)"."""
    if device.type == "cuda":
        return f"CUDA ({torch.cuda.get_device_name(device)})"
    return device.type.upper()


def can_read_without_sync(values: torch.Tensor) -> bool:
    """Return whether `values` can be read without synchronising the host with a GPU."""
    return values.is_cpu


_TF32_LOCK = threading.Lock()


@contextmanager
def disable_tf32() -> Iterator[None]:
    """Run cuDNN's float32 convolutions in full precision. The default, TF32, has about 3 decimal digits."""
    # The setting is global: without the lock, one thread could restore it during another's call.
    with _TF32_LOCK:
        settings = torch.backends.cudnn.conv  # type: ignore[attr-defined]
        previous, settings.fp32_precision = settings.fp32_precision, "ieee"
        try:
            yield
        finally:
            settings.fp32_precision = previous
