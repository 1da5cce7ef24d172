"""Trains `mnist-conv` and `mnist-conv-early` with the rule `approx`, from reward alone."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import torch
import typer
from platformdirs import user_cache_path
from torchvision.datasets import MNIST

import agl_core as agl
from agl_core.config.learning import TraceDefaults
from agl_core.data.augmentation import augment_images
from agl_core.data.digits import DIGIT_COUNT, load_digit_bytes
from agl_core.data.types import LabelledImages, select_subset
from agl_core.networks.architectures import build_small, initialise_weights
from agl_core.networks.pretrained import PRETRAINED_DIRECTORY, ModelCard, get_weights_path
from agl_core.networks.storage import write_network
from agl_core.training.evaluation import evaluate_accuracy

CACHE_DIRECTORY = user_cache_path("agl")
SEED = 0
BATCH_SIZE = 32
INITIAL_WEIGHT_STD = 0.05
# Mixed and hand-drawn digits are off centre.
MAX_SHIFT = 3
VALIDATION_SIZE = 1000
# (epochs, rate)
SCHEDULE = [(12, 0.005), (7, 0.002), (1, 0.0005)]
# The early snapshot is the first, checked every 25 batches, to reach this validation accuracy.
EARLY_ACCURACY = 0.6


def read_mnist(directory: Path, train: bool) -> LabelledImages:
    data = MNIST(directory, train=train, download=True)
    return LabelledImages(data.data[:, None], data.targets)


def exclude_builtin_digits(data: LabelledImages) -> LabelledImages:
    """Return `data` (uint8) without the images that equal a built-in digit."""
    built_in = {image.numpy().tobytes() for image in load_digit_bytes().images}
    return select_subset(
        data, torch.tensor([image.numpy().tobytes() not in built_in for image in data.images])
    )


def split_training_data(
    data: LabelledImages, generator: torch.Generator
) -> tuple[LabelledImages, LabelledImages]:
    """Return training and validation splits of `data`, both without the built-in digits."""
    remaining = exclude_builtin_digits(data)
    if len(data.labels) - len(remaining.labels) < DIGIT_COUNT:
        raise agl.AglError("Not every built-in digit was found in the training set, so none can be held out.")
    order = torch.randperm(len(remaining.labels), generator=generator)
    return select_subset(remaining, order[VALIDATION_SIZE:]), select_subset(
        remaining, order[:VALIDATION_SIZE]
    )


def main(
    data: Annotated[Path, typer.Option(help="torchvision's directory for MNIST.")] = CACHE_DIRECTORY,
    out: Annotated[Path, typer.Option(help="The output directory.")] = PRETRAINED_DIRECTORY,
) -> None:
    out.mkdir(parents=True, exist_ok=True)
    generator = torch.Generator().manual_seed(SEED)
    training, validation = split_training_data(read_mnist(data, train=True), generator)
    network = agl.Network.from_torch(
        initialise_weights(build_small((1, 28, 28), 10), INITIAL_WEIGHT_STD, generator), (1, 28, 28)
    )
    network = replace(network, unit_range=True, reads_digits=True)

    def write_pretrained(name: str, learner: agl.Learner, trials: int) -> None:
        card = ModelCard(
            architecture="small",
            command="python scripts/train_mnist_conv.py",
            training=learner.settings.model_dump(include={"rule", "span", "cap", "exploration"})
            | {
                "seed": SEED,
                "batch": BATCH_SIZE,
                "epochs_and_rates": SCHEDULE,
                "stopped_after_trials": trials,
                "initial_weight_deviation": INITIAL_WEIGHT_STD,
                "shift_pixels": MAX_SHIFT,
                "training_images": len(training.images),
                "torch": torch.__version__,
                "device": network.device.type,
            },
            validation_accuracy=evaluate_accuracy(network, validation),
            test_accuracy=evaluate_accuracy(network, read_mnist(data, train=False)),
        )
        write_network(network, get_weights_path(name, directory=out))
        card.write(name, out)
        print(f"{name}: {card.test_accuracy:.2%} on the test set after {trials:,} trials", flush=True)

    trials, has_early_snapshot = 0, False
    for epoch, rate in enumerate(rate for epochs, rate in SCHEDULE for _ in range(epochs)):
        learner = agl.Learner(network, rule="approx", span=1, attention_rate=rate, seed=SEED + epoch)
        batches = torch.randperm(len(training.images), generator=generator).split(BATCH_SIZE)
        for step, batch in enumerate(batches, 1):
            images = augment_images(training.images[batch] / 255, MAX_SHIFT, False, generator)
            learner.step(images, training.labels[batch])
            trials += len(batch)
            if (
                not has_early_snapshot
                and step % 25 == 0
                and evaluate_accuracy(network, validation) >= EARLY_ACCURACY
            ):
                write_pretrained("mnist-conv-early", learner, trials)
                has_early_snapshot = True
        print(
            f"epoch {epoch + 1}: {evaluate_accuracy(network, validation):.1%} on the validation set",
            flush=True,
        )
    # The thesis's rule, which on this shallow and confident network raises the runner-up as `wg` does.
    network = replace(network, trace_defaults=TraceDefaults(rule="approx", attention_rate=0.5))
    write_pretrained("mnist-conv", learner, trials)


if __name__ == "__main__":
    typer.run(main)
