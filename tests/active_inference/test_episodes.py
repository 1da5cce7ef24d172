import json
import math

import pytest
import torch
from torch.testing import assert_close
from typer.testing import CliRunner

import agl_core as agl
from agl_core.active_inference import policies
from agl_core.active_inference.beliefs import amortised_digits
from agl_core.active_inference.beliefs.base import ActionValues, BeliefEstimate
from agl_core.active_inference.environments import WORLDS
from agl_core.active_inference.episodes import sample_observation
from agl_core.cli import commands
from agl_core.config.active_inference import LookSettings


def test_pixel_has_maximum_level_of_its_lines():
    scene = agl.episode([0, 1, 0, 2, 0, 0, 0, 2, 0, 0, 0, 1], looks=1).scene
    rows = [[0, 0, 2, 0, 1], [1, 1, 2, 1, 1], [0, 0, 2, 0, 0], [2, 2, 2, 2, 2], [1, 0, 2, 0, 0]]
    assert scene.answer == 2 and torch.equal(scene.image, torch.tensor(rows) / 2)


def test_policy_is_softmax_of_information_gain_plus_discounted_reward():
    estimate = BeliefEstimate(torch.tensor([0.3, 0.7]), None)
    action_values = ActionValues(torch.tensor([0.2, 0.0]), torch.tensor([0.8, 0.7]))
    weights = torch.tensor([math.exp(value / 0.1) for value in (0.2 + 0.5 * 0.8, 0.5 * 0.7, 0.7)])
    assert_close(
        policies.compute_information_policy(estimate, action_values, 0.5, 0.1), weights / weights.sum()
    )


def test_lower_discount_ends_episode_earlier():
    empty = [0] * 12
    undiscounted, default, myopic = (agl.episode(empty, discount=discount) for discount in (1, 0.98, 0))
    assert len(undiscounted.places) > len(default.places) > len(myopic.places) == 0
    assert {position // 5 for position in default.places} == {0, 1, 2, 3, 4} and default.answer == 0


def test_information_policy_has_lower_entropy_and_fewer_looks_than_baselines():
    informed, fixed, random = (agl.look(20, policy=policy) for policy in ("information", "fixed", "random"))
    assert informed.entropy_bits < fixed.entropy_bits < random.entropy_bits
    assert informed.accuracy >= 0.9 and informed.looks < fixed.looks == random.looks == 10


def test_information_policy_classifies_held_out_digits_within_six_looks():
    informed, random = (agl.look(300, world="digits", policy=policy) for policy in ("information", "random"))
    assert informed.accuracy >= 0.95 and informed.looks <= 6 and random.accuracy < 0.9


def test_episode_is_independent_of_unobserved_pixels():
    image = agl.digits().images[4863]
    first = agl.episode(image)
    is_unobserved = first.compute_observed_image(len(first.places)).isnan()
    second = agl.episode(image.where(~is_unobserved, torch.rand(28, 28)), world="digits")
    assert is_unobserved.sum() >= 28 * 28 - 6 * 36 and second.places == first.places
    assert torch.equal(second.frames[-1].belief, first.frames[-1].belief)


def test_observed_patches_match_training_patches():
    image = torch.rand(28, 28)
    patches = [WORLDS["digits"].get_patch(image, position).flatten() for position in range(49)]
    assert torch.equal(torch.stack(patches), amortised_digits.extract_patches(image))


def test_observation_noise_is_independent_of_policy():
    fixed, random = (
        agl.episode(seed=3, policy=policy).compute_observed_image(10) for policy in ("fixed", "random")
    )
    observed_by_both = ~(fixed + random).isnan()
    assert observed_by_both.any() and torch.equal(fixed[observed_by_both], random[observed_by_both])


def test_each_visit_to_a_position_has_independent_noise():
    settings, scene = LookSettings(), agl.episode([0] * 12).scene
    noise = torch.stack([sample_observation(settings, scene, 0, [0] * visit) for visit in range(400)])
    assert float(noise.std()) == pytest.approx(0.1, abs=0.012)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: agl.look(0), "episodes cannot be 0"),
        (lambda: agl.look(looks=11), "looks cannot be 11"),
        (lambda: agl.look(world="digits", belief="exact"), "only the amortised belief"),
        (lambda: agl.look(5001, world="digits"), "only 5,000 digits"),
        (lambda: agl.episode([3] * 12), "12 levels, each 0, 1 or 2"),
        (lambda: agl.episode("abc"), "12 levels"),
        (lambda: agl.episode(torch.full((1, 28, 28), 255), world="digits"), r"in \[0, 1\]"),
    ],
)
def test_invalid_argument_error_includes_cause(call, cause):
    with pytest.raises(agl.AglError, match=cause):
        call()


def test_look_command_matches_python_api():
    arguments = "look --world lines --policy information --looks 4 --episodes 8 --seed 5 --json"
    output, score = json.loads(CliRunner().invoke(commands, arguments).stdout), agl.look(8, looks=4, seed=5)
    assert (output["accuracy"], output["entropy_bits"]) == (score.accuracy, score.entropy_bits)
    assert score.entropy_bits != agl.look(8, looks=4, seed=6).entropy_bits
