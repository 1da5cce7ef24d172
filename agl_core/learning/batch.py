"""Runs a batch of trials under an attentional or a baseline rule, and applies their updates.

Nothing here may synchronise with a GPU, since `cuda_graphs` captures it.
"""

from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from agl_core.config.learning import LearnerSettings
from agl_core.learning.attention import Activity, attend, compute_attention_error, run_unattended_pass
from agl_core.learning.baselines import compute_baseline_error, compute_baseline_updates
from agl_core.learning.optimiser import Optimiser
from agl_core.learning.plasticity import (
    apply_updates,
    compute_reward_error,
    compute_updates,
    get_eligibility,
    scale_reward_error,
)
from agl_core.learning.precision import get_min_bfloat16_batch_size
from agl_core.learning.rules import make_rule
from agl_core.learning.subsampling import sample_trials, select_dropout_masks
from agl_core.learning.working_layers import make_working_layers
from agl_core.networks.layers import Layer
from agl_core.networks.network import Network
from agl_core.networks.updates import LayerUpdate


class Trials(NamedTuple):
    """For each image of a batch: the selected class s, the reward r and the reward prediction error ρ."""

    selected: Tensor
    reward: Tensor
    error: Tensor


class BatchResult(NamedTuple):
    """A batch's trials, and the update of each layer before the optimiser."""

    trials: Trials
    updates: list[LayerUpdate]


class BatchProcessor:
    """The state and the computation of a `Learner`. It validates no input."""

    def __init__(self, network: Network, settings: LearnerSettings) -> None:
        self.network, self.settings = network, settings
        self.optimiser = Optimiser(settings.optimiser, settings.decay)
        self._min_bfloat16_batch_size = get_min_bfloat16_batch_size(settings.precision, network)
        self.generator = torch.Generator(network.device).manual_seed(settings.seed)
        # These two are tensors that change in place, so that a CUDA graph can read and write them.
        self.largest_quotient = torch.zeros((), dtype=network.dtype, device=network.device)
        self.rate_scale = torch.ones((), dtype=network.dtype, device=network.device)

    @property
    def _weight_rate(self) -> float:
        # `effective_weight_rate` can round differently, and stored runs must resume exactly.
        return self.settings.k * self.settings.attention_rate

    def run_trials(self, images: Tensor, labels: Tensor, selected: Tensor | None = None) -> BatchResult:
        """Run one trial for each image, and leave the weights unchanged. `selected` forces the selections."""
        settings = self.settings
        use_bfloat16 = len(images) >= self._min_bfloat16_batch_size
        layers = make_working_layers(self.network, len(images), settings.span, use_bfloat16, self.generator)
        unattended = run_unattended_pass(layers, images)
        output = unattended[-1].response
        probabilities = output.softmax(1)
        selected = self._select_classes(probabilities) if selected is None else selected
        reward = (selected == labels).to(probabilities.dtype)
        trials = Trials(selected, reward, compute_reward_error(reward, probabilities, selected))
        factors = self._compute_trial_factors(trials)
        if settings.keep < 1:
            magnitudes = factors.abs() * self._compute_output_error(output, selected, labels).norm(dim=1)
            indices, weights = sample_trials(magnitudes, settings.keep, self.generator)
            layers = select_dropout_masks(indices, layers)
            unattended = run_unattended_pass(layers, images[indices], [y.drive[indices] for y in unattended])
            selected, labels, factors = selected[indices], labels[indices], weights * factors[indices]
        if settings.rule_spec.uses_attention:
            return BatchResult(trials, self._compute_attention_updates(layers, unattended, selected, factors))
        error = factors[:, None] * self._compute_output_error(unattended[-1].response, selected, labels)
        rate = self._weight_rate * self.rate_scale
        return BatchResult(trials, compute_baseline_updates(layers, unattended, rate * error))

    def apply_result(self, result: BatchResult) -> None:
        """Pass the updates through the optimiser, and add them to the network's weights."""
        layers, updates = self.network.layers, result.updates
        if self.settings.optimiser != "none" and self._weight_rate > 0:
            updates = self.optimiser.transform_updates(layers, updates, self._weight_rate * self.rate_scale)
        apply_updates(layers, updates)

    def _select_classes(self, probabilities: Tensor) -> Tensor:
        """Return the arg-max of each row or, with probability `exploration`, a sample from it."""
        fixed_exploration = self.settings.rule_spec.fixed_exploration
        exploration = self.settings.exploration if fixed_exploration is None else fixed_exploration
        uniform = torch.rand(2, len(probabilities), generator=self.generator, device=probabilities.device)
        sampled = (probabilities.cumsum(1)[:, :-1] <= uniform[0, :, None]).sum(1)
        return torch.where(uniform[1] < exploration, sampled, probabilities.argmax(1))

    def _compute_trial_factors(self, trials: Trials) -> Tensor:
        """Return what multiplies each trial's update: ρ, or 1 for a baseline, whose output error has it."""
        if not self.settings.rule_spec.uses_attention:
            return torch.ones_like(trials.reward)
        class_count = len(self.network.classes)
        return scale_reward_error(trials.error, trials.reward, self.settings.surprise, class_count)

    def _compute_output_error(self, output: Tensor, selected: Tensor, labels: Tensor) -> Tensor:
        if self.settings.rule_spec.uses_attention:
            return compute_attention_error(output, selected)
        return compute_baseline_error(self.settings.rule_spec, output, selected, labels)

    def _compute_attention_updates(
        self, layers: list[Layer], unattended: list[Activity], selected: Tensor, factors: Tensor
    ) -> list[LayerUpdate]:
        rule = make_rule(self.settings)
        frames = attend(layers, rule, unattended, selected)
        eligibility = get_eligibility(next(islice(frames, self.settings.span - 1, None)))
        if self.settings.rule_spec.divides_by_drive and self.settings.span > 1:
            for y in eligibility:
                quotient = rule.compute_tag(y.state, y.drive).abs_().max()
                torch.fmax(self.largest_quotient, quotient, out=self.largest_quotient)
        return compute_updates(layers, self.settings, eligibility, self.rate_scale * factors)
