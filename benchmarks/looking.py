"""Compares beliefs and policies: `python -m benchmarks.looking lines`, `nested` or `digits`."""

import statistics
import time
from typing import Any

import typer

import agl_core as agl
from agl_core.active_inference.api import compute_score, run_episodes
from agl_core.active_inference.beliefs import variational
from agl_core.active_inference.episodes import Episode, make_belief
from agl_core.config.active_inference import LookSettings
from agl_core.data.types import LabelledImages

app = typer.Typer(add_completion=False)
TABLE_HEADER = "| belief | policy | n | right | doubt, bits | confidence | looks | from exact | ms a look |"


def compute_distance_from_exact(episode: Episode) -> float:
    """Return the final belief's total variation distance from the exact posterior after the same looks."""
    exact = make_belief(LookSettings(belief="exact"))
    for frame in episode.frames:
        if frame.place is not None and frame.seen is not None:
            exact.observe(frame.place, frame.seen)
    return float((exact.estimate().answer_probabilities - episode.frames[-1].belief).abs().sum()) / 2


def print_score_row(episode_count: int, data: LabelledImages | None = None, **values: Any) -> None:
    settings = LookSettings(**values)
    episodes = list(run_episodes(settings, episode_count, data=data))
    score, distance = compute_score(iter(episodes)), ""
    if settings.world == "lines" and settings.belief != "exact":
        distance = f"{statistics.fmean(compute_distance_from_exact(episode) for episode, _ in episodes):.3f}"
    print(
        f"| {settings.belief} | {settings.policy} | {episode_count:,} | {score.accuracy:.1%} | "
        f"{score.entropy_bits:.2f} | {score.confidence:.3f} | {score.looks:.1f} | {distance} | "
        f"{1000 * score.seconds_a_look:,.1f} |",
        flush=True,
    )


@app.command("lines")
def compare_on_lines(worlds: int = 1000) -> None:
    """Compare the fast beliefs, and the baseline policies, in the lines world."""
    print(TABLE_HEADER)
    agl.look(1)  # Keeps the exact belief's one-time enumeration out of the timings.
    for belief in ("exact", "particles", "amortised"):
        print_score_row(worlds, belief=belief)
    for policy in ("fixed", "random"):
        print_score_row(worlds, policy=policy)


@app.command("nested")
def compare_nested_inference(worlds: int = 3) -> None:
    """Compare the variational belief with the exact one."""
    print(TABLE_HEADER)
    agl.look(1)
    for belief in ("exact", "variational"):
        print_score_row(worlds, belief=belief)
    start_time = time.perf_counter()
    agl.episode(belief="variational", policy="fixed", looks=1)
    fit_seconds, fit_count = (
        (time.perf_counter() - start_time) / 2,
        variational.SIMULATED_OBSERVATION_COUNT * 25,
    )
    print(
        f"One fit takes {fit_seconds:.1f} s, "
        f"so the {fit_count} of a look would take {fit_seconds * fit_count:.0f} s one by one."
    )


@app.command("digits")
def compare_on_digits() -> None:
    """Compare the policies on MNIST's test split, which is downloaded if necessary."""
    print(TABLE_HEADER)
    test = agl.dataset("mnist").test
    for policy in ("information", "fixed", "random"):
        print_score_row(len(test.labels), test, world="digits", policy=policy)


if __name__ == "__main__":
    app()
