"""The optimisers under `ebp`, whose update is the negative gradient that reference optimisers receive."""

import math

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import agl_core as agl

RATE, DECAY = 0.01, 0.1
# The documented values. They are not imported, so that a change to the implementation fails here.
MOMENTUM, SQUARE_MOMENTUM = 0.9, 0.99
INPUT_SHAPE = (1, 5, 4)


def make_dense_model():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Flatten(), nn.Linear(20, 9), nn.ReLU(), nn.Linear(9, 7), nn.ReLU(), nn.Linear(7, 3)
    )


def make_adamw(model, weights):
    biases = [parameter for name, parameter in model.named_parameters() if name.endswith("bias")]
    groups = [{"params": weights, "weight_decay": DECAY}, {"params": biases, "weight_decay": 0}]
    return torch.optim.AdamW(groups, RATE, (MOMENTUM, SQUARE_MOMENTUM))


class ReferenceMuon:
    """Muon with Nesterov momentum. It applies the Newton-Schulz quintic to the singular values of an SVD."""

    def __init__(self, weight):
        self.weight, self.momentum = weight, 0

    @torch.no_grad()
    def step(self):
        gradient = self.weight.grad.flatten(1)
        self.momentum = MOMENTUM * self.momentum + gradient
        left, values, right = torch.linalg.svd(gradient + MOMENTUM * self.momentum, full_matrices=False)
        values = values / values.norm()
        for _ in range(5):
            values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
        direction = 0.2 * math.sqrt(max(gradient.shape)) * (left * values) @ right
        self.weight -= RATE * (direction.view(self.weight.shape) + DECAY * self.weight)


def train_with_reference(model, optimiser_name, reference_optimisers):
    """Train `model` by the reference optimisers and a copy by a `Learner`, and return the copy."""
    network = agl.Network.from_torch(model, INPUT_SHAPE, device="cpu")
    learner = agl.Learner(network, "ebp", attention_rate=RATE, optimiser=optimiser_name, decay=DECAY)
    for _ in range(4):
        images, labels = torch.randn(40, *INPUT_SHAPE, dtype=network.dtype), torch.randint(3, (40,))
        learner.step(images, labels)
        model.zero_grad()
        nn.functional.cross_entropy(model(images), labels, reduction="sum").backward()
        for optimiser in reference_optimisers:
            optimiser.step()
    return network


def test_adam_matches_torch_adamw():
    model = make_dense_model()
    network = train_with_reference(model, "adam", [make_adamw(model, [model[i].weight for i in (1, 3, 5)])])
    assert_close(network.to_torch().state_dict(), model.state_dict())


def test_muon_matches_torch_muon_on_an_inner_dense_layer():
    model = make_dense_model()
    weight, initial_weight = model[3].weight, model[3].weight.detach().clone()
    muon = torch.optim.Muon([weight], RATE, DECAY, momentum=MOMENTUM, adjust_lr_fn="match_rms_adamw")
    network = train_with_reference(
        model, "muon", [make_adamw(model, [model[1].weight, model[5].weight]), muon]
    )
    # Torch orthogonalises in bfloat16.
    assert (network.layers[1].weight - weight).norm() < 0.05 * (weight - initial_weight).norm()


@pytest.mark.parametrize("channel_count", [3, 10], ids=["wide matrix", "tall matrix"])
def test_muon_matches_svd_reference_on_an_inner_convolution(channel_count):
    torch.manual_seed(0)
    convolutions = nn.Conv2d(1, 2, 2), nn.ReLU(), nn.Conv2d(2, channel_count, 2), nn.ReLU()
    model = nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(6 * channel_count, 3)).double()
    optimisers = [make_adamw(model, [model[0].weight, model[5].weight]), ReferenceMuon(model[2].weight)]
    network = train_with_reference(model, "muon", optimisers)
    assert_close(network.to_torch().state_dict(), model.state_dict(), atol=1e-9, rtol=0)


def test_decay_without_an_optimiser_is_rejected(mnist_conv):
    with pytest.raises(agl.AglError, match="decay needs an optimiser"):
        agl.Learner(mnist_conv, decay=0.1)
