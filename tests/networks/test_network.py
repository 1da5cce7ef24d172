import pytest
import torch
from torch import nn
from torch.nn.utils import prune
from torch.testing import assert_close

import agl_core as agl
from tests.support.networks import ARCHITECTURES, get_weights, make_example


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_predict_and_to_torch_match_the_torch_model(name):
    sequential, network, images = make_example(name)
    assert_close(network.predict(images), sequential(images).softmax(1))
    assert_close(network.to_torch()(images), sequential(images))


def test_from_torch_accepts_nesting_a_reused_relu_and_relu_after_max_pooling():
    relu = nn.ReLU(inplace=True)
    block = nn.Sequential(nn.AvgPool2d(2, ceil_mode=True), nn.Conv2d(1, 2, 2), nn.MaxPool2d(2), relu)
    sequential = nn.Sequential(
        block, nn.Flatten(), nn.Linear(8, 9), nn.Dropout(), relu, nn.Linear(9, 3)
    ).eval()
    images = torch.randn(300, 1, 9, 9)
    assert_close(
        agl.Network.from_torch(sequential, (1, 9, 9), device="cpu").predict(images),
        sequential(images).softmax(1),
    )


def test_conversion_copies_the_weights():
    sequential, network, _ = make_example("dense")
    before = [weight.clone() for weight in get_weights(network)]
    for parameter in [*sequential.parameters(), *network.to_torch().parameters()]:
        nn.init.zeros_(parameter)
    assert_close(get_weights(network), before)


def test_predict_accepts_an_empty_batch():
    _, network, images = make_example("strided and padded")
    assert network.predict(images[:0]).shape == (0, 3)


class DoubledLinear(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


def make_nan_layer():
    layer = nn.Linear(16, 2)
    nn.init.constant_(layer.bias, torch.nan)
    return layer


FLATTEN, OUTPUT_LAYER, SQUARE_LAYER = nn.Flatten(), nn.Linear(16, 2), nn.Linear(16, 16)


@pytest.mark.parametrize(
    ("modules", "message"),
    [
        ([nn.BatchNorm2d(1), FLATTEN, OUTPUT_LAYER], "BatchNorm2d is not supported"),
        ([FLATTEN, OUTPUT_LAYER, nn.Softmax(1)], "Softmax is not supported"),
        ([FLATTEN, DoubledLinear(16, 2)], "DoubledLinear is not supported"),
        ([], "must end in a Linear"),
        ([FLATTEN, OUTPUT_LAYER, nn.ReLU()], "must end in a Linear"),
        ([nn.ReLU(), FLATTEN, OUTPUT_LAYER], "not before the first"),
        ([nn.Linear(4, 2)], "needs a Flatten"),
        ([nn.Flatten(2), OUTPUT_LAYER], "only the batch axis"),
        ([FLATTEN, nn.MaxPool2d(1), OUTPUT_LAYER], "cannot come after a Flatten"),
        ([FLATTEN, nn.Linear(15, 2)], r"in_features=15.*cannot take the shape \(16,\)"),
        ([nn.Conv2d(3, 1, 1), FLATTEN, OUTPUT_LAYER], r"cannot take the shape \(1, 4, 4\)"),
        (
            [nn.Conv2d(1, 1, 3, padding=1, padding_mode="reflect"), FLATTEN, OUTPUT_LAYER],
            "padding_mode 'reflect'",
        ),
        ([nn.Conv2d(1, 1, 2, padding="same"), FLATTEN, OUTPUT_LAYER], "pads unevenly"),
        ([nn.Conv2d(1, 1, 1), nn.AvgPool2d(1), nn.ReLU(), FLATTEN, OUTPUT_LAYER], "ReLU after AvgPool2d"),
        ([FLATTEN, nn.Dropout(1), OUTPUT_LAYER], "drops everything"),
        ([FLATTEN, SQUARE_LAYER, SQUARE_LAYER], "share one weight"),
        ([FLATTEN, prune.identity(nn.Linear(16, 2), "weight")], "in a hook"),
        ([FLATTEN, nn.Linear(16, 2).half()], "float16"),
        ([FLATTEN, make_nan_layer()], "NaN"),
        ([FLATTEN, nn.Linear(16, 1)], "two or more outputs"),
    ],
)
def test_from_torch_rejects_unsupported_modules(modules, message):
    with pytest.raises(agl.AglError, match=message):
        agl.Network.from_torch(nn.Sequential(*modules), (1, 4, 4))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sequential": OUTPUT_LAYER}, "nn.Sequential, not Linear"),
        ({"input_shape": (4, 4)}, r"\(channels, height, width\)"),
        ({"input_shape": (1, -4, 4)}, r"\(channels, height, width\)"),
        ({"classes": ["cat"]}, "2 outputs but 1 class names"),
        ({"device": "cuda:99"}, "'cuda:99' is not available"),
        ({"device": "abacus"}, "'abacus' is not available"),
    ],
)
def test_from_torch_rejects_invalid_arguments(arguments, message):
    with pytest.raises(agl.AglError, match=message):
        agl.Network.from_torch(
            **{"sequential": nn.Sequential(FLATTEN, OUTPUT_LAYER), "input_shape": (1, 4, 4)} | arguments
        )
