"""Sequential Monte Carlo, with resampling and rejuvenation when the effective sample size is low."""

import torch
from torch import Tensor
from torch.nn import functional as F

from agl_core.active_inference import lines_model
from agl_core.active_inference.beliefs.base import TableBelief
from agl_core.utils.progress import ProgressCallback

PARTICLE_COUNT = 2000
# The lines of a group share no pixel, so they are conditionally independent and can be sampled together.
LINE_GROUPS = (lines_model.ROWS, lines_model.COLUMNS, lines_model.DIAGONAL, lines_model.ANTIDIAGONAL)


class ParticleBelief(TableBelief):
    """Weighted particles: line `levels`, (particles, 12), and their `log_weights`."""

    def __init__(self, generator: torch.Generator, progress: ProgressCallback) -> None:
        super().__init__(generator, progress)
        self.levels = lines_model.sample_levels(PARTICLE_COUNT, generator)
        self.log_weights = torch.zeros(PARTICLE_COUNT)
        self._pixel_levels = lines_model.compute_pixel_levels(self.levels)

    def observe(self, position: int, observation: Tensor) -> None:
        super().observe(position, observation)
        log_likelihoods = lines_model.compute_log_likelihood(observation.view(()))
        self.log_weights += log_likelihoods[self._pixel_levels[:, position]]
        weights = self.log_weights.softmax(0)
        effective_sample_size = 1 / weights.square().sum()
        if effective_sample_size < PARTICLE_COUNT / 2:
            self._resample(weights)
            self.rejuvenate()

    def infer_table(self) -> Tensor:
        weights = (self.log_weights - self.log_weights.max()).clamp_min(-50).softmax(0)
        counts = lines_model.count_horizontal_lines(self.levels)
        count_weights = F.one_hot(counts, lines_model.ANSWER_COUNT) * weights[:, None]
        return torch.einsum(
            "nk,npl->pkl", count_weights, F.one_hot(self._pixel_levels, lines_model.LEVEL_COUNT).float()
        )

    def rejuvenate(self) -> None:
        """Run one Gibbs sweep, which diversifies duplicate particles and leaves the posterior invariant."""
        observed_pixels = self.evidence.any(1).nonzero()[:, 0]
        line_masks, all_levels = (
            lines_model.LINE_MASKS[:, observed_pixels],
            torch.arange(lines_model.LEVEL_COUNT),
        )
        # Indexed by the pixel, its level without the sampled line, and that line's level.
        log_likelihoods = self.evidence[observed_pixels][:, torch.maximum(all_levels[:, None], all_levels)]
        for group in LINE_GROUPS:
            self.levels[:, group] = 0
            levels_without_group = (self.levels.byte()[..., None] * line_masks).amax(1).long()
            pixel_log_likelihoods = log_likelihoods[torch.arange(len(observed_pixels)), levels_without_group]
            logits = line_masks[group].float() @ pixel_log_likelihoods + lines_model.LEVEL_PRIOR.log()
            uniform = torch.rand(*logits.shape[:2], 1, generator=self.generator)
            self.levels[:, group] = (logits.softmax(2).cumsum(2)[..., :-1] <= uniform).sum(2)
        self._pixel_levels, self._table = lines_model.compute_pixel_levels(self.levels), None

    def _resample(self, weights: Tensor) -> None:
        """Apply systematic resampling, which has lower variance than independent draws."""
        quantiles = (torch.arange(PARTICLE_COUNT) + torch.rand((), generator=self.generator)) / PARTICLE_COUNT
        ancestors = torch.searchsorted(weights.cumsum(0), quantiles).clamp_max(PARTICLE_COUNT - 1)
        self.levels = self.levels[ancestors]
        self.log_weights = torch.zeros(PARTICLE_COUNT)
