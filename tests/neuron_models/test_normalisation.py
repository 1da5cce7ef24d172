import numpy as np
import pytest
import torch
from torch.testing import assert_close

from agl_core.neuron_models.normalisation import (
    DIRECTIONS,
    OTHER_POSITION,
    RECORDED_INDEX,
    RECORDED_POSITION,
    build_population,
    compute_gains,
    compute_response_ratio,
)

CONTRASTS = torch.logspace(-5, 0, 11)


def build_ignored_and_attended(stimulus_size, field_size):
    return [
        build_population(stimulus_size, field_size, 2, position)
        for position in (OTHER_POSITION, RECORDED_POSITION)
    ]


def test_recorded_response_matches_explicit_sums():
    def compute_density(distance, width):
        return np.exp(-0.5 * (distance / width) ** 2) / (width * np.sqrt(2 * np.pi))

    def wrap_angle(angle):
        return np.minimum(abs(angle), 360 - abs(angle))

    x, theta = np.arange(-200, 201), np.arange(-180, 180)
    stimuli = np.exp(-0.5 * ((x - 100) / 7) ** 2) + np.exp(-0.5 * ((x + 100) / 7) ** 2)
    by_position = np.array([(stimuli * compute_density(x - position, 5)).sum() for position in x])
    by_direction = np.array(
        [(np.exp(-0.5 * theta**2) * compute_density(wrap_angle(theta - t), 60)).sum() for t in theta]
    )
    excitation = np.outer(by_direction, by_position * (1 + 1.5 * np.exp(-0.5 * ((x - 100) / 11) ** 2)))
    pool = (excitation * np.outer(compute_density(theta, 360), compute_density(x - 100, 20))).sum()
    expected = 0.003 * excitation[180, 300] / (1e-6 + 0.003 * pool)
    responses = build_population(7, 11, 2.5, RECORDED_POSITION).compute_response(0.003)
    assert responses[RECORDED_INDEX] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("sizes", "minimum", "maximum"), [((3, 30), 1, 1.05), ((5, 3), 1.2, 1.6), ((30, 2), 1.7, 2)]
)
def test_sizes_split_strength_into_response_gain_and_contrast_gain(sizes, minimum, maximum):
    ignored, attended = build_ignored_and_attended(*sizes)
    response_gain, contrast_gain = compute_gains(ignored, attended)
    assert minimum < response_gain < maximum
    assert response_gain * contrast_gain == pytest.approx(2)
    assert_close(
        attended.compute_contrast_response(CONTRASTS),
        response_gain * ignored.compute_contrast_response(contrast_gain * CONTRASTS),
    )


def test_response_ratio_falls_from_strength_to_response_gain():
    populations = build_ignored_and_attended(5, 3)
    ratios = compute_response_ratio(*populations, torch.tensor([1e-8, 1]))
    assert ratios.tolist() == pytest.approx([2, compute_gains(*populations)[0]], rel=0.01)


def test_only_attention_to_direction_narrows_tuning():
    def compute_variance(position, attend_to_direction):
        tuning = build_population(10, 30, 3, position, attend_to_direction).compute_tuning_curve(0.1)
        return float((tuning * DIRECTIONS**2).sum() / tuning.sum())

    assert compute_variance(RECORDED_POSITION, False) == pytest.approx(
        compute_variance(OTHER_POSITION, False), rel=0.01
    )
    assert compute_variance(RECORDED_POSITION, True) < 0.85 * compute_variance(OTHER_POSITION, True)
