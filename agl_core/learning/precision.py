"""Decides when training computes in bfloat16. The stored weights keep their dtype."""

import torch

from agl_core.config.types import Precision
from agl_core.errors import AglError
from agl_core.networks.network import Network

# With fewer trials or weights than this, converting costs more than the faster products save.
MIN_BFLOAT16_BATCH_SIZE = 8
MIN_BFLOAT16_WEIGHT_COUNT = 100_000


def has_fast_bfloat16(device: torch.device) -> bool:
    """Return whether `device` multiplies bfloat16 matrices in hardware."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    has_instructions = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return bool(device.type == "cpu" and has_instructions and torch.backends.mkldnn.is_available())


def get_min_bfloat16_batch_size(precision: Precision, network: Network) -> float:
    """Return the smallest batch size that uses bfloat16, or infinity if none does.

    Raise `AglError` if `precision` is "float64" and `network` is not.
    """
    if precision == "float64" and network.dtype != torch.float64:
        raise AglError("Precision float64 needs a network whose weights are float64.")
    if precision == "bfloat16":
        return 0
    is_faster = (
        precision == "auto"
        and sum(layer.weight.numel() for layer in network.layers) >= MIN_BFLOAT16_WEIGHT_COUNT
        and network.dtype == torch.float32
        and has_fast_bfloat16(network.device)
    )
    return MIN_BFLOAT16_BATCH_SIZE if is_faster else torch.inf
