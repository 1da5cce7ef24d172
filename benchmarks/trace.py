"""Times `agl.trace` against autograd with the `grad-cam` package: `python -m benchmarks.trace`."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
import torch
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from torch import Tensor, nn

import agl_core as agl
from agl_core.config.rules import AttentionRuleName
from agl_core.networks.architectures import build_conv, build_small, initialise_weights
from benchmarks.autograd import AutogradAttention

SPAN, RATE, SELECTED_CLASS, IMAGE_COUNT = 50, 1.0, 3, 20


def trace_with_autograd(model: AutogradAttention, image: Tensor, *, batched: bool) -> Tensor:
    """Return every frame's Grad-CAM, from one `grad-cam` call if `batched`, or else one per frame."""
    image = image[None].requires_grad_()
    model.reset_states()
    history = []
    for t in range(SPAN + 1):
        output = model.attend(image)
        history.append(model.gains)
        if t < SPAN:
            model.update_states(output, torch.tensor([SELECTED_CLASS]))

    last_conv_index = max(i for i, module in enumerate(model.sequential) if isinstance(module, nn.Conv2d))
    maps = []
    with GradCAM(model, [model.sequential[last_conv_index + 1]]) as gradcam:
        for gains in [[torch.cat(layer) for layer in zip(*history, strict=True)]] if batched else history:
            model.gains, frame_count = gains, len(gains[0])
            maps.append(
                gradcam(
                    image.expand(frame_count, -1, -1, -1),
                    [ClassifierOutputTarget(SELECTED_CLASS)] * frame_count,
                )
            )
    return torch.from_numpy(np.concatenate(maps))


def trace_with_agl(network: agl.Network, rule: AttentionRuleName, image: Tensor) -> Tensor:
    maps = agl.trace(network, image, rule, SPAN, RATE, select=SELECTED_CLASS).gradcam
    assert maps is not None
    return maps


def rescale_maps(maps: Tensor, size: torch.Size) -> Tensor:
    """Normalise and resize `maps` to `size` as the `grad-cam` package does."""

    def normalise_range(x: Tensor) -> Tensor:
        x = x - x.amin((1, 2), keepdim=True)
        return x / (1e-7 + x.amax((1, 2), keepdim=True))

    return normalise_range(
        nn.functional.interpolate(normalise_range(maps)[:, None], size, mode="bilinear")[:, 0]
    )


def make_implementations(
    network: agl.Network, rule: AttentionRuleName
) -> dict[str, Callable[[Tensor], Tensor]]:
    model = AutogradAttention(network, rule, SPAN, RATE).requires_grad_(False)
    return {
        "agl.trace": partial(trace_with_agl, network, rule),
        "autograd, grad-cam each frame": partial(trace_with_autograd, model, batched=False),
        "autograd, grad-cam batched": partial(trace_with_autograd, model, batched=True),
    }


def assert_maps_match(network: agl.Network, rule: AttentionRuleName, image: Tensor) -> None:
    """Compare in float64, because float32 rounding can change the arg-max of a pooling window."""
    float64_network = agl.Network.from_torch(network.to_torch().double(), network.input_shape, device="cpu")
    agl_maps, *baseline_maps = (
        implementation(image.double())
        for implementation in make_implementations(float64_network, rule).values()
    )
    for maps in baseline_maps:
        torch.testing.assert_close(maps, rescale_maps(agl_maps, image.shape[1:]).float(), atol=1e-3, rtol=0)


def compare_latency(name: str, network: agl.Network, images: Tensor, rule: AttentionRuleName) -> None:
    assert_maps_match(network, rule, images[0])
    implementations = make_implementations(network, rule)
    times: dict[str, list[float]] = {label: [] for label in implementations}
    for image in images:
        for label, implementation in implementations.items():
            start = time.perf_counter()
            implementation(image)
            times[label].append(1000 * (time.perf_counter() - start))
    print(f"{name}, {rule}: T = {SPAN}, median of {len(images)}, {torch.get_num_threads()} CPU threads")
    for label, durations in times.items():
        print(
            f"  {label:36}{median(durations):7.1f} ms {median(durations) / median(times['agl.trace']):5.1f}×"
        )


def main() -> None:
    cases = {
        "mnist-conv": (agl.load("mnist-conv", device="cpu"), agl.digits().images[:: 5000 // IMAGE_COUNT])
    }
    generator = torch.Generator().manual_seed(0)
    for build, shape, class_count in ((build_conv, (3, 32, 32), 10), (build_small, (3, 128, 128), 100)):
        network = agl.Network.from_torch(
            initialise_weights(build(shape, class_count), 0.02, generator), shape, device="cpu"
        )
        images = torch.rand(IMAGE_COUNT, *shape, generator=generator)
        cases[f"untrained {build.__name__}, {shape}, {class_count} classes"] = network, images
    for name, (network, images) in cases.items():
        compare_latency(name, network, images, "approx")
        compare_latency(name, network, images, "wg")


if __name__ == "__main__":
    main()
