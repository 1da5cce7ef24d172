"""Trains each suitable rule and architecture with the defaults: `python -m benchmarks.defaults DATA...`."""

import math
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

import agl_core as agl
from agl_core.config.architectures import ARCHITECTURE_SPECS
from agl_core.training.defaults import list_suitable_rules

# A run passes if its validation accuracy exceeds chance by this many standard errors.
MIN_STANDARD_ERRORS = 4


def main(
    dataset_names: list[str],
    only: Annotated[
        list[str] | None, typer.Option(help="An architecture. The default is all that have no recipe.")
    ] = None,
) -> None:
    architectures = [
        name for name, spec in ARCHITECTURE_SPECS.items() if (name in only if only else not spec.has_recipe)
    ]
    for name in dataset_names:
        data = agl.dataset(name)
        chance = 1 / len(data.classes)
        threshold = chance + MIN_STANDARD_ERRORS * math.sqrt(
            chance * (1 - chance) / len(data.validation.labels)
        )
        for network in architectures:
            for rule in list_suitable_rules(network, len(data.classes)):
                with TemporaryDirectory() as directory:
                    try:
                        record = agl.train(data, network=network, rule=rule, out=directory).record
                        accuracy = record.metrics[-1].accuracy
                        verdict = "learns" if accuracy > threshold else "FAILS"
                        result = f"{verdict}: validation {accuracy:.1%}, test {record.test_accuracy:.1%}"
                    except agl.DivergedError as error:
                        result = f"FAILS: {error}"
                print(f"{name:17}{network:8}{rule:8}{result}", flush=True)


if __name__ == "__main__":
    typer.run(main)
