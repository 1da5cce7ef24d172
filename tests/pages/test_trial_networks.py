"""Network names, and the galleries that they resolve to."""

import pytest
import torch

import agl_core as agl
from agl_core.paths import get_networks_directory
from pages.services import gallery_data
from pages.services.network_references import (
    PretrainedReference,
    RunReference,
    UploadReference,
    list_network_choices,
    parse_network_name,
)


@pytest.fixture(autouse=True)
def disable_room_mode(monkeypatch):
    monkeypatch.setattr("pages.services.classroom.is_classroom_mode", lambda: False)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mnist-conv", PretrainedReference("mnist-conv")),
        ("cifar10-conv@610", PretrainedReference("cifar10-conv", 610)),
        ("a@b@latest", RunReference("a@b", "latest")),
        ("a@1.safetensors", UploadReference("a@1.safetensors")),
    ],
)
def test_network_name_parses_to_its_reference(name, expected):
    assert parse_network_name(name) == expected


def test_pretrained_timeline_ends_with_the_network_itself():
    reference = parse_network_name("cifar10-best@766")
    names = [entry.name for entry in reference.list_timeline_entries()]
    assert names == ["cifar10-best@766", "cifar10-best@3064", "cifar10-best"]

    last_name = f"cifar10-best@{reference.card.snapshots[-1].step}"
    labels = list_network_choices(last_name)
    assert set(names) <= set(labels)
    assert labels[last_name] == labels["cifar10-best"] == list_network_choices()["cifar10-best"]


def test_uploaded_digit_network_uses_the_builtin_gallery_unless_it_has_examples(mnist_conv):
    directory = get_networks_directory()
    directory.mkdir(parents=True, exist_ok=True)
    agl.save(mnist_conv, directory / "plain.safetensors")
    agl.save(mnist_conv, directory / "examples.safetensors", examples=(torch.zeros(2, 1, 28, 28), [3, 4]))

    assert gallery_data.has_gallery_key("plain.safetensors", gallery_data.get_gallery_key("mnist-conv"))
    assert not gallery_data.has_gallery_key("examples.safetensors", gallery_data.DIGITS_KEY)
    assert gallery_data.load_gallery_images("examples.safetensors").labels.tolist() == [3, 4]
