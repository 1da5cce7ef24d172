"""`agl sweep`"""

import json
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import agl_core as agl
from agl_core.cli.options import DeviceOption, JsonOption
from agl_core.cli.output import DATASET_PROGRESS_TITLE, print_note, show_progress_bars

if TYPE_CHECKING:
    from agl_core.sweeps.record import Sweep


def run_sweep(
    study: Annotated[str, typer.Argument(help="A TOML file, or a shipped study such as figure-7.")],
    out: Annotated[Path, typer.Option(help="The sweep's directory. Runs that have ended in it are skipped.")],
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler, as tcp://host:8786.")] = None,
    workers: Annotated[
        int | None, typer.Option(help="The number of local processes; by default one per core, up to 8.")
    ] = None,
    seeds: Annotated[int | None, typer.Option(help="Run only this many of the study's seeds.")] = None,
    only: Annotated[
        list[str] | None, typer.Option(help="Run only these cells, as rule=approx,span=1. Can be repeated.")
    ] = None,
    snapshots: Annotated[
        bool, typer.Option("--snapshots", help="Keep each run's snapshots, not only its first and last.")
    ] = False,
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a grid of settings and seeds, and report each cell's mean ± standard deviation."""
    from agl_core.sweeps.study import read_study

    read_study(study)  # Reports an invalid study before the slow import of torch.
    from agl_core.sweeps.coordinator import SweepCallbacks

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with show_progress_bars(DATASET_PROGRESS_TITLE, "Training") as (dataset_progress, training_progress):
            sweep = agl.sweep(
                study,
                out,
                scheduler=scheduler,
                workers=workers,
                seeds=seeds,
                only=only,
                snapshots=snapshots,
                device=device,
                watcher=SweepCallbacks(dataset_progress, training_progress, print_note),
            )
    except KeyboardInterrupt:
        print_note("Paused. Run the same command to resume.")
        raise
    _print_result(sweep, out, as_json)


def _print_result(sweep: "Sweep", directory: Path, as_json: bool) -> None:
    from agl_core.sweeps.exports import make_cell_records

    answer = agl.answer_of(sweep)
    answer_text = f"{answer.sentence} {answer.method}".strip() if answer else ""
    if as_json:
        report: dict[str, Any] = {"sweep": str(directory.absolute()), "cells": make_cell_records(sweep)}
        if answer_text:
            report["answer"] = answer_text
        print(json.dumps(report))
    else:
        print(_format_table(sweep))
        if answer_text:
            print(f"\n{answer_text}")


def _format_table(sweep: "Sweep") -> str:
    """Return one unwrapped line per cell, so that the output can be piped. Empty columns are omitted."""
    from agl_core.sweeps import formatting
    from agl_core.sweeps.summary import find_varying_settings, summarise_cells

    summaries = summarise_cells(sweep)
    columns = [
        (
            formatting.format_setting_name(name),
            [formatting.format_setting_value(summary.settings[name]) for summary in summaries],
        )
        for name in find_varying_settings(summaries)
    ]
    columns += [
        ("test accuracy, %", [formatting.format_accuracy(summary) for summary in summaries]),
        ("n", [str(summary.ended_count) for summary in summaries]),
        (
            sweep.heading.published_in,
            [formatting.format_published_accuracy(summary) for summary in summaries],
        ),
        ("", [formatting.format_incomplete_runs(summary) for summary in summaries]),
    ]
    padded_columns = [_pad_to_equal_width([header, *values]) for header, values in columns if any(values)]
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded_columns, strict=True))


def _pad_to_equal_width(texts: list[str]) -> list[str]:
    width = max(map(len, texts))
    return [text.ljust(width) for text in texts]
