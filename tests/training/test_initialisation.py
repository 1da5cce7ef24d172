"""The network that a run starts from."""

import torch
from torch.testing import assert_close

import agl_core as agl
from agl_core.config.training import TrainingOptions
from agl_core.training.initialisation import build_initial_network
from agl_core.training.trainer import Trainer
from tests.support.images import write_image_directory


def test_initial_weights_depend_only_on_seed(few_digits, tmp_path):
    weights = []
    for index, settings in enumerate([{}, {"rule": "ebp"}, {"separate_feedback": True}, {"seed": 1}]):
        trainer = Trainer.start(few_digits, TrainingOptions(**settings), tmp_path / str(index))
        weights.append(trainer.network.layers[2].weight)
        trainer.release()
    assert [torch.equal(weight, weights[0]) for weight in weights] == [True, True, True, False]


def test_network_for_colour_images_includes_standardisation(tmp_path):
    data = agl.dataset(write_image_directory(tmp_path / "blobs"))
    network = agl.train(data, epochs=20, out=tmp_path / "run").network(device="cpu")
    images = data.train.images / 255
    deviation, mean = torch.std_mean(network.layers[0].apply_transforms(images)[0], (0, 2, 3))
    assert_close((deviation, mean), (torch.ones(3), torch.zeros(3)), atol=1e-3, rtol=0)
    assert_close(network.to_torch()(images).softmax(1), network.predict(images))
    assert torch.equal(network.predict(images).argmax(1), data.train.labels)
    assert torch.equal(agl.trace(network, images[0]).image, images[0])


def test_classic_dropout_equals_inverted_dropout_with_scaled_weights(few_digits):
    run = agl.train("few", network="conv", dropout="classic", epochs=1)
    images, labels = few_digits.test.images[:8] / 255, few_digits.test.labels[:8]
    classic = agl.load(run, step=0, device="cpu")
    inverted = build_initial_network(
        run.record.settings.model_copy(update={"dropout": "inverted"}), few_digits, "cpu"
    )
    for layer, keep_probability in zip(inverted.layers[2:], (0.2, 0.7), strict=True):
        layer.weight.mul_(keep_probability)
    assert_close(classic.to_torch()(images), inverted.to_torch()(images), rtol=1e-4, atol=1e-9)
    updates = []
    for network in (classic, inverted):
        initial_weight = network.layers[2].weight.clone()
        agl.Learner(network, "ebp", attention_rate=1, precision="full").step(images, labels)
        updates.append(network.layers[2].weight - initial_weight)
    # The functions are equal, so the errors are too, but the classic layer's inputs are a fifth as large.
    assert_close(updates[0], 0.2 * updates[1], rtol=1e-2, atol=1e-8)
