"""Times `Learner.step` against PyTorch's backpropagation: `python -m benchmarks.step`."""

import pkgutil
import statistics
import time
from collections.abc import Callable
from copy import deepcopy
from typing import Annotated, Any

import torch
import typer
from torch import Tensor, nn
from torch.nn import functional as F

import agl_core as agl
from agl_core.config.architectures import ARCHITECTURE_SPECS
from agl_core.config.rules import RULE_SPECS
from agl_core.networks.architectures import initialise_weights
from agl_core.utils.devices import choose_device, describe_device
from benchmarks.autograd import AutogradAttention

Step = Callable[[Tensor, Tensor], object]
Shape = tuple[int, int, int]

DEVICE = choose_device(None, torch.float32)
# (architecture, input shape, class step_count, spans to time in addition to T = 1)
Case = tuple[str, Shape, int, list[int]]
THESIS_CASES: list[Case] = [("dense", (1, 28, 28), 10, [5, 20]), ("conv", (3, 32, 32), 10, [5, 20])]
OTHER_CASES: list[Case] = [
    ("small", (1, 28, 28), 10, [200]),
    ("conv", (3, 32, 32), 100, []),
    ("small", (3, 128, 128), 10, [5]),
]
# Small enough that the weights stay nearly constant during the timing.
RATE = 1e-5
ROUNDS, SECONDS_PER_ROUND = 9, 0.2 if DEVICE.type == "cpu" else 0.04


def make_sgd_step(
    model: nn.Module, autocast: bool = False, channels_last: bool = False, compiled: bool = False
) -> Step:
    layout = torch.channels_last if channels_last else torch.contiguous_format
    model = deepcopy(model).to(DEVICE, memory_format=layout).train()  # type: ignore[call-overload]
    optimiser = torch.optim.SGD(model.parameters(), RATE)

    def compute_loss(images: Tensor, labels: Tensor) -> Tensor:
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=autocast):
            return F.cross_entropy(model(images.contiguous(memory_format=layout)), labels, reduction="sum")

    forward = torch.compile(compute_loss, dynamic=False) if compiled else compute_loss

    def step(images: Tensor, labels: Tensor) -> None:
        optimiser.zero_grad()
        forward(images, labels).backward()
        optimiser.step()

    return step


def capture_cuda_graph(step: Step) -> Step:
    """Capture all of `step` as one CUDA graph on its first call, as PyTorch's CUDA notes describe."""
    graph, inputs = torch.cuda.CUDAGraph(), list[Tensor]()

    def replay(*batch: Tensor) -> None:
        if not inputs:
            inputs.extend(tensor.clone() for tensor in batch)
            with torch.cuda.stream(side_stream := torch.cuda.Stream()):
                torch.cuda.synchronize()
                step(*inputs)
            with torch.cuda.graph(graph, stream=side_stream):
                step(*inputs)
        for static_input, tensor in zip(inputs, batch, strict=True):
            static_input.copy_(tensor)
        graph.replay()

    return replay


def make_agl_step(model: nn.Sequential, shape: Shape, **settings: Any) -> Step:
    return agl.Learner(agl.Network.from_torch(model, shape), attention_rate=RATE, **settings).step


def compare_throughput(
    title: str, steps: dict[str, Step], shape: Shape, class_count: int, batch_size: int
) -> None:
    """Print each step's samples per second: the median of ROUNDS interleaved rounds, after one to warm up."""
    images = torch.rand(16, batch_size, *shape, device=DEVICE)
    labels = torch.randint(class_count, (16, batch_size), device=DEVICE)
    throughputs: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(ROUNDS + 1):
        for name, step in steps.items():
            start_time, step_count = time.perf_counter(), 0
            while time.perf_counter() - start_time < SECONDS_PER_ROUND:
                step(images[step_count % 16], labels[step_count % 16])
                step_count += 1
            if DEVICE.type != "cpu":
                torch.accelerator.synchronize()
            throughputs[name].append(step_count * batch_size / (time.perf_counter() - start_time))
    medians = {name: statistics.median(rounds[1:]) for name, rounds in throughputs.items()}
    print(f"{title}, {'×'.join(map(str, shape))}, {class_count} classes, batch {batch_size}")
    for name, throughput in medians.items():
        print(f"  {name:36}{throughput:9,.0f}   AGL is {medians['AGL'] / throughput:.2f}×", flush=True)


