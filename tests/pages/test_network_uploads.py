import io

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import agl_core as agl
from agl_core.networks.storage import read_examples
from pages.services.network_uploads import store_uploaded_network

INPUT_SHAPE = (3, 6, 6)


@pytest.fixture
def sequential():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.ReLU(), nn.Flatten(), nn.Linear(144, 2))


def test_upload_preserves_classes_normalisation_and_examples(sequential, tmp_path):
    images, labels = torch.randint(256, (5, *INPUT_SHAPE)) / 255, torch.tensor([0, 1, 1, 0, 1])
    mean = torch.tensor([0.1, 0.5, 0.7])
    network = agl.Network.from_torch(
        sequential, INPUT_SHAPE, classes=["猫", "dog"], mean=mean, deviation=0.25
    )
    agl.save(network, tmp_path / "My Pets.safetensors", examples=(images, labels))

    stored_path = store_uploaded_network(
        (tmp_path / "My Pets.safetensors").read_bytes(), "../My Pets.safetensors"
    )

    assert stored_path.name.startswith("my-pets-") and agl.load(stored_path).classes == ("猫", "dog")
    assert_close(
        agl.load(stored_path).predict(images), sequential((images - mean.view(3, 1, 1)) / 0.25).softmax(1)
    )
    assert_close(read_examples(stored_path).images / 255, images)
    assert read_examples(stored_path).labels.equal(labels)


@pytest.mark.parametrize(
    ("options", "examples", "expected_message"),
    [
        ({"classes": "aa"}, None, "both named 'a'"),
        ({"mean": (1, 2)}, None, "one for each of the 3 channels"),
        ({"deviation": 0}, None, "above 0"),
        ({"reads_digits": True}, None, r"\(1, 28, 28\)"),
        ({}, (-torch.ones(1, *INPUT_SHAPE), [0]), "mean and deviation"),
        ({}, (torch.ones(1, *INPUT_SHAPE), [2]), "from 0 to 1"),
        ({}, torch.ones(2, *INPUT_SHAPE), "a pair"),
    ],
)
def test_invalid_save_argument_raises_and_writes_no_file(
    sequential, tmp_path, options, examples, expected_message
):
    with pytest.raises(agl.AglError, match=expected_message):
        agl.save(
            agl.Network.from_torch(sequential, INPUT_SHAPE, **options), tmp_path / "n", examples=examples
        )
    assert not list(tmp_path.iterdir())


def test_invalid_upload_raises_and_stores_no_file(sequential, tmp_path, home):
    torch.save(sequential, pickled := io.BytesIO())
    agl.save(agl.Network.from_torch(nn.Sequential(nn.Flatten(), nn.Linear(8, 2)), (2, 2, 2)), tmp_path / "n")
    two_channel_content = (tmp_path / "n").read_bytes()
    for content, expected_message in [
        (b"", "is empty"),
        (pickled.getvalue(), "not torch.save"),
        (two_channel_content[:-9], "damaged"),
        (two_channel_content, "grey or colour"),
    ]:
        with pytest.raises(agl.AglError, match=f"^mine.pt .*{expected_message}"):
            store_uploaded_network(content, "mine.pt")
    assert not list(home.iterdir())
