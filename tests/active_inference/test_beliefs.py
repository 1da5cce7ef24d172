import itertools
import math
from functools import cache

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import agl_core as agl
from agl_core.active_inference import lines_model
from agl_core.active_inference.beliefs import variational
from agl_core.active_inference.beliefs.base import compute_action_values, compute_entropy
from agl_core.active_inference.episodes import make_belief
from agl_core.config.active_inference import LookSettings


@cache
def enumerate_states():
    """Return every state's pixel levels, count and prior, using no code from the beliefs."""
    levels = np.array(list(itertools.product(range(3), repeat=12)), np.uint8)
    images = np.maximum(levels[:, :5, None], levels[:, None, 5:10])
    for i in range(5):
        images[:, i, i] = np.maximum(images[:, i, i], levels[:, 10])
        images[:, i, 4 - i] = np.maximum(images[:, i, 4 - i], levels[:, 11])
    prior = np.array([0.75, 0.125, 0.125])[levels].prod(1)
    return images.reshape(-1, 25).T.copy(), (levels[:, :5] > 0).sum(1), prior


def make_conditioned_belief(observations, belief_name="exact"):
    belief = make_belief(LookSettings(belief=belief_name))
    for position, value in observations:
        belief.observe(position, torch.as_tensor(value))
    return belief


def collect_observations(seed, policy="information"):
    return [(frame.place, frame.seen) for frame in agl.episode(seed=seed, policy=policy).frames[:-1]]


def compute_total_variation(first, second):
    return (
        float((first.estimate().answer_probabilities - second.estimate().answer_probabilities).abs().sum())
        / 2
    )


def test_exact_belief_matches_brute_force_enumeration():
    observations = [(12, 0.93), (7, 0.46), (7, 0.61), (3, -0.08), (16, 0.27), (24, 1.1)]
    pixels, counts, weights = enumerate_states()
    for position, value in observations:
        weights = weights * np.exp(-((value - pixels[position] / 2) ** 2) / (2 * 0.1**2))
    table = np.array([np.bincount(counts * 3 + pixel, weights, 18).reshape(6, 3) for pixel in pixels])
    belief = make_conditioned_belief(observations)
    assert_close(belief.table, torch.tensor(table / weights.sum()).float(), atol=1e-5, rtol=0)
    image = [(pixel / 2) @ weights / weights.sum() for pixel in pixels]
    assert_close(belief.estimate().image.flatten(), torch.tensor(image).float(), atol=1e-5, rtol=0)


def test_prior_information_gain_matches_closed_form():
    """Off the diagonals a pixel has a row and a column. If k of 5 rows are on, P(its row is on) = k/5.

    With the row off, the pixel has the column's level: (3/4, 1/8, 1/8). With it on, the pixel is dim only if
    the row is dim (1/2) and the column is not bright (7/8): (0, 7/16, 9/16). Without noise, the information
    gain is H(pixel) − Σ P(k)·H(pixel | k).
    """
    row_off, row_on = torch.tensor([3 / 4, 1 / 8, 1 / 8]), torch.tensor([0, 7 / 16, 9 / 16])
    conditional_entropy = sum(
        math.comb(5, k) * 0.25**k * 0.75 ** (5 - k) * compute_entropy(k / 5 * row_on + (1 - k / 5) * row_off)
        for k in range(6)
    )
    expected = float(compute_entropy(row_on / 4 + 3 * row_off / 4) - conditional_entropy)
    belief = make_conditioned_belief([])
    assert float(compute_action_values(belief.table, noise_std=0.02).information[1]) == pytest.approx(
        expected, abs=1e-4
    )
    noisy = belief.prospects().information
    assert 0.9 * expected < noisy[1] < expected and noisy[1] > noisy[0] > noisy[12]


def test_information_gain_is_one_bit_if_decisive_and_zero_if_independent():
    table = torch.tensor([[[0.5, 0, 0], [0, 0, 0.5]], [[0.25, 0.25, 0], [0.25, 0.25, 0]]])
    information, confidence = compute_action_values(table)
    assert_close(information, torch.tensor([1.0, 0]), atol=1e-4, rtol=0)
    assert_close(confidence, torch.tensor([1, 0.5]), atol=1e-4, rtol=0)


def test_repeated_look_is_informative_only_after_ambiguous_observation():
    ambiguous, unambiguous = (
        make_conditioned_belief([(1, value)]).prospects().information[1] for value in (0.27, 0.0)
    )
    assert ambiguous > 0.05 and unambiguous < 0.001


@pytest.mark.parametrize(("belief_name", "tolerance"), [("particles", 0.03), ("amortised", 0.06)])
def test_approximate_belief_is_within_tolerance_of_exact(belief_name, tolerance):
    cases = [
        collect_observations(seed, policy)[:look_count]
        for seed in range(5)
        for policy, look_count in (("information", 10), ("random", 5))
    ]
    pairs = [
        (make_conditioned_belief(observations, belief_name), make_conditioned_belief(observations))
        for observations in cases
    ]
    assert np.mean([compute_total_variation(*pair) for pair in pairs]) < tolerance
    for get_output in (lambda belief: belief.estimate().image, lambda belief: belief.prospects().information):
        assert (
            np.mean(
                [
                    float((get_output(approximate) - get_output(exact)).abs().mean())
                    for approximate, exact in pairs
                ]
            )
            < tolerance
        )


def test_rejuvenation_converges_to_posterior_of_improbable_state():
    observations = [(position, 1.0) for position in (1, 5, 13, 19, 22, 3, 7, 14)]
    belief = make_conditioned_belief([], "particles")
    belief.evidence = make_conditioned_belief(observations).evidence
    assert compute_total_variation(belief, make_conditioned_belief(observations)) > 0.5
    for _ in range(60):
        belief.rejuvenate()
    assert compute_total_variation(belief, make_conditioned_belief(observations)) < 0.04


def test_variational_belief_approximates_exact_and_preserves_global_rng_state():
    observations, rng_state = [(1, 0.0), (5, 0.0), (13, 1.0), (11, 1.0), (8, 0.0)], torch.get_rng_state()
    approximate, exact = (
        make_conditioned_belief(observations, "variational"),
        make_conditioned_belief(observations),
    )
    assert (
        compute_total_variation(make_conditioned_belief([]), exact) > 0.2
        and compute_total_variation(approximate, exact) < 0.1
    )
    assert (approximate.estimate().image - exact.estimate().image).abs().mean() < 0.05
    assert torch.equal(rng_state, torch.get_rng_state())


def test_nested_inference_prefers_unobserved_rows(monkeypatch):
    monkeypatch.setattr(variational, "SVI_STEP_COUNT", 80)
    observations = [(1, 0.0), (5, 0.0), (13, 0.0), (19, 0.0)]
    by_row = (
        make_conditioned_belief(observations, "variational")
        .prospects()
        .information.view(lines_model.SIDE, -1)
        .mean(1)
    )
    assert by_row[4] > by_row[:4].max() + 0.1
