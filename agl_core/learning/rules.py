"""The thesis's three attentional rules, and a bounded variant of `heb`. Equation numbers are the thesis's.

A rule keeps one number for each unit, its `state`: β under `wg`, `heb` and `clipped`; β̂ under `approx`.
`u` is a layer's drive, `x` its input, `fb` the feedback, and `step` is k·ρ for each trial.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from agl_core.config.learning import RuleSettings
from agl_core.networks.layers import Layer
from agl_core.networks.updates import LayerUpdate, MultiplicativeUpdate
from agl_core.utils.devices import can_read_without_sync


@dataclass(frozen=True)
class Rule(ABC):
    """The equations of an attentional rule, with its step size α, span T and cap."""

    alpha: float
    span: int
    cap: float

    def compute_gain(self, state: Tensor, u: Tensor) -> Tensor:
        """γ = β"""
        return state

    def update_state(self, state: Tensor, u: Tensor, fb: Tensor) -> Tensor:
        """β ← clip(β + α·u·fb, ±cap) (Eq. 4)"""
        return torch.addcmul(state, u, fb, value=self.alpha).clamp_(-self.cap, self.cap)

    @abstractmethod
    def compute_h(self, state: Tensor, u: Tensor) -> Tensor | None:
        """The h of the feedback's bracket (w + h·a), or None where the rule has none."""

    def compute_tag(self, state: Tensor, u: Tensor) -> Tensor:
        """Return the factor of each unit that k·ρ multiplies in its update: h, or β if the rule has no h."""
        h = self.compute_h(state, u)
        return state if h is None else h

    @abstractmethod
    def compute_update(self, layer: Layer, state: Tensor, x: Tensor, u: Tensor, step: Tensor) -> LayerUpdate:
        """Return the update of `layer` for a batch, from the final `state` and frame T − 1's `x` and `u`."""


class WeightGain(Rule):
    """`wg`: a unit's gain scales all its incoming weights."""

    def compute_h(self, state: Tensor, u: Tensor) -> None:
        """h = 0 (Eq. 6)"""

    def compute_update(self, layer: Layer, state: Tensor, x: Tensor, u: Tensor, step: Tensor) -> LayerUpdate:
        """Δw = k·ρ·β·w (Eq. 5), with β averaged over positions and the trials' factors multiplied."""
        beta = _flatten_positions(state).mean(2, dtype=step.dtype)
        # Π(1 + k·ρ·β) − 1, in a form that does not round a tiny update to 0.
        factor = (step[:, None] * beta).log1p().sum(0).expm1()
        return LayerUpdate(
            MultiplicativeUpdate(factor), factor if layer.bias is None else factor * layer.bias
        )


class Hebbian(Rule):
    """`heb`: the update is the gain over the drive, times the input."""

    def compute_h(self, state: Tensor, u: Tensor) -> Tensor:
        """h = β / u, and 0 where u = 0 (Eq. 8)"""
        return torch.where(u == 0, 0, state / u)

    def compute_update(self, layer: Layer, state: Tensor, x: Tensor, u: Tensor, step: Tensor) -> LayerUpdate:
        """Δw = k·ρ·h·x and Δb = k·ρ·h (Eq. 7), summed over positions and trials."""
        return layer.compute_correlation(
            _reshape_per_trial(step.to(u.dtype), u) * self.compute_h(state, u), x
        )


class Clipped(Hebbian):
    """`clipped`, not in the thesis: `heb` with a bound on β / u, which diverges as the drive nears 0."""

    def compute_h(self, state: Tensor, u: Tensor) -> Tensor:
        """h = clip(β / u, ±α·T), where α·T is its value under a constant drive and a feedback of 1"""
        return super().compute_h(state, u).clamp_(-self.alpha * self.span, self.alpha * self.span)


class Approximate(Hebbian):
    """`approx`: the Hebbian rule without its division. The state β̂ represents β / u itself."""

    def compute_gain(self, state: Tensor, u: Tensor) -> Tensor:
        """γ = clip(β̂·u, ±cap) (Eq. 9)"""
        return (state * u).clamp_(-self.cap, self.cap)

    def update_state(self, state: Tensor, u: Tensor, fb: Tensor) -> Tensor:
        """β̂ ← clip(β̂ + α·fb, ±cap/|u|), by dividing by the factor by which its gain exceeds the cap"""
        unclipped = state.add(fb, alpha=self.alpha)
        if (
            can_read_without_sync(u)
            and _compute_max_magnitude(unclipped) * _compute_max_magnitude(u) < self.cap
        ):
            return unclipped  # At typical training rates, no gain is near the cap.
        return unclipped.div_((unclipped * u).abs_().div_(self.cap).clamp_min_(1))

    def compute_h(self, state: Tensor, u: Tensor) -> Tensor:
        """h = β̂ (Eq. 10)"""
        return state


# For `run_attended_pass` with given gains: under this rule, the states are the gains.
FIXED_GAIN_RULE = WeightGain(alpha=0, span=1, cap=1)


def make_rule(settings: RuleSettings) -> Rule:
    """Return the attentional rule that `settings` describe."""
    rule_class: type[Rule] = settings.rule_spec.load_implementation()
    return rule_class(settings.alpha, settings.span, settings.cap)


def _compute_max_magnitude(values: Tensor) -> float:
    # In channels-last memory order, or `aminmax` would first make a copy.
    minimum, maximum = values.movedim(1, -1).aminmax()
    return max(-float(minimum), float(maximum))


def _flatten_positions(values: Tensor) -> Tensor:
    """Reshape to (trials, channels, positions), where a dense layer has one position."""
    return values.reshape(*values.shape[:2], -1)


def _reshape_per_trial(vector: Tensor, like: Tensor) -> Tensor:
    return vector.view(-1, *[1] * (like.ndim - 1))
