"""The default rule and rates of a trace. They depend only on the network and the range of its input."""

import math
from collections.abc import Callable
from functools import partial
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn import functional as F

from agl_core.config.learning import DEFAULT_TRACE_WEIGHT_RATE, TrialOptions, TrialSettings
from agl_core.config.rules import RULE_SPECS, AttentionRuleName
from agl_core.config.types import DEFAULT_CAP
from agl_core.learning.attention import attend, compute_feedback, encode_onehot, run_unattended_pass
from agl_core.learning.plasticity import apply_updates, compute_updates, get_eligibility
from agl_core.learning.rate_search import find_safe_rate, round_rate_down
from agl_core.learning.rules import make_rule
from agl_core.networks.network import MAX_CHUNK_UNITS, Network

# Its feedback has no Hebbian term, which in deep networks amplifies other classes more than the attended one.
DEFAULT_RULE: AttentionRuleName = "wg"
# The default for rates that a multiplicative rule rejects, and the rule that estimates the weight rate.
ADDITIVE_RULE: AttentionRuleName = "approx"
MAX_ATTENTION_RATE = 1.0
# How much the top two outputs' margin would change if frame 0's feedback stayed constant.
MAX_MARGIN_CHANGE = 40
MAX_OUTPUT_CHANGE = 1.0
PROBE_COUNT, PROBE_GRID_SIZE = 8, 7

# For each network: the checksum of its weights, and the rates estimated from those weights.
_ESTIMATE_CACHE: WeakKeyDictionary[Network, tuple[object, dict[object, float]]] = WeakKeyDictionary()


def resolve_trial_options(
    network: Network, options: TrialOptions, image: Tensor | None = None
) -> TrialSettings:
    """Fill in what `options` leaves as None with `network`'s defaults.

    `image` matters only if its pixels leave [0, 1], since it then shows the range that `network` expects.
    """
    pixel_range = _get_pixel_range(image)

    def get_estimate(estimate: Callable[[Network, Tensor], float]) -> float:
        checksum = network.compute_checksum()
        if network not in _ESTIMATE_CACHE or _ESTIMATE_CACHE[network][0] != checksum:
            _ESTIMATE_CACHE[network] = checksum, {}
        estimates, key = _ESTIMATE_CACHE[network][1], (estimate, pixel_range)
        if key not in estimates:
            with torch.inference_mode():
                estimates[key] = estimate(network, _make_probe_images(network, *pixel_range))
        return estimates[key]

    stored = network.trace_defaults
    rule = options.rule or (stored.rule if stored else DEFAULT_RULE)
    attention_rate = options.attention_rate or (
        stored.attention_rate if stored else get_estimate(_estimate_attention_rate)
    )
    weight_rate = options.weight_rate
    if options.rule is None and weight_rate is not None and weight_rate * options.cap >= attention_rate:
        rule = ADDITIVE_RULE
    if weight_rate is None:
        is_multiplicative = not RULE_SPECS[rule].is_additive
        weight_rate = (
            DEFAULT_TRACE_WEIGHT_RATE if stored or is_multiplicative else get_estimate(_estimate_weight_rate)
        )
        if is_multiplicative and weight_rate * options.cap >= attention_rate:
            weight_rate = attention_rate / max(1, 2 * options.cap)  # Or a weight could change sign.
    return TrialSettings.validate_values(
        rule=rule, span=options.span, attention_rate=attention_rate, weight_rate=weight_rate, cap=options.cap
    )


def _get_pixel_range(image: Tensor | None) -> tuple[int, int]:
    low, high = (0, 1) if image is None else (round(float(bound), 3) for bound in image.aminmax())
    return min(math.floor(low), 0), max(math.ceil(high), 1)


def _make_probe_images(network: Network, low: int, high: int) -> Tensor:
    """Return seeded random blobs from `low` to `high`, since a network's training data is not available."""
    channels, *size = network.input_shape
    count = max(min(PROBE_COUNT, MAX_CHUNK_UNITS // (8 * network.unit_count)), 1)
    noise = torch.rand(
        count, channels, PROBE_GRID_SIZE, PROBE_GRID_SIZE, generator=torch.Generator().manual_seed(0)
    )
    threshold = 2.2 if channels == 1 else 1.7  # Grey images are usually sparse figures on black.
    blobs = (4 * F.interpolate(noise, size, mode="bilinear") - threshold).clamp(0, 1)
    return (float(low) + float(high - low) * blobs).to(network.device, network.dtype)


def _estimate_attention_rate(network: Network, images: Tensor) -> float:
    """Under `wg`, the top two outputs' margin changes by rate·‖u·fb‖², where fb is its feedback."""
    activity = run_unattended_pass(network.layers, images)
    output = activity[-1].response
    predicted, runner_up = output.topk(2).indices.T
    feedback = compute_feedback(
        network.layers, activity, encode_onehot(runner_up, output) - encode_onehot(predicted, output)
    )
    squares = [(y.drive * fb).flatten(1).square().sum(1) for y, fb in zip(activity, feedback, strict=True)]
    sensitivity = float(torch.stack(squares).sum(0).mean())
    return round_rate_down(MAX_MARGIN_CHANGE / max(sensitivity, MAX_MARGIN_CHANGE / MAX_ATTENTION_RATE))


def _estimate_weight_rate(network: Network, images: Tensor) -> float:
    """For the Hebbian rules, whose update at T = 1 is the weight rate times a gradient."""
    return find_safe_rate(
        network, images, partial(_apply_rewarded_step, images), DEFAULT_TRACE_WEIGHT_RATE, MAX_OUTPUT_CHANGE
    )


def _apply_rewarded_step(images: Tensor, network: Network, rate: float, selected: Tensor) -> None:
    settings = TrialSettings(
        rule=ADDITIVE_RULE, span=1, attention_rate=rate, weight_rate=None, cap=DEFAULT_CAP
    )
    frame = next(
        attend(network.layers, make_rule(settings), run_unattended_pass(network.layers, images), selected)
    )
    error = torch.ones_like(selected, dtype=network.dtype)
    apply_updates(network.layers, compute_updates(network.layers, settings, get_eligibility(frame), error))
