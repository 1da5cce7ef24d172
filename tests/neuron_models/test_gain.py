import pytest
import torch
from torch.testing import assert_close

from agl_core.neuron_models.gain import SEMISATURATION_CONTRAST, compute_gain_responses, compute_response

CONTRASTS, PREFERRED_DIRECTION = torch.logspace(-5, 0, 11), torch.tensor(0.0)


def test_response_gain_scales_curve_and_contrast_gain_shifts_it():
    baseline = compute_response(CONTRASTS, PREFERRED_DIRECTION)
    assert_close(compute_response(CONTRASTS, PREFERRED_DIRECTION, response_gain=3), 3 * baseline)
    assert_close(compute_response(CONTRASTS / 3, PREFERRED_DIRECTION, contrast_gain=3), baseline)


def test_responses_and_increments_at_semisaturation_contrast():
    responses = compute_gain_responses(torch.tensor(SEMISATURATION_CONTRAST), PREFERRED_DIRECTION, 3)
    assert [*map(float, responses)] == pytest.approx([0.5, 1.5, 0.9])
    assert [*map(float, responses.compute_increments())] == pytest.approx([1, 0.4])
