"""`agl look`"""

import json
from typing import Annotated

import typer

import agl_core as agl
from agl_core.cli.options import JsonOption, UnusedDeviceOption, validate_device
from agl_core.cli.output import show_progress_bar
from agl_core.config.active_inference import (
    DEFAULT_DISCOUNT,
    DEFAULT_EPISODE_COUNT,
    DEFAULT_TEMPERATURE,
    BeliefName,
    LookSettings,
    PolicyName,
    WorldName,
)

# An episode with the variational belief takes about two minutes.
SLOW_EPISODE_COUNT = 3


def evaluate_agent(
    world: Annotated[WorldName, typer.Option(help="Count horizontal lines, or classify a digit.")] = "lines",
    belief: Annotated[
        BeliefName | None, typer.Option(help="By default exact; for digits, amortised.")
    ] = None,
    policy: Annotated[
        PolicyName, typer.Option(help="How the agent chooses the next position.")
    ] = "information",
    looks: Annotated[
        int | None, typer.Option(help="The maximum number of looks; by default 10, or 6 for digits.")
    ] = None,
    episodes: Annotated[
        int | None,
        typer.Option(
            help=f"By default {DEFAULT_EPISODE_COUNT}; with the variational belief, {SLOW_EPISODE_COUNT}."
        ),
    ] = None,
    discount: Annotated[
        float, typer.Option(help="The discount factor of the reward, per look.")
    ] = DEFAULT_DISCOUNT,
    temperature: Annotated[
        float, typer.Option(help="The temperature of the policy's softmax.")
    ] = DEFAULT_TEMPERATURE,
    seed: Annotated[int, typer.Option(help="Seeds the scenes, the noise and the sampling.")] = 0,
    device: UnusedDeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Evaluate an active-inference agent that chooses where to look."""
    settings = LookSettings.validate_values(
        world=world,
        belief=belief,
        policy=policy,
        looks=looks,
        discount=discount,
        temperature=temperature,
        seed=seed,
    )
    validate_device(device)
    if episodes is None:
        episodes = SLOW_EPISODE_COUNT if settings.is_slow else DEFAULT_EPISODE_COUNT
    with show_progress_bar("Looking") as progress:
        score = agl.look(episodes, progress=progress, **settings.model_dump())
    if as_json:
        print(json.dumps(score._asdict() | {"settings": settings.model_dump()}))
    else:
        print(
            f"Accuracy {score.accuracy:.1%} over {score.episodes:,} episodes, after {score.looks:.1f} looks, "
            f"with {score.entropy_bits:.2f} bits of entropy left; "
            f"{1000 * score.seconds_a_look:,.1f} ms per look"
        )
