"""Exports a finished run as a pretrained network: `python scripts/ship_run.py RUN NAME [EPOCH...]`."""

from pathlib import Path
from typing import Annotated

import typer

import agl_core as agl
from agl_core.config.training import TrainingOptions
from agl_core.networks.pretrained import PRETRAINED_DIRECTORY, CardSnapshot, ModelCard, get_weights_path
from agl_core.networks.storage import write_network
from agl_core.training.evaluation import evaluate_accuracy
from agl_core.training.record import RunRecord


def format_train_command(record: RunRecord) -> str:
    """Return the `agl train` command that reproduces `record`."""
    options = record.settings.model_dump(exclude_none=True)
    non_default_options = {
        name: value for name, value in options.items() if value != TrainingOptions.model_fields[name].default
    }
    arguments = (_format_option(name.replace("_", "-"), value) for name, value in non_default_options.items())
    return " ".join(["agl train --data", record.data, *arguments])


def _format_option(name: str, value: object) -> str:
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    return f"--{name} {value}"


def main(
    directory: Annotated[Path, typer.Argument(help="The run directory.")],
    name: str,
    epochs: Annotated[
        list[float] | None, typer.Argument(help="Also export the snapshots nearest these epochs.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The output directory.")] = PRETRAINED_DIRECTORY,
) -> None:
    run = agl.open_run(directory)
    record, data = run.record, run.load_dataset()
    if record.status != "finished" or record.changes:
        raise SystemExit(
            "Only a finished run whose rates were never changed can be reproduced by one command."
        )
    steps = [snapshot.step for snapshot in record.snapshots]
    requested_steps = {
        min(steps, key=lambda step: abs(step / record.steps_per_epoch - epoch)) for epoch in epochs or []
    }
    card_snapshots = []
    for step in sorted(requested_steps | {steps[-1]}):
        path = get_weights_path(name, None if step == steps[-1] else step, out)
        write_network(run.network(step), path, quantise=True)
        # Reload the network, so that the accuracies are those of the rounded weights.
        network = agl.load(path)
        card_snapshots.append(
            CardSnapshot(
                step=step,
                trials=record.count_trials(step),
                accuracy=evaluate_accuracy(network, data.validation),
            )
        )
    card = ModelCard(
        architecture=record.settings.network,
        data=record.data,
        command=format_train_command(record),
        training=record.settings.model_dump() | {"torch": record.torch_version, "device": record.device},
        validation_accuracy=card_snapshots[-1].accuracy,
        test_accuracy=evaluate_accuracy(network, data.test),
        snapshots=card_snapshots if requested_steps else [],
    )
    card.write(name, out)
    print(f"{name}: {card.test_accuracy:.2%} on the test set; {record.test_accuracy:.2%} before rounding")


if __name__ == "__main__":
    typer.run(main)
