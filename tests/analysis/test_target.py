"""The premises of the question `target`: the cluttered images, and the overlap of Grad-CAM with a target."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

import agl_core as agl
from agl_core.data import registry
from agl_core.data.builtin import ClutteredImages, load_digit_dataset, make_cluttered_test_images
from agl_core.data.dataset import DataSet
from agl_core.data.types import LabelledImages, select_subset
from agl_core.sweeps import run_metrics
from agl_core.sweeps.run_metrics import OVERLAP_SETTINGS
from agl_core.tracing.target_overlap import compute_target_overlap


def select_scenes(stride):
    scenes = make_cluttered_test_images()
    return ClutteredImages(
        select_subset(scenes.data, slice(None, None, stride)), scenes.target_masks[::stride]
    )


def test_target_mask_covers_exactly_the_test_digit():
    ((images, labels), target_masks), digits = make_cluttered_test_images(), load_digit_dataset().test
    assert labels.equal(digits.labels)
    for image, mask, digit in zip(images[::20, 0], target_masks[::20], digits.images[::20, 0], strict=True):
        (top, left), (bottom, right) = digit.nonzero().amin(0), digit.nonzero().amax(0)
        assert image[mask].equal(digit[top : bottom + 1, left : right + 1].flatten())
        assert image[~mask].any()


def test_cluttered_digits_keep_fingerprint_that_stored_runs_reference():
    assert agl.dataset("cluttered-digits").header.fingerprint == "e7e5434977b473c1"


def test_user_dataset_shadows_builtin_cluttered_digits(few_digits, home):
    few_digits.write(home / "data" / "cluttered-digits.safetensors")
    assert agl.dataset("cluttered-digits").header == few_digits.header


def test_target_overlap_matches_gradcam_of_trace():
    network, scenes = agl.load("clutter-best", device="cpu"), select_scenes(170)
    settings = OVERLAP_SETTINGS.model_copy(update={"span": 3, "attention_rate": 5})
    overlaps = compute_target_overlap(network, scenes, settings, seed=0)
    for image, label, mask, overlap in zip(*scenes.data, scenes.target_masks, overlaps, strict=True):
        maps = agl.trace(network, image / 255, select=label, **settings.model_dump()).gradcam
        enlarged = F.interpolate(maps[None], mask.shape)[0]
        assert_close(overlap[0], enlarged[:, mask].sum(1) / enlarged.sum((1, 2)), atol=1e-3, rtol=0)
    assert_close(overlaps[:, 1:, 0], overlaps[:, :1, 0].expand(-1, 2))
    assert (overlaps[:, 1, -1] - overlaps[:, 0, -1]).abs().max() > 0.01


def compute_reference_overlap(sequential, image, label, gains, mask):
    """Return the fraction of `label`'s Grad-CAM inside `mask`, by autograd with `gains` held fixed."""
    x, remaining_gains = image[None], iter(gains)
    for module in sequential:
        if isinstance(module, nn.Flatten):
            response = x
        x = module(x)
        if isinstance(module, nn.Conv2d | nn.Linear):
            x = x * (1 + next(remaining_gains))
    (gradient,) = torch.autograd.grad(x[0, label], response)
    gradcam = (gradient.mean((2, 3), keepdim=True) * response).sum(1, keepdim=True).relu().detach()
    enlarged = F.interpolate(gradcam, mask.shape)[0, 0]
    return float(enlarged[mask].sum() / enlarged.sum())


def test_rival_and_shuffled_controls_match_autograd():
    torch.manual_seed(1)
    sequential = nn.Sequential(
        *(nn.Conv2d(1, 3, 3, padding=1), nn.ReLU(), nn.Conv2d(3, 4, 2, stride=2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(64, 8), nn.ReLU(), nn.Linear(8, 4)),
    ).double()
    for parameter in sequential.parameters():
        nn.init.normal_(parameter, mean=0.1, std=0.2)
    nn.init.uniform_(sequential[-1].weight, 0, 0.3)  # Negative weights can leave a class's map empty.
    network = agl.Network.from_torch(sequential, (1, 8, 8), device="cpu")
    images, labels = torch.randint(256, (4, 1, 8, 8), dtype=torch.uint8), torch.arange(4)
    masks = torch.rand(4, 8, 8) < 0.3
    settings = OVERLAP_SETTINGS.model_copy(update={"span": 3, "attention_rate": 10})
    seed = 7
    overlaps = compute_target_overlap(
        network, ClutteredImages(LabelledImages(images, labels), masks), settings, seed
    )

    # One permutation is drawn per layer, for each label in ascending order.
    generator = torch.Generator().manual_seed(seed)
    expected = torch.empty(4, 3, settings.span + 1)
    label_is_prediction = set()
    for label, (image, mask) in enumerate(zip((images / 255).double(), masks, strict=True)):
        ranking = sequential(image[None])[0].argsort(descending=True).tolist()
        rival = next(index for index in ranking if index != label)
        label_is_prediction.add(ranking[0] == label)
        target_gains, rival_gains = (
            agl.trace(network, image, select=selected, **settings.model_dump()).gain
            for selected in (label, rival)
        )
        shuffled_gains = [
            gain.flatten(1)[:, torch.randperm(gain[0].numel(), generator=generator)].reshape(gain.shape)
            for gain in target_gains
        ]
        for condition, gains in enumerate((target_gains, rival_gains, shuffled_gains)):
            for frame in range(settings.span + 1):
                frame_gains = [gain[frame] for gain in gains]
                expected[label, condition, frame] = compute_reference_overlap(
                    sequential, image, label, frame_gains, mask
                )

    assert_close(overlaps, expected, atol=1e-6, rtol=0)
    # The conditions must differ by 100 times the tolerance, on correct and incorrect predictions.
    assert ((expected - expected.roll(1, 1))[:, :, -1].abs().amax(0) > 1e-4).all()
    assert label_is_prediction == {False, True}


def test_question_added_later_is_measured_without_retraining(tmp_path, monkeypatch, executor):
    scenes = select_scenes(9)
    subset = DataSet.split("cluttered-digits", load_digit_dataset().classes, scenes.data)
    monkeypatch.setitem(registry.BUILTIN_LOADERS, subset.name, lambda: subset)
    monkeypatch.setattr(run_metrics, "make_cluttered_test_images", lambda: select_scenes(9))
    monkeypatch.setattr(run_metrics, "MAX_GROUP_IMAGES", 2)
    study = tmp_path / "study.toml"
    for question in ("", 'question = "Target"'):
        study.write_text(f'data = "cluttered-digits"\nepochs = 1\nseeds = 2\n{question}')
        agl.sweep(study, tmp_path / "out")
    assert len(executor.tasks) == 2
    answer = agl.answer_of(agl.open_sweep(tmp_path / "out"))
    assert len(answer.charts[0].points) == 3 * 21 and answer.charts[0].points[0].y == pytest.approx(0)
