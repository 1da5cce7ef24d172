import numpy as np
import pytest
import torch
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from torch import nn
from torch.testing import assert_close

import agl_core as agl
from agl_core.tracing.gradcam import compute_fraction_moved
from tests.support.networks import ARCHITECTURES, RULES, make_example


@pytest.mark.parametrize("index", [3, 1200, 2400, 4700])
def test_frame_0_matches_the_grad_cam_package(mnist_conv, index):
    image = agl.digits().images[index]
    trace = agl.trace(mnist_conv, image, span=1)
    sequential = mnist_conv.to_torch()
    target_layer = sequential[4]

    with GradCAM(sequential, target_layers=[target_layer]) as reference:
        reference(image[None], targets=[ClassifierOutputTarget(trace.selected)])
        recorded = reference.activations_and_grads
        # Its public result is resized and rescaled, so this computes the raw map.
        raw = reference.get_cam_image(
            image[None], target_layer, None, recorded.activations[0].numpy(), recorded.gradients[0].numpy()
        )

    assert np.abs(raw).max() > 1e-3
    np.testing.assert_allclose(trace.signed_gradcam[0], raw[0], atol=1e-5)
    np.testing.assert_allclose(trace.gradcam[0], raw[0].clip(min=0), atol=1e-5)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name", [name for name in ARCHITECTURES if name != "dense"])
def test_every_frame_matches_autograd_with_fixed_gains(name, rule):
    sequential, network, images = make_example(name)
    trace = agl.trace(network, images[0], rule=rule, span=5, select=2)

    x, gains, after_convolution = images[:1].expand(6, -1, -1, -1), iter(trace.gain), False
    for module in sequential:
        x = module(x)
        if isinstance(module, nn.Linear | nn.Conv2d):
            x = x * (1 + next(gains))
        if isinstance(module, nn.Conv2d) or (after_convolution and isinstance(module, nn.ReLU)):
            response = x
        after_convolution = isinstance(module, nn.Conv2d)
    (gradient,) = torch.autograd.grad(x[:, 2].sum(), response)

    assert_close(trace.signed_gradcam, (gradient.mean((2, 3), keepdim=True) * response).sum(1).detach())


def test_fraction_moved_is_scale_invariant_and_nan_for_an_empty_map():
    before = torch.tensor([[3.0, 1.0]])
    after = torch.tensor([[[6.0, 2.0]], [[1.0, 1.0]], [[0.0, 5.0]], [[0.0, 0.0]]])
    assert_close(
        compute_fraction_moved(before, after), torch.tensor([0, 0.25, 0.75, torch.nan]), equal_nan=True
    )
