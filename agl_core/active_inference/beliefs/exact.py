"""Exact inference by enumeration. The 3¹² states form a matrix: 243 row states by 2,187 other states."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from agl_core.active_inference import lines_model
from agl_core.active_inference.beliefs.base import TableBelief
from agl_core.active_inference.lines_model import ANSWER_COUNT, LEVEL_COUNT, SIDE

# Relative to the most probable state. Lower weights would produce denormal floats, which are slow.
MIN_LOG_WEIGHT = -50


class _Enumeration(NamedTuple):
    log_prior: Tensor
    """(row states, other states)"""
    row_levels: Tensor
    """(row states, row, level): whether the row has that level."""
    count_row_levels: Tensor
    """(count, row, level, row states): whether the row has that level and the state has that count."""
    pixel_levels: Tensor
    """(row, row level, other states, column × level): whether the pixel has that level."""


@cache
def _enumerate_states() -> _Enumeration:
    row_states, other_states = (
        torch.cartesian_prod(*[torch.arange(LEVEL_COUNT)] * line_count)
        for line_count in (SIDE, lines_model.LINE_COUNT - SIDE)
    )
    level_log_prior = lines_model.LEVEL_PRIOR.log()
    log_prior = level_log_prior[row_states].sum(1)[:, None] + level_log_prior[other_states].sum(1)
    row_levels = F.one_hot(row_states).float()
    counts = F.one_hot(lines_model.count_horizontal_lines(row_states)).float()
    levels_without_rows = (
        lines_model.compute_pixel_levels(F.pad(other_states, (SIDE, 0))).view(-1, SIDE, SIDE).transpose(0, 1)
    )
    pixel_levels = torch.maximum(levels_without_rows[:, None], torch.arange(LEVEL_COUNT).view(-1, 1, 1))
    count_row_levels = torch.einsum("hk,hrl->krlh", counts, row_levels).contiguous()
    return _Enumeration(log_prior, row_levels, count_row_levels, F.one_hot(pixel_levels).flatten(-2).float())


class ExactBelief(TableBelief):
    """The exact posterior."""

    def infer_table(self) -> Tensor:
        log_prior, row_levels, count_row_levels, pixel_levels = _enumerate_states()
        row_log_likelihoods = torch.einsum("rlox,rx->rlo", pixel_levels, self.evidence.view(SIDE, -1))
        log_weights = torch.addmm(log_prior, row_levels.flatten(1), row_log_likelihoods.flatten(0, 1))
        weights = log_weights.sub_(log_weights.max()).clamp_min_(MIN_LOG_WEIGHT).exp_()
        table = torch.einsum("krlo,rlox->rxk", count_row_levels @ weights, pixel_levels)
        return table.reshape(lines_model.PIXEL_COUNT, LEVEL_COUNT, ANSWER_COUNT).mT / weights.sum()
