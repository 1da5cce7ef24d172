"""Scores the shipped networks' default rates: `python -m benchmarks.network_defaults`.

It needs the datasets mnist, cifar10 and cifar100.
"""

import torch

import agl_core as agl
from agl_core.data.builtin import CLUTTERED_DATASET
from agl_core.data.dataset import DataSet
from agl_core.data.registry import load_dataset
from agl_core.data.types import select_subset
from agl_core.networks.pretrained import list_pretrained_names, read_model_card
from agl_core.training.evaluation import evaluate_accuracy

TRACE_COUNT, STEP_COUNT, BATCH_SIZE, TEST_STRIDE = 100, 100, 32, 5
MAX_DIP = 0.02


def measure_traces(network: agl.Network, data: DataSet) -> list[str]:
    """Attend to the runner-up of evenly spaced test images."""
    images = data.test.images[:: len(data.test.labels) // TRACE_COUNT] / 255
    runners_up = network.predict(images).topk(2).indices[:, 1].tolist()
    traces = (
        agl.trace(network, image, select=index) for image, index in zip(images, runners_up, strict=True)
    )
    curves = torch.stack([trace.probabilities[:, trace.selected] for trace in traces])
    settings = agl.trace(network, images[0]).settings
    return [
        f"`{settings.rule}`, {settings.attention_rate:g}",
        f"{curves[:, 0].median():.0%} → {curves[:, -1].median():.0%}",
        str(int((curves[:, -1] < curves[:, 0]).sum())),
        str(int((curves.diff().amin(1) < -MAX_DIP).sum())),
    ]


def measure_learner(network: agl.Network, data: DataSet, rate: float | None) -> str:
    """Train a copy of `network` for STEP_COUNT batches at `rate`, or at the default rate if it is None."""
    learner, (images, labels) = agl.Learner(network.copy(), attention_rate=rate), data.train
    generator = torch.Generator().manual_seed(0)
    for batch in torch.randint(len(labels), (STEP_COUNT, BATCH_SIZE), generator=generator):
        try:
            learner.step(images[batch] / 255, labels[batch])
        except agl.DivergedError:
            return "diverged"
    rate_suffix = f" at {learner.settings.attention_rate:g}" if rate is None else ""
    return format_accuracy(learner.network, data) + rate_suffix


def format_accuracy(network: agl.Network, data: DataSet) -> str:
    stride = 1 if data.name == CLUTTERED_DATASET else TEST_STRIDE
    return f"{evaluate_accuracy(network, select_subset(data.test, slice(None, None, stride))):.1%}"


def main() -> None:
    print("network | rule, rate | median probability | fell | dipped | accuracy | default rate | rate 0.01")
    for name in list_pretrained_names():
        network, data = agl.load(name), load_dataset(read_model_card(name).data.removesuffix("-held-out"))
        learner_cells = [measure_learner(network, data, rate) for rate in (None, 0.01)]
        cells = [f"`{name}`", *measure_traces(network, data), format_accuracy(network, data), *learner_cells]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
