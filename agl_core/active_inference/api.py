"""`agl.episode` and `agl.look`: run one episode, or score the agent over many."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from agl_core.active_inference import lines_model
from agl_core.active_inference.environments import Scene, make_digit_scene, make_lines_scene
from agl_core.active_inference.episodes import Episode, generate_frames
from agl_core.config.active_inference import DEFAULT_EPISODE_COUNT, EvaluationSettings, LookSettings
from agl_core.data.digits import load_digit_bytes
from agl_core.data.types import LabelledImages
from agl_core.errors import AglError
from agl_core.utils.progress import ProgressCallback, ignore_progress
from agl_core.utils.seeding import make_generator


class Score(NamedTuple):
    """Means over the episodes' final frames."""

    accuracy: float
    entropy_bits: float
    confidence: float
    """The probability that the agent assigned to its answer."""
    looks: float
    seconds_a_look: float
    episodes: int


def episode(scene: Tensor | Sequence[int] | None = None, **settings: Any) -> Episode:
    """Run one episode of the active-inference agent, on the CPU.

    Args:
        scene: The 12 line levels, each 0, 1 or 2 (five rows, five columns, two diagonals), or a digit image
            of shape (1, 28, 28) in [0, 1]. By default it is sampled from `seed`.
        **settings: The fields of `LookSettings`: `world`, `belief`, `policy`, `looks`, `discount`,
            `temperature` and `seed`. `world` defaults to "digits" if `scene` is an image.

    Returns:
        The episode, with one frame before each look and one for the answer.

    Raises:
        AglError: If `scene` or a setting is invalid.
    """
    is_image = isinstance(scene, Tensor) and scene.ndim > 1
    look_settings = LookSettings.validate_values(**{"world": "digits" if is_image else "lines"} | settings)
    if scene is None:
        resolved_scene = sample_scene(look_settings)
    else:
        resolved_scene = (
            make_lines_scene(scene) if look_settings.world == "lines" else make_digit_scene(scene)
        )
    return run_episode(look_settings, resolved_scene)


def run_episode(settings: LookSettings, scene: Scene) -> Episode:
    """Run an episode on `scene`. Unless the belief is slow, every frame has its `information` map."""
    return Episode(
        settings, scene, list(generate_frames(settings, scene, with_information=not settings.is_slow))
    )


def look(
    episodes: int = DEFAULT_EPISODE_COUNT, *, progress: ProgressCallback = ignore_progress, **settings: Any
) -> Score:
    """Score the active-inference agent over sampled scenes, on the CPU.

    The scenes and the observation noise depend on `seed`, but not on `belief` or `policy`.

    Args:
        episodes: The number of episodes.
        progress: Called after each frame with the completed and the maximum number of frames.
        **settings: The fields of `LookSettings`, as for `episode`.

    Returns:
        The mean `accuracy`, `entropy_bits`, `confidence`, `looks` and `seconds_a_look`, and `episodes`.

    Raises:
        AglError: If a setting is invalid, or `episodes` exceeds the number of digits in the digits world.
    """
    count = EvaluationSettings.validate_values(episodes=episodes).episodes
    return compute_score(run_episodes(LookSettings.validate_values(**settings), count, progress))


def sample_world_levels(seed: int) -> Tensor:
    """Return the line levels, (12,), of the scene for `seed`."""
    return lines_model.sample_levels(1, make_generator("world", seed))[0]


def sample_digit_index(seed: int) -> int:
    """Return the index of the built-in digit for `seed`."""
    return int(torch.randint(len(load_digit_bytes().labels), (), generator=make_generator("world", seed)))


def sample_scene(settings: LookSettings) -> Scene:
    """Return the scene of `settings.world` for `settings.seed`."""
    if settings.world == "lines":
        return make_lines_scene(sample_world_levels(settings.seed))
    return load_digit_scene(sample_digit_index(settings.seed))


def load_digit_scene(index: int, data: LabelledImages | None = None) -> Scene:
    """Return the scene of image `index` in `data` (uint8), which defaults to the built-in digits."""
    images, labels = data or load_digit_bytes()
    return make_digit_scene(images[index] / 255, int(labels[index]))


def run_episodes(
    settings: LookSettings,
    count: int,
    progress: ProgressCallback = ignore_progress,
    data: LabelledImages | None = None,
) -> Iterator[tuple[Episode, float]]:
    """Yield `count` episodes, each with its duration in seconds.

    Digits are sampled without replacement from `data` (uint8), which defaults to the built-in digits.
    Raises `AglError` if there are fewer than `count`.
    """
    generator = make_generator("survey", settings.seed)
    order = torch.empty(0)
    if settings.world == "digits":
        order = torch.randperm(len((data or load_digit_bytes()).labels), generator=generator)
        if count > len(order):
            raise AglError(f"There are only {len(order):,} digits for {count:,} episodes.")
    for index in range(count):
        episode_settings = settings.model_copy(
            update={"seed": int(torch.randint(2**62, (), generator=generator))}
        )
        scene = load_digit_scene(int(order[index]), data) if len(order) else sample_scene(episode_settings)
        start_time, frames = time.perf_counter(), []
        for frame in generate_frames(episode_settings, scene):
            frames.append(frame)
            progress(index * (settings.looks + 1) + len(frames), count * (settings.looks + 1))
        yield Episode(episode_settings, scene, frames), time.perf_counter() - start_time


def compute_score(episodes: Iterator[tuple[Episode, float]]) -> Score:
    """Return the mean metrics of `episodes`, as yielded by `run_episodes`."""
    rows = [
        (
            result.answer == result.scene.answer,
            result.frames[-1].entropy_bits,
            float(result.frames[-1].belief.max()),
            len(result.places),
            seconds,
        )
        for result, seconds in episodes
    ]
    accuracy, entropy_bits, confidence, looks, seconds = (
        torch.tensor(rows, dtype=torch.float64).mean(0).tolist()
    )
    return Score(accuracy, entropy_bits, confidence, looks, seconds / max(looks, 1), len(rows))
