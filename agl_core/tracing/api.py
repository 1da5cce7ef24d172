"""Runs one trial and records every frame of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from agl_core.config.learning import CLASS_RANKS, DEFAULT_TRACE_SPAN, TrialOptions, TrialSettings
from agl_core.config.rules import AttentionRuleName
from agl_core.config.types import DEFAULT_CAP
from agl_core.errors import AglError, translate_memory_errors
from agl_core.learning.attention import attend, run_unattended_pass
from agl_core.learning.plasticity import Eligibility, compute_reward_error, compute_updates
from agl_core.learning.rules import make_rule
from agl_core.networks.network import Network, validate_network
from agl_core.tracing.defaults import resolve_trial_options
from agl_core.tracing.gradcam import compute_fraction_moved, compute_signed_gradcam
from agl_core.tracing.recorder import record_frames


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """The record of one trial, as `trace` returns it. Its tensors are on the CPU.

    A list has one entry for each layer with weights. Frame t is the forward pass after t iterations.

    Attributes:
        settings: The rule, span, rates and cap, with defaults resolved.
        image: The input, (C, H, W).
        selected: The index of the attended class.
        drive: u, (span + 1, *layer shape).
        state: β, or β̂ under `approx`, with the shape of `drive`.
        gain: γ, with the shape of `drive`.
        response: a, with the shape of `drive`.
        feedback: fb, with the shape of `drive`.
        probabilities: (span + 1, classes).
        signed_gradcam: Grad-CAM before its ReLU, (span + 1, h, w). None without a convolution.
        reward: r. This and the next four are None if no label was given.
        error: The reward prediction error ρ.
        weight_change: Δw, with the shape of the weight. It has not been applied.
        bias_change: Δb, with one value for each unit or channel. It is 0 for a layer without a bias.
        label: The index of the correct class.
        network: The traced network, not a copy.
        weights_checksum: `network.compute_checksum()` at the time of the trace.
    """

    settings: TrialSettings
    image: Tensor
    selected: int
    drive: list[Tensor]
    state: list[Tensor]
    gain: list[Tensor]
    response: list[Tensor]
    feedback: list[Tensor]
    probabilities: Tensor
    signed_gradcam: Tensor | None
    reward: float | None = None
    error: float | None = None
    weight_change: list[Tensor] | None = None
    bias_change: list[Tensor] | None = None
    label: int | None = None
    network: Network | None = None
    weights_checksum: tuple[int, ...] = ()

    @property
    def predicted(self) -> int:
        """The index of the most probable class before attention."""
        return int(self.probabilities[0].argmax())

    @property
    def response_gain(self) -> list[Tensor]:
        """a_t − a_0 for each layer, (span + 1, *layer shape)."""
        return [response - response[0] for response in self.response]

    @property
    def gradcam(self) -> Tensor | None:
        """Unnormalised, at the last convolution's resolution: (span + 1, h, w). None without one."""
        return None if self.signed_gradcam is None else self.signed_gradcam.relu()

    @property
    def share_moved(self) -> Tensor | None:
        """For each frame, the fraction of frame 0's Grad-CAM that has moved; NaN if either map is empty."""
        maps = self.gradcam
        return None if maps is None else compute_fraction_moved(maps[0], maps)

    def __repr__(self) -> str:
        return f"Trace({self.settings}, selected={self.selected}, reward={self.reward})"

    def _repr_html_(self) -> str:
        """Render the player in a notebook."""
        from agl_core.rendering import panels, player

        return player.render_iframe([panels.Panel.from_trace(self)])


