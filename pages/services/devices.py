"""The devices that the server and its training process use."""

import threading

import torch

from agl_core.utils.devices import choose_device

_PROBE_LOCK = threading.Lock()


def get_training_device() -> torch.device:
    """Return the device that the training process uses."""
    with _PROBE_LOCK:  # The first call runs a probe on the device.
        return choose_device(None, torch.float32)


def get_viewing_device() -> torch.device:
    """Return the device that the server computes traces on."""
    device = get_training_device()
    # MPS can abort a process that uses it from several threads, as the server would (PyTorch issue 197805).
    return torch.device("cpu") if device.type == "mps" else device
