"""Finds the largest rate at which one update leaves a network's outputs nearly unchanged."""

from bisect import bisect_left
from collections.abc import Callable

from torch import Tensor

from agl_core.config.types import MIN_RATE
from agl_core.learning.attention import run_unattended_pass
from agl_core.networks.network import Network

# 1, 0.5, 0.2, 0.1, ... 1e-9
ROUND_RATES = [float(f"{digit}e-{power}") for power in range(10) for digit in (5, 2, 1)][2:]

StepFunction = Callable[[Network, float, Tensor], None]
"""Takes (network, rate, selected), and updates the network as if each selected class had been rewarded."""


def round_rate_down(rate: float) -> float:
    """Return the largest of ROUND_RATES that is at most `rate`, or else MIN_RATE."""
    return next((candidate for candidate in ROUND_RATES if candidate <= rate), MIN_RATE)


def find_safe_rate(
    network: Network, images: Tensor, apply_step: StepFunction, max_rate: float, max_output_change: float
) -> float:
    """Return the largest round rate, up to `max_rate`, whose step stays within `max_output_change`.

    Every image is rewarded for its runner-up, which needs no label and causes about the largest change that
    real trials do. An image's change is the largest among its outputs, and the limit is on their mean.
    """
    before = run_unattended_pass(network.layers, images)[-1].response
    runner_up = before.topk(2).indices[:, 1]

    def is_safe(rate: float) -> bool:
        apply_step(network_copy := network.copy(), rate, runner_up)
        after = run_unattended_pass(network_copy.layers, images)[-1].response
        return bool((after - before).abs().amax(1).mean() <= max_output_change)

    rates = [rate for rate in ROUND_RATES if rate <= max_rate]
    return rates[bisect_left(rates, True, hi=len(rates) - 1, key=is_safe)]
