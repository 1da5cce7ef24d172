"""`format-1` holds a run and its data as users stored them. Never rewrite it: add a directory beside it."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

import agl_core as agl


@pytest.fixture
def run_directory(home):
    shutil.copytree(Path(__file__).with_name("format-1"), home, dirs_exist_ok=True)
    return home / "run"


def test_format_1_run_loads_its_record_and_weights(run_directory):
    run, images = agl.open_run(run_directory), agl.dataset("blobs").test.images / 255
    settings = run.record.settings
    assert (settings.rule, settings.span, settings.separate_feedback, settings.epochs) == (
        "approx",
        2,
        True,
        20,
    )
    assert [(metrics.trials, metrics.reward) for metrics in run.record.metrics] == [(0, None), (88, 0.5)]
    assert [(change.step, change.weight_rate) for change in run.record.changes] == [(3, 0.002)]

    initial, latest = agl.load(run_directory, step=0, device="cpu"), agl.load(run_directory, device="cpu")
    assert latest.classes == ("green", "rød", "青")
    assert_close(initial.predict(images)[0], torch.tensor([0.378557, 0.293195, 0.328248]))
    expected = torch.tensor([[0.632638, 0.163794, 0.203569], [0.136386, 0.686789, 0.176826]])
    assert_close(latest.predict(images)[:2], expected)
    assert latest.feedback_angles["Output"] == pytest.approx(83.39, abs=0.01)


def test_format_1_run_resumes(run_directory):
    record = agl.resume(run_directory).record
    assert (record.status, record.snapshots[-1].trials, record.test_accuracy) == ("finished", 440, 1)


def test_run_with_optimiser_dropout_and_augmentation_resumes_to_pinned_weights(home):
    """It pins the optimiser's keys and the seed labels. Float64 makes it independent of the processor."""
    shutil.copytree(Path(__file__).with_name("format-1-optimiser"), home, dirs_exist_ok=True)
    weights = agl.resume(home / "run", device="cpu").network(device="cpu").to_torch().float().state_dict()
    assert_close(dict(weights), load_file(home / "resumed.safetensors"), atol=1e-6, rtol=0)


def test_newer_format_is_rejected_and_not_modified(run_directory):
    text = json.dumps(json.loads((run_directory / "run.json").read_bytes()) | {"format": 2})
    (run_directory / "run.json").write_text(text)
    with pytest.raises(agl.AglError, match="format 2, from a newer AGL"):
        agl.resume(run_directory)
    assert (run_directory / "run.json").read_text() == text
