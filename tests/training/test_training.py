"""The run directory, rate changes and the rate schedule."""

import json
import shutil

import pytest
import torch
from torch.testing import assert_close

import agl_core as agl
from agl_core.config.training import TrainingOptions
from agl_core.training import checkpoints
from agl_core.training.record import Rates
from agl_core.training.trainer import Trainer
from tests.support.runs import train_steps


def test_run_directory_holds_record_and_loadable_snapshots(few_digits, tmp_path):
    # With the defaults, so short a run reaches 40 to 60%, depending on the processor's rounding.
    run = agl.train("few", epochs=6, optimiser="adam", exploration=1, precision="full", out=tmp_path)
    stored = json.loads((tmp_path / "run.json").read_text())
    assert (stored["format"], stored["status"], stored["settings"]["rule"]) == (1, "finished", "approx")
    assert (stored["metrics"][0]["trials"], stored["metrics"][-1]["trials"]) == (0, 6 * 360)
    assert len([*tmp_path.glob("*.safetensors")]) == len(stored["snapshots"]) > 3
    images, labels = few_digits.test
    is_correct = agl.load(tmp_path).predict(images / 255).argmax(1) == labels
    assert is_correct.float().mean() == pytest.approx(run.record.test_accuracy)
    assert run.record.test_accuracy > 0.5
    with pytest.raises(agl.AglError, match="no snapshot at step 5, only at 0, 8"):
        agl.load(tmp_path, step=5)


def test_existing_files_are_never_overwritten(few_digits, tmp_path):
    agl.train("few", epochs=1, out=tmp_path / "run")
    (tmp_path / "notes.txt").write_text("unrelated")
    expected_contents = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    for out, message in (
        ("run", "already holds a run"),
        (".", "not an empty directory"),
        ("notes.txt", "not an empty"),
    ):
        with pytest.raises(agl.AglError, match=message):
            agl.train("few", out=tmp_path / out)
    with pytest.raises(agl.AglError, match="has completed epoch 1: set epochs above 1"):
        agl.resume(tmp_path / "run")
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.*")} == expected_contents


def test_rate_change_applies_immediately_and_is_saved(few_digits, tmp_path):
    trainer = train_steps(Trainer.start(few_digits, TrainingOptions(epochs=2), tmp_path), 5)
    trainer.set_rates(Rates(attention_rate=0.1, weight_rate=0))
    expected_probabilities = trainer.network.predict(few_digits.test.images / 255)
    train_steps(trainer, 2).release()  # Without a save, as if it were killed.
    run = agl.resume(tmp_path)
    assert [change.model_dump() for change in run.record.changes] == [
        {"step": 5, "trials": 160, "attention_rate": 0.1, "weight_rate": 0}
    ]
    assert torch.equal(run.network().predict(few_digits.test.images / 255), expected_probabilities)


@pytest.mark.parametrize(
    ("schedule", "expected_scales"),
    [({"cooldown": 1 / 3}, [1] * 9 + [0.75, 0.5, 0.25]), ({"warmup": 1 / 3}, [0.25, 0.5, 0.75] + [1] * 9)],
    ids=["cooldown", "warmup"],
)
def test_schedule_scales_weight_updates_linearly(few_digits, tmp_path, schedule, expected_scales):
    # At this weight rate the weights barely move, so both runs compute the same update up to its scale.
    settings = {"network": "sigmoid", "epochs": 1, "weight_rate": 1e-8, "precision": "float64"}

    def record_updates(name, **schedule):
        trainer = Trainer.start(few_digits, TrainingOptions(**settings, **schedule), tmp_path / name, "cpu")
        weights = [trainer.network.layers[-1].weight.clone()]
        weights += [train_steps(trainer, 1).network.layers[-1].weight.clone() for _ in expected_scales]
        return torch.stack(weights).diff(dim=0).flatten(1).norm(dim=1)

    scales = record_updates("scheduled", **schedule) / record_updates("constant")
    assert_close(scales.tolist(), [float(scale) for scale in expected_scales], rtol=1e-3, atol=0)


def test_long_run_retains_few_snapshots(few_digits, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SAVE_INTERVAL_SECONDS", 0)
    run = agl.train("few", network="sigmoid", rule="ebp", epochs=100, out=tmp_path)
    assert len(run.record.metrics) > 30
    assert len([*tmp_path.glob("weights-*")]) == len(run.record.snapshots) < 12


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epochs": 0}, "epochs cannot be 0"),
        ({"network": "vgg"}, "network cannot be 'vgg'"),
        ({"rule": "ebp", "span": 5}, "does not attend"),
        ({"rate": 1}, "rate cannot be"),
        ({"data": "imagenet"}, "no dataset, directory or zip 'imagenet'"),
    ],
)
def test_invalid_setting_is_rejected_before_any_write(tmp_path, settings, message):
    with pytest.raises(agl.AglError, match=message):
        agl.train(out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_removed_run_directory_is_not_recreated(few_digits, tmp_path):
    trainer = Trainer.start(few_digits, TrainingOptions(), tmp_path / "run")
    shutil.rmtree(tmp_path / "run")
    with pytest.raises(agl.AglError, match="has been removed"):
        train_steps(trainer, 20)
    assert not (tmp_path / "run").exists()
