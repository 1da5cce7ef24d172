"""The thesis's Table 1: a neuron's response to two stimuli.

In each model `a` is the attended stimulus, `n` the other one, `beta` the strength of attention and `sigma`
the semisaturation constant.
"""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor


class Stimulus(NamedTuple):
    """A stimulus, in the symbols of Table 1."""

    c: Tensor
    """Its contrast."""
    L: float
    """The neuron's linear response to it."""
    alpha: Tensor
    """Its weight in the normalisation."""


class PairResponses(NamedTuple):
    """A neuron's responses to a pair of stimuli, by the target of attention."""

    attend_neither: Tensor
    attend_preferred: Tensor
    attend_other: Tensor


def compute_tuned_response(a: Stimulus, n: Stimulus, beta: float, sigma: float) -> Tensor:
    """Sum the two stimuli's drives, and normalise the sum."""
    return (beta * a.c * a.L + n.c * n.L) / (beta * a.alpha * a.c + n.alpha * n.c + sigma)


def compute_spatial_ems_response(a: Stimulus, n: Stimulus, beta: float, sigma: float) -> Tensor:
    """Normalise each stimulus's drive separately, with `beta` in the denominators too."""
    attended_term = beta * a.c * a.L / (beta * a.c + n.alpha * n.c + sigma)
    return attended_term + n.c * n.L / (beta * a.alpha * a.c + n.c + sigma)


def compute_feature_ems_response(a: Stimulus, n: Stimulus, beta: float, sigma: float) -> Tensor:
    """Normalise each stimulus's drive separately, with `beta` in the numerator only."""
    attended_term = beta * a.c * a.L / (a.c + n.alpha * n.c + sigma)
    return attended_term + n.c * n.L / (a.alpha * a.c + n.c + sigma)


PairModel = Callable[[Stimulus, Stimulus, float, float], Tensor]
PAIR_MODELS: dict[str, PairModel] = {
    "Tuned normalisation": compute_tuned_response,
    "EMS-tuned, spatial": compute_spatial_ems_response,
    "EMS-tuned, feature-based": compute_feature_ems_response,
}


def compute_pair_responses(
    model: PairModel, preferred: Stimulus, other: Stimulus, beta: float, sigma: float
) -> PairResponses:
    """Return `model`'s responses with attention on neither (β = 1), on `preferred` and on `other`."""
    return PairResponses(
        model(preferred, other, 1, sigma),
        model(preferred, other, beta, sigma),
        model(other, preferred, beta, sigma),
    )


def compute_modulation_index(
    model: PairModel, preferred: Stimulus, other: Stimulus, beta: float, sigma: float
) -> Tensor:
    """Return (R_p − R_o) / (R_p + R_o), for the responses with attention on `preferred` and on `other`."""
    _, attend_preferred, attend_other = compute_pair_responses(model, preferred, other, beta, sigma)
    return (attend_preferred - attend_other) / (attend_preferred + attend_other)
