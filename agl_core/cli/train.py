"""`agl train` and `agl resume`"""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agl_core.cli.options import DeviceOption, JsonOption, add_setting_options
from agl_core.cli.output import DATASET_PROGRESS_TITLE, print_note, show_progress_bar
from agl_core.config.data import DEFAULT_DATA
from agl_core.config.training import TrainingOptions
from agl_core.errors import AglError

if TYPE_CHECKING:
    from agl_core.training.trainer import Trainer

ALIASES = {"attention_rate": "--rate"}
TRAIN_SPECS = TrainingOptions.describe_settings()
RESUME_SPECS = {
    name: TRAIN_SPECS[name]._replace(default=None, default_description="unchanged")
    for name in ("epochs", "attention_rate", "weight_rate")
}


@add_setting_options(TRAIN_SPECS, ALIASES)
def train_network(
    data: Annotated[
        str, typer.Option(help="A name from `agl data list`, a directory or a zip.")
    ] = DEFAULT_DATA,
    *,
    out: Annotated[
        Path | None, typer.Option(help="A new directory for the run; by default one among the app's runs.")
    ] = None,
    device: DeviceOption = None,
    as_json: JsonOption = False,
    **settings: Any,
) -> None:
    """Train a network. An omitted setting gets the default for the rule, the network and the dataset."""
    options = TrainingOptions.validate_values(**settings)
    from agl_core.data.api import load_or_import, resolve_source
    from agl_core.training.api import choose_run_directory
    from agl_core.training.trainer import Trainer

    directory = choose_run_directory(out, options)
    with show_progress_bar(DATASET_PROGRESS_TITLE) as progress:
        loaded = load_or_import(resolve_source(data), progress)
    print_note(loaded.ignored_message)
    trainer = Trainer.start(loaded.data, options, directory, device)
    _train_with_progress(trainer)
    _print_result(trainer, as_json)


@add_setting_options(RESUME_SPECS, ALIASES)
def resume_run(
    run: Annotated[Path, typer.Argument(help="A run's directory.")],
    *,
    device: DeviceOption = None,
    as_json: JsonOption = False,
    **settings: Any,
) -> None:
    """Resume a run from its latest snapshot."""
    from agl_core.training.trainer import Trainer

    with show_progress_bar(DATASET_PROGRESS_TITLE) as progress:
        trainer = Trainer.reopen(run, settings["epochs"], device, progress)
    _train_with_progress(trainer, settings["attention_rate"], settings["weight_rate"])
    _print_result(trainer, as_json)


def _train_with_progress(
    trainer: "Trainer", attention_rate: float | None = None, weight_rate: float | None = None
) -> None:
    from agl_core.data.dataset import describe_dataset
    from agl_core.training.api import train_to_completion

    record, settings = trainer.record, trainer.record.settings
    resume_hint = f"Resume with: agl resume {shlex.quote(str(trainer.directory))}"
    rate = attention_rate or record.rates.attention_rate
    print_note(
        f"{settings.rule} on {settings.network}, with {record.data}: {describe_dataset(trainer.data.header)}"
    )
    print_note(f"Rate {rate:g}, up to epoch {settings.epochs}, in {trainer.directory}")
    with show_progress_bar("Training") as progress:

        def report_progress(trainer: "Trainer") -> None:
            progress(trainer.step, record.total_steps)
            epoch, step_in_epoch = divmod(trainer.step, record.steps_per_epoch)
            if step_in_epoch == 0 and (latest := record.metrics[-1]).step == trainer.step:
                print_note(
                    f"Epoch {epoch}: reward {latest.reward:.3f}, validation accuracy {latest.accuracy:.1%}"
                )

        try:
            train_to_completion(trainer, attention_rate, weight_rate, report_progress)
        except KeyboardInterrupt:
            print_note(f"Paused. {resume_hint}")
            raise
        except AglError as error:
            raise AglError(f"{error} {resume_hint}") from None
    print_note(record.message)


def _print_result(trainer: "Trainer", as_json: bool) -> None:
    record, last_snapshot = trainer.record, trainer.record.snapshots[-1]
    if as_json:
        report = {
            "test_accuracy": record.test_accuracy,
            "validation_accuracy": last_snapshot.accuracy,
            "trials": last_snapshot.trials,
            "seconds": record.seconds,
            "run": str(trainer.directory),
            "data": record.data,
            "settings": record.settings.model_dump(),
        }
        print(json.dumps(report))
    else:
        print(f"Test accuracy {record.test_accuracy:.2%} after {last_snapshot.trials:,} trials")
