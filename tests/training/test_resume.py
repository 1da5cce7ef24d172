"""A resumed run is bit-identical to an uninterrupted one."""

import errno
import itertools
import os
import subprocess
import sys

import pytest
import torch

import agl_core as agl
from agl_core.config.training import TrainingOptions
from agl_core.data.importing import import_images
from agl_core.training.trainer import Trainer
from tests.support.images import write_image_directory
from tests.support.runs import assert_same_result, train_steps
from tests.support.waiting import wait_until


@pytest.fixture
def restore_thread_count():
    thread_count = torch.get_num_threads()
    yield
    torch.set_num_threads(thread_count)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"rule": "heb", "span": 2, "separate_feedback": True},
        {"rule": "agrel", "cooldown": 0.9},
        {"rule": "wg"},
    ],
)
def test_resume_after_pause_and_stop_is_exact(few_digits, tmp_path, settings):
    expected = agl.train("few", epochs=3, out=tmp_path / "uninterrupted", **settings)
    directory = tmp_path / "resumed"
    train_steps(
        Trainer.start(few_digits, TrainingOptions(epochs=3, **settings), directory), 5
    ).save_and_close()
    train_steps(Trainer.reopen(directory), 7).save_and_close("stopped")
    assert_same_result(agl.resume(directory), expected)


def test_resume_after_sigkill_is_exact(few_digits, tmp_path):
    command = [sys.executable, "-c", "from agl_core.cli import main; main()", "train", "--data", "few"]
    directory = tmp_path / "killed"
    with subprocess.Popen(
        [*command, "--epochs", "25", "--out", directory], stderr=subprocess.DEVNULL
    ) as process:

        def has_three_weights_files():
            assert process.poll() is None
            return len([*directory.glob("weights-*")]) >= 3

        try:
            wait_until(has_three_weights_files, timeout=120, interval=0.002)
        finally:
            process.kill()
    assert agl.open_run(directory).record.status == "paused"
    assert_same_result(agl.resume(directory), agl.train("few", epochs=25, out=tmp_path / "uninterrupted"))


@pytest.mark.parametrize("failing_write_index", range(8))
def test_resume_after_full_disk_at_any_write_is_exact(few_digits, tmp_path, monkeypatch, failing_write_index):
    expected = agl.train("few", epochs=2, out=tmp_path / "uninterrupted")
    assert len(expected.record.snapshots) == 4  # Each takes two writes: the weights and the record.
    directory, write_indices, fsync = tmp_path / "resumed", itertools.count(), os.fsync

    def fsync_until_disk_is_full(descriptor):
        if next(write_indices) >= failing_write_index:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    with monkeypatch.context() as patch, pytest.raises(agl.AglError, match="No space left on device"):
        patch.setattr(os, "fsync", fsync_until_disk_is_full)
        agl.train("few", epochs=2, out=directory)
    if failing_write_index < 2:  # There is no record to resume from.
        agl.train("few", epochs=2, out=directory)
    else:
        agl.resume(directory)
    assert_same_result(directory, expected)
    assert {file.name for file in directory.iterdir()} == {file.name for file in expected.directory.iterdir()}


def test_resume_uses_recorded_thread_count(few_digits, tmp_path, restore_thread_count):
    torch.set_num_threads(2)
    expected = agl.train("few", epochs=1, out=tmp_path / "uninterrupted")
    train_steps(
        Trainer.start(few_digits, TrainingOptions(epochs=1), tmp_path / "resumed"), 5
    ).save_and_close()
    torch.set_num_threads(1)
    assert_same_result(agl.resume(tmp_path / "resumed"), expected)
    assert torch.get_num_threads() == 1


def test_resume_rejects_locked_run(few_digits, tmp_path):
    trainer = Trainer.start(few_digits, TrainingOptions(epochs=1), tmp_path)
    with pytest.raises(agl.AglError, match="being trained already"):
        agl.resume(tmp_path)
    trainer.save_and_close()
    assert agl.resume(tmp_path, epochs=2).record.snapshots[-1].trials == 720


def test_resume_rejects_changed_or_missing_dataset(tmp_path, home):
    data = import_images(write_image_directory(tmp_path / "first"), "blobs").data
    Trainer.start(data, TrainingOptions(), tmp_path / "run").save_and_close()
    import_images(write_image_directory(tmp_path / "second", count=11), "blobs", overwrite=True)
    with pytest.raises(agl.AglError, match="not the one that this run was trained on"):
        agl.resume(tmp_path / "run")
    (home / "data" / "blobs.safetensors").unlink()
    with pytest.raises(agl.AglError, match="agl data import DIRECTORY --name blobs"):
        agl.resume(tmp_path / "run")
    assert agl.load(tmp_path / "run").classes == data.classes