def assert_autograd_matches(model: nn.Sequential, shape: Shape) -> None:
    without_dropout = nn.Sequential(
        *(deepcopy(module) for module in model if not isinstance(module, nn.Dropout))
    )
    network = agl.Network.from_torch(without_dropout.double(), shape, device="cpu")
    baseline, batch = (
        AutogradAttention(network, "approx", 3, 0.5),
        (torch.rand(2, *shape).double(), torch.tensor([0, 1])),
    )
    baseline.step(*batch)
    agl.Learner(network, span=3, attention_rate=0.5, exploration=0).step(*batch)
    torch.testing.assert_close([*baseline.parameters()], [*network.to_torch().parameters()])


def make_comparison_steps(model: nn.Sequential, shape: Shape, compile_baselines: bool) -> dict[str, Step]:
    steps = {
        "AGL": make_agl_step(model, shape),
        "AGL, full precision": make_agl_step(model, shape, precision="full"),
        "float32": make_sgd_step(model),
        "autocast": make_sgd_step(model, autocast=True),
        "autocast, channels last": make_sgd_step(model, autocast=True, channels_last=True),
    }
    if DEVICE.type == "cuda":
        learner = agl.Learner(agl.Network.from_torch(model, shape), attention_rate=RATE)
        steps["AGL, unchecked as in a run"] = learner.step_unchecked
        network = agl.Network.from_torch(model, shape)
        steps["AGL, unchecked, CUDA graph"] = agl.Learner(
            network, attention_rate=RATE, cuda_graph=True
        ).step_unchecked
        steps["float32, CUDA graph"] = capture_cuda_graph(make_sgd_step(model))
        steps["autocast, channels last, CUDA graph"] = capture_cuda_graph(
            make_sgd_step(model, autocast=True, channels_last=True)
        )
    if compile_baselines:
        torch.compiler.reset()
        steps["compiled"] = make_sgd_step(model, compiled=True)
        steps["compiled autocast, channels last"] = make_sgd_step(
            model, autocast=True, channels_last=True, compiled=True
        )
    return steps


def main(
    compile_baselines: Annotated[
        bool, typer.Option("--compile/--no-compile", help="Needs a C++ compiler.")
    ] = True,
    wide: Annotated[bool, typer.Option("--wide", help="Time other cases than the thesis's.")] = False,
) -> None:
    print(f"{describe_device(DEVICE)}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    for name, shape, class_count, spans in OTHER_CASES if wide else THESIS_CASES:
        model = initialise_weights(
            pkgutil.resolve_name(ARCHITECTURE_SPECS[name].builder)(shape, class_count),
            ARCHITECTURE_SPECS[name].initial_deviation,
            torch.Generator(),
        )
        assert_autograd_matches(model, shape)
        for batch_size in (32, 1):
            compare_throughput(
                name, make_comparison_steps(model, shape, compile_baselines), shape, class_count, batch_size
            )
        for span in spans:
            steps = {
                "AGL": make_agl_step(model, shape, span=span),
                "AGL, T = 1": make_agl_step(model, shape),
                "autograd": AutogradAttention(
                    agl.Network.from_torch(model, shape), "approx", span, RATE
                ).step,
            }
            compare_throughput(f"{name}, T = {span}", steps, shape, class_count, 32)
        rules = {
            "AGL" if rule == "approx" else rule: make_agl_step(model, shape, rule=rule) for rule in RULE_SPECS
        }
        compare_throughput(f"{name}, other rules", rules, shape, class_count, 32)


if __name__ == "__main__":
    typer.run(main)
