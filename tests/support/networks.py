"""Small float64 networks that together use every kind of layer and option."""

import torch
from torch import nn

import agl_core as agl

THESIS_RULES = ["wg", "heb", "approx"]
RULES = [*THESIS_RULES, "clipped"]
INPUT_SHAPE = (2, 7, 6)
CLASS_COUNT = 3

ARCHITECTURES = {
    "dense": lambda: [nn.Flatten(), nn.LazyLinear(6), nn.ReLU(), nn.Dropout(0.3), nn.Linear(6, 5), nn.ReLU()],
    "strided and padded": lambda: [
        *(nn.Conv2d(2, 3, 3), nn.ReLU(), nn.Conv2d(3, 3, 3, stride=2, padding=1), nn.ReLU(), nn.Dropout(0.5)),
        *(nn.Flatten(), nn.LazyLinear(5), nn.ReLU()),
    ],
    "overlapping max pool": lambda: [
        *(nn.Conv2d(2, 3, 2), nn.ReLU(), nn.MaxPool2d(3, stride=2, padding=1)),
        *(nn.Conv2d(3, 2, 2, padding=(1, 0)), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
    ],
    "average pool": lambda: [
        *(nn.Conv2d(2, 3, (3, 2), padding=1), nn.ReLU(), nn.AvgPool2d(2), nn.Conv2d(3, 2, 1), nn.ReLU()),
        *(nn.AvgPool2d(2, stride=1), nn.Flatten()),
    ],
    "padded average pool": lambda: [
        *(nn.Conv2d(2, 3, 3), nn.ReLU(), nn.AvgPool2d(3, stride=2, padding=1), nn.Conv2d(3, 2, 1), nn.ReLU()),
        *(nn.AvgPool2d(2, padding=1, count_include_pad=False), nn.Flatten()),
    ],
    "grouped and dilated": lambda: [
        *(nn.Conv2d(2, 4, 3, padding="same"), nn.ReLU()),
        *(nn.Conv2d(4, 4, 2, stride=(2, 1), dilation=2, groups=2), nn.ReLU(), nn.Flatten()),
    ],
    "no bias and no ReLU": lambda: [
        *(nn.Conv2d(2, 2, 3, bias=False), nn.Flatten(), nn.LazyLinear(9, bias=False), nn.ReLU())
    ],
}


def make_example(name, seed=0, dropout=True):
    """Return a torch model, the equivalent `Network`, and four images."""
    torch.manual_seed(seed)
    modules = [module for module in ARCHITECTURES[name]() if dropout or not isinstance(module, nn.Dropout)]
    sequential = nn.Sequential(*modules, nn.LazyLinear(CLASS_COUNT)).eval()
    sequential(torch.zeros(1, *INPUT_SHAPE))
    for parameter in sequential.double().parameters():
        nn.init.normal_(parameter, mean=0.05, std=parameter[0].numel() ** -0.5 if parameter.ndim > 1 else 0.2)
    network = agl.Network.from_torch(sequential, INPUT_SHAPE, device="cpu")
    return sequential, network, torch.rand(4, *INPUT_SHAPE, dtype=torch.float64)


def get_weights(network):
    """Return copies of the weights and biases, in the order of torch's parameters."""
    return [parameter.detach() for parameter in network.to_torch().parameters()]


def get_changes(trace, network):
    """Return a trace's weight and bias changes, in the order of `get_weights`."""
    return [
        change
        for layer, weight, bias in zip(network.layers, trace.weight_change, trace.bias_change, strict=True)
        for change in ([weight] if layer.bias is None else [weight, bias])
    ]
