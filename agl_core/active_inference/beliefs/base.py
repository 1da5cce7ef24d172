"""The interface of a belief, and the computations that the beliefs share."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor

from agl_core.active_inference import lines_model
from agl_core.utils.progress import ProgressCallback


class BeliefEstimate(NamedTuple):
    """A summary of the posterior."""

    answer_probabilities: Tensor
    """The probability of each answer."""
    image: Tensor
    """The posterior mean image, (height, width)."""


class ActionValues(NamedTuple):
    """The expected results of a look at each position. Both have the shape (..., positions)."""

    information: Tensor
    """The information gain about the answer, in bits."""
    confidence: Tensor
    """The probability of answering correctly after the look."""


class Belief(ABC):
    """A posterior over scenes, updated one observation at a time."""

    def __init__(self, generator: torch.Generator, progress: ProgressCallback) -> None:
        """A slow belief reports each optimisation step to `progress`, which can cancel it by raising."""
        self.generator, self.progress = generator, progress

    @abstractmethod
    def observe(self, position: int, observation: Tensor) -> None:
        """Condition on `observation`, (patch_side, patch_side), at `position`."""

    @abstractmethod
    def estimate(self) -> BeliefEstimate:
        """Return the current answer probabilities and mean image."""

    @abstractmethod
    def prospects(self) -> ActionValues:
        """Return the expected results of one more look at each position."""


class LinesBelief(Belief):
    """A belief about the lines world. `evidence`, (pixels, levels), sums the log-likelihoods so far."""

    def __init__(self, generator: torch.Generator, progress: ProgressCallback) -> None:
        super().__init__(generator, progress)
        self.evidence = torch.zeros(lines_model.PIXEL_COUNT, lines_model.LEVEL_COUNT)

    def observe(self, position: int, observation: Tensor) -> None:
        self.evidence[position] += lines_model.compute_log_likelihood(observation.view(()))


class TableBelief(LinesBelief):
    """A belief that infers P(count, level) per pixel, which gives all its results in closed form."""

    _table: Tensor | None = None

    @abstractmethod
    def infer_table(self) -> Tensor:
        """Return the joint probabilities of the answer and each pixel's level: (pixels, counts, levels)."""

    def observe(self, position: int, observation: Tensor) -> None:
        super().observe(position, observation)
        self._table = None

    @property
    def table(self) -> Tensor:
        """The result of `infer_table`, cached until the next observation."""
        if self._table is None:
            self._table = self.infer_table()
        return self._table

    def estimate(self) -> BeliefEstimate:
        pixels = self.table.sum(1) @ lines_model.LEVEL_BRIGHTNESS
        return BeliefEstimate(self.table[0].sum(1), pixels.view(lines_model.SIDE, -1))

    def prospects(self) -> ActionValues:
        return compute_action_values(self.table)


def compute_entropy(probabilities: Tensor) -> Tensor:
    """Return the entropy of `probabilities` over the last axis, in bits."""
    nats: Tensor = torch.special.entr(probabilities).sum(-1)
    return nats / math.log(2)


def compute_action_values(table: Tensor, noise_std: float = lines_model.NOISE_STD) -> ActionValues:
    """Return the action values for `table`, (..., pixels, counts, levels), by integrating on a grid.

    For an observation y, the information is I(count; y) = H(count) + H(y) − H(count, y), and the confidence
    is Σ_y max_count P(count, y).
    """
    observation_grid = torch.arange(-5 * noise_std, 1 + 5 * noise_std, noise_std / 2)
    joint = (
        table @ lines_model.compute_log_likelihood(observation_grid, noise_std).clamp_min(-30).softmax(0).T
    )
    information = (
        compute_entropy(joint.sum(-1)) + compute_entropy(joint.sum(-2)) - compute_entropy(joint.flatten(-2))
    )
    return ActionValues(information.clamp_min(0), joint.amax(-2).sum(-1))
