"""The active-inference loop: update the belief, evaluate the actions, and act."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import NamedTuple

import torch
from torch import Tensor

from agl_core.active_inference import policies
from agl_core.active_inference.beliefs.base import Belief, compute_entropy
from agl_core.active_inference.environments import WORLDS, Scene, World
from agl_core.active_inference.policies import ANSWER_ACTION
from agl_core.config.active_inference import LookSettings
from agl_core.utils.progress import ProgressCallback, ignore_progress
from agl_core.utils.seeding import make_generator

# Imported lazily by name, since Pyro takes a second to import.
BELIEF_CLASS_NAMES = {
    ("lines", "exact"): "exact.ExactBelief",
    ("lines", "particles"): "particle_filter.ParticleBelief",
    ("lines", "amortised"): "amortised_lines.AmortisedLinesBelief",
    ("lines", "variational"): "variational.VariationalBelief",
    ("digits", "amortised"): "amortised_digits.AmortisedDigitBelief",
}


class EpisodeFrame(NamedTuple):
    """The agent's belief after some number of looks, and its next action."""

    belief: Tensor
    """The probability of each answer."""
    image: Tensor
    """The posterior mean image, (height, width)."""
    information: Tensor | None
    """The expected information gain at each position, in bits, or None if it was not computed."""
    policy: Tensor
    """The probability of each action: a look at each position and, last, answering."""
    place: int | None
    """The position of the next look, or None if the agent answers."""
    seen: Tensor | None
    """The observation at `place`, (patch_side, patch_side), or None if the agent answers."""

    @property
    def entropy_bits(self) -> float:
        """The entropy of `belief`, in bits."""
        return float(compute_entropy(self.belief))


@dataclass(frozen=True, eq=False)
class Episode:
    """The record of one episode, as returned by `episode`.

    Attributes:
        settings: The agent's validated settings.
        scene: The hidden image and the correct answer.
        frames: Frame t has the belief after t looks, and the action that followed.
    """

    settings: LookSettings
    scene: Scene
    frames: list[EpisodeFrame]

    @property
    def world(self) -> World:
        """The environment that `settings.world` names."""
        return WORLDS[self.settings.world]

    @property
    def places(self) -> list[int]:
        """The position of each look, as a row-major index into the grid."""
        return [frame.place for frame in self.frames if frame.place is not None]

    @property
    def has_ended(self) -> bool:
        """Whether the agent has answered."""
        return self.frames[-1].place is None

    @property
    def answer(self) -> int:
        """The most probable answer in the last frame."""
        return int(self.frames[-1].belief.argmax())

    def compute_observed_image(self, look_count: int) -> Tensor:
        """Average the observations of each pixel.

        Args:
            look_count: The number of looks to include, from the first.

        Returns:
            An image of shape (height, width), with NaN at unobserved pixels.
        """
        total, count = torch.zeros_like(self.scene.image), torch.zeros_like(self.scene.image)
        for frame in self.frames[:look_count]:
            if frame.place is not None and frame.seen is not None:
                self.world.get_patch(total, frame.place).add_(frame.seen)
                self.world.get_patch(count, frame.place).add_(1)
        return total / count


def make_belief(settings: LookSettings, progress: ProgressCallback = ignore_progress) -> Belief:
    """Return the belief that `settings` selects, before any observation."""
    module_name, class_name = BELIEF_CLASS_NAMES[settings.world, settings.belief].split(".")
    belief_class = getattr(import_module(f"{__package__}.beliefs.{module_name}"), class_name)
    belief: Belief = belief_class(make_generator("belief", settings.seed), progress)
    return belief


def sample_observation(settings: LookSettings, scene: Scene, position: int, visited: Sequence[int]) -> Tensor:
    """Return the noisy patch at `position`, after earlier looks at the positions `visited`.

    The noise depends only on the seed, the position and its visit count, so it is the same for all agents.
    """
    world = WORLDS[settings.world]
    pixels = world.get_patch(scene.image, position)
    generator = make_generator(settings.seed, position, visited.count(position))
    return pixels + world.noise_std * torch.randn(pixels.shape, generator=generator)


def generate_frames(
    settings: LookSettings,
    scene: Scene,
    forced_positions: Sequence[int] | None = None,
    with_information: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> Iterator[EpisodeFrame]:
    """Yield the frames of an episode on `scene`, ending with the one in which the agent answers.

    `forced_positions` override the policy. With `with_information`, every frame has its `information` map,
    even if the policy does not need it. A slow belief reports its optimisation steps to `progress`.
    """
    world, belief = WORLDS[settings.world], make_belief(settings, progress)
    generator, visited = make_generator("policy", settings.seed), list[int]()
    order = world.fixed_order[: settings.looks] if forced_positions is None else forced_positions
    while True:
        estimate = belief.estimate()
        has_looks_left = len(visited) < len(order)
        uses_information = has_looks_left and forced_positions is None and settings.policy == "information"
        action_values = belief.prospects() if uses_information or with_information else None
        if uses_information and action_values:
            policy = policies.compute_information_policy(
                estimate, action_values, settings.discount, settings.temperature
            )
        elif has_looks_left and forced_positions is None and settings.policy == "random":
            policy = policies.compute_random_policy(world, visited)
        else:
            policy = policies.make_deterministic_policy(
                world, order[len(visited)] if has_looks_left else ANSWER_ACTION
            )
        action = int(torch.multinomial(policy, 1, generator=generator))
        information = action_values.information if action_values else None
        if action == world.position_count:
            yield EpisodeFrame(*estimate, information, policy, None, None)
            return
        observation = sample_observation(settings, scene, action, visited)
        yield EpisodeFrame(*estimate, information, policy, action, observation)
        belief.observe(action, observation)
        visited.append(action)