@translate_memory_errors()
def trace(
    network: Network,
    image: Tensor,
    rule: AttentionRuleName | None = None,
    span: int = DEFAULT_TRACE_SPAN,
    attention_rate: float | None = None,
    weight_rate: float | None = None,
    select: int | None = None,
    label: int | None = None,
    cap: float = DEFAULT_CAP,
) -> Trace:
    """Run one trial without dropout or exploration, and record every frame. `network` is not changed.

    A rule or rate of None selects the network's default, under which the attended class's probability rises
    smoothly and the weight change is small.

    Args:
        network: The network to trace.
        image: A float tensor, (C, H, W).
        rule: An attentional rule.
        span: T, the number of attention iterations.
        attention_rate: αT.
        weight_rate: The learning rate of the recorded weight change.
        select: The index of the class to attend to. By default the predicted class.
        label: The index of the correct class. With it, the trace includes the reward and the weight change.
        cap: The largest absolute gain.

    Returns:
        The `span` + 1 frames of the trial, on the CPU.

    Raises:
        AglError: If an argument is invalid, the trace would exceed 8 GB, or its values overflow.
    """
    options = TrialOptions.validate_values(
        rule=rule, span=span, attention_rate=attention_rate, weight_rate=weight_rate, cap=cap
    )
    layers = validate_network(network).layers
    images = network.validate_images(image, batch=False).clone()
    settings = resolve_trial_options(network, options, images)
    label_index = None if label is None else network.validate_class_indices(label, "label")
    unattended = run_unattended_pass(layers, images)
    predicted = unattended[-1].response.argmax(1)
    selected = predicted if select is None else network.validate_class_indices(select, "select")[None]

    frames = attend(layers, make_rule(settings), unattended, selected)
    history = record_frames(frames, settings.span + 1)
    drive, state, gain, response, feedback = map(list, zip(*history, strict=True))
    probabilities = response[-1].softmax(1)
    if not (probabilities.isfinite().all() and all(fb.sum().isfinite() for fb in feedback)):
        raise AglError("The attentional phase overflowed: lower the attention rate.")
    maps = compute_signed_gradcam(layers, drive, gain, response, int(selected))

    record = Trace(
        settings, images[0].cpu(), int(selected), drive, state, gain, response, feedback, probabilities, maps
    )
    label = None if label_index is None else int(label_index)
    record = replace(record, network=network, label=label, weights_checksum=network.compute_checksum())
    return record if label_index is None else apply_reward(network, record, bool(selected == label_index))


def is_selection_correct(record: Trace, labels: Sequence[int]) -> bool:
    """Return whether the attended class is in `labels`. For an unlabelled image it counts as correct."""
    return record.selected in labels or not labels


def apply_reward(network: Network, record: Trace, reward: bool) -> Trace:
    """Return `record` with the error and weight changes for `reward`. `network` is not changed."""
    layers, device = network.layers, network.device
    # As in `get_eligibility`: the final state, with frame T − 1's x and u. A trace stores no x.
    inputs = [record.image[None], *(response[-2:-1] for response in record.response[:-1])]
    eligibility = [
        Eligibility(state[-1:].to(device), layer.apply_transforms(a.to(device))[0], drive[-2:-1].to(device))
        for layer, a, state, drive in zip(layers, inputs, record.state, record.drive, strict=True)
    ]
    error = compute_reward_error(
        torch.tensor([reward]), record.probabilities[:1], torch.tensor([record.selected])
    )
    updates = compute_updates(layers, record.settings, eligibility, error.to(device))
    return replace(
        record,
        reward=float(reward),
        error=float(error),
        weight_change=[
            update.weight.add_to(layer.weight.new_zeros(layer.weight.shape), layer.weight).cpu()
            for layer, update in zip(layers, updates, strict=True)
        ],
        bias_change=[
            (torch.zeros_like(update.bias) if layer.bias is None else update.bias.clone()).cpu()
            for layer, update in zip(layers, updates, strict=True)
        ],
    )


def trace_class(network: Network, image: Tensor, class_name: str, options: TrialOptions) -> Trace:
    """Trace attention to `class_name`, which is in `network.classes` or CLASS_RANKS. `image` is (C, H, W)."""
    if class_name in CLASS_RANKS:
        ranking = network.predict(image[None])[0].argsort(descending=True)
        selected = int(ranking[CLASS_RANKS.index(class_name)])
    else:
        selected = network.classes.index(class_name)
    return trace(network, image, select=selected, **options.trial_values)
