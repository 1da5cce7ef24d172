import json
from dataclasses import replace

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn
from torch.testing import assert_close

import agl_core as agl
from agl_core.networks.architectures import build_network
from agl_core.networks.storage import NetworkHeader, write_network
from agl_core.networks.transforms import Dropout
from tests.support.networks import ARCHITECTURES, make_example


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_round_trip_preserves_every_layer_type(name, tmp_path):
    _, network, images = make_example(name)
    network = network.with_feedback_weights()
    write_network(network, tmp_path / "net")
    loaded = agl.load(tmp_path / "net", device="cpu")
    for copy in (network, loaded):
        agl.Learner(copy, span=2).step(images, torch.tensor([0, 1, 2, 0]))
    assert_close(loaded.predict(images), network.predict(images), atol=0, rtol=0)
    assert loaded.feedback_angles == network.feedback_angles


def test_transforms_are_stored_under_the_format_1_keys(tmp_path):
    sequential = nn.Sequential(nn.Flatten(), nn.Dropout(0.25), nn.Linear(4, 2))
    network = agl.Network.from_torch(sequential, (1, 2, 2), mean=0.5, deviation=2)
    network = replace(network, layers=[network.layers[0].map_dropout(Dropout.to_classic)])
    agl.save(network, tmp_path / "net")

    with safe_open(tmp_path / "net", "pt") as file:
        assert json.loads(file.metadata()["agl"])["layers"][0]["stages"] == [
            ["standardise", {"mean": [0.5], "deviation": [2]}],
            ["flatten", {}],
            ["dropout", {"share": 0.25, "shape": [4], "mean": 0.75}],
        ]
    assert agl.load(tmp_path / "net").layers[0].transforms[2] == Dropout(0.25, [4], mask_mean=0.75)


def remove_last_weight(path):
    header, tensors = NetworkHeader.read(path)
    header.write(path, {name: tensor.clone() for name, tensor in tensors.items() if name != "2.weight"})


def write_newer_format(path):
    save_file({"x": torch.zeros(1)}, path, {"agl": '{"format": 99}'})


@pytest.mark.parametrize(
    ("corrupt_file", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "damaged"),
        (lambda path: torch.save({}, path), "not an AGL network"),
        (
            lambda path: save_file({k: v.clone() for k, v in load_file(path).items()}, path),
            "not an AGL network",
        ),
        (lambda path: path.write_bytes(path.read_bytes()[:-40] + bytes(40)), "does not match its checksum"),
        (remove_last_weight, "damaged"),
        (write_newer_format, "format 99, from a newer AGL"),
    ],
)
def test_load_rejects_a_damaged_or_foreign_file(tmp_path, corrupt_file, message):
    write_network(make_example("dense")[1], tmp_path / "net")
    corrupt_file(tmp_path / "net")
    with pytest.raises(agl.AglError, match=message):
        agl.load(tmp_path / "net")


@pytest.mark.parametrize(("side", "padding"), [(28, 4000), (8000, 1), (10**6, 1)])
def test_network_above_the_unit_limit_is_rejected(tmp_path, side, padding):
    def make_sequential(padding, side):
        pool = nn.MaxPool2d(side + 2 * padding - 2)
        return nn.Sequential(nn.Conv2d(1, 4, 3, padding=padding), pool, nn.Flatten(), nn.Linear(4, 2))

    agl.save(agl.Network.from_torch(make_sequential(1, 28), (1, 28, 28)), path := tmp_path / "net")
    header, tensors = NetworkHeader.read(path)
    header.input_shape, header.layers[0].geometry["padding"] = (1, side, side), [padding, padding]
    header.write(path, {name: tensor.clone() for name, tensor in tensors.items()})
    with pytest.raises(agl.AglError, match="past the limit of 200,000,000"):
        agl.load(path)
    with pytest.raises(agl.AglError, match="past the limit of 200,000,000"):
        agl.Network.from_torch(make_sequential(padding, side), (1, side, side))


def test_quantisation_quarters_the_file_size_with_at_most_half_a_step_of_error(tmp_path):
    network = build_network("conv", (3, 32, 32), ("a", "b"), 0, "cpu")
    network.layers[2].weight[7] = 0
    write_network(network, tmp_path / "net", quantise=True)
    before, after = (net.layers[2].weight for net in (network, agl.load(tmp_path / "net", device="cpu")))
    assert (tmp_path / "net").stat().st_size < 0.26 * before.nbytes
    assert ((after - before).abs() <= before.abs().amax(1, keepdim=True) / 253).all()
