"""The training queue and its live metrics, in this process."""

import errno
import os
from contextlib import closing
from types import SimpleNamespace

import pytest
import torch

import agl_core as agl
from agl_core.config.learning import TrialOptions
from agl_core.config.training import TrainingOptions
from agl_core.live.scheduler import ProbeRequest, TrainingScheduler
from agl_core.training.run_directory import is_locked
from tests.support.runs import assert_same_result, train_steps, train_until

PROBE_OPTIONS = TrialOptions(rule="approx", span=3, attention_rate=0.5, weight_rate=0, cap=0.5)


@pytest.fixture
def scheduler(few_digits):
    with closing(TrainingScheduler(torch.get_num_threads())) as scheduler:
        yield scheduler


def get_steps_and_positions(scheduler, *directories):
    return {
        directory.name: (live.metrics.step, live.queue_position)
        for directory, live in scheduler.get_status(directories).live_metrics.items()
    }


def test_group_trains_in_lockstep_while_next_group_is_queued(scheduler, tmp_path):
    a, b, c = (tmp_path / name for name in "abc")
    scheduler.start_runs("few", {a: TrainingOptions(), b: TrainingOptions(rule="ebp")})
    scheduler.start_runs("few", {c: TrainingOptions()})
    train_steps(scheduler, 3)
    assert get_steps_and_positions(scheduler, a, b, c) == {"a": (3, 0), "b": (3, 0), "c": (0, 1)}
    scheduler.close_runs([a, b], "paused")
    scheduler.step_runs([a])
    scheduler.train_step()
    scheduler.resume_runs({a: None})
    assert get_steps_and_positions(scheduler, a, b, c) == {"a": (4, 1), "c": (1, 0)}


def test_groups_alternate_when_time_slice_expires(few_digits, tmp_path):
    a, b = tmp_path / "a", tmp_path / "b"
    with closing(TrainingScheduler(torch.get_num_threads(), time_slice_seconds=-1)) as scheduler:
        scheduler.start_runs("few", {a: TrainingOptions()})
        scheduler.start_runs("few", {b: TrainingOptions()})
        train_steps(scheduler, 4)
        assert get_steps_and_positions(scheduler, a, b) == {"a": (2, 1), "b": (2, 0)}


def test_full_queue_rejects_group_until_one_is_removed(scheduler, tmp_path, monkeypatch):
    monkeypatch.setattr("agl_core.live.scheduler.MAX_QUEUED_GROUPS", 2)
    a, b, c, d = (tmp_path / name for name in "abcd")
    options = TrainingOptions(network="sigmoid")
    scheduler.start_runs("few", {a: options, b: options})
    scheduler.start_runs("few", {c: options})
    with pytest.raises(agl.AglError, match="queue is full, with 2 groups"):
        scheduler.start_runs("few", {d: options})
    assert not d.exists()
    scheduler.close_runs([c], "paused")
    scheduler.start_runs("few", {d: options})
    with pytest.raises(agl.AglError, match="queue is full"):
        scheduler.resume_runs({c: None})
    assert scheduler.list_live_directories() == [a, b, d] and not is_locked(c)


def test_grouping_polling_and_probing_do_not_change_result(scheduler, tmp_path):
    probed, other = tmp_path / "probed", tmp_path / "other"
    scheduler.start_runs(
        "few", {probed: TrainingOptions(epochs=2), other: TrainingOptions(rule="wg", epochs=1)}
    )
    probe, gradcams = ProbeRequest(probed, 3, "own", PROBE_OPTIONS), []
    for _ in range(2 * 12):
        gradcams.append(scheduler.get_status([probed], probe).probe_trial.trace.signed_gradcam)
        scheduler.train_step()
    assert not scheduler.is_busy
    assert_same_result(probed, agl.train("few", epochs=2, out=tmp_path / "standalone"))
    assert not gradcams[0].allclose(gradcams[-1])


def test_failed_save_is_reported_and_removes_only_that_run(scheduler, tmp_path, monkeypatch):
    first, second = tmp_path / "first", tmp_path / "second"
    scheduler.start_runs("few", {first: TrainingOptions()})
    scheduler.start_runs("few", {second: TrainingOptions()})

    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_disk_full)
        train_until(scheduler, lambda: first not in scheduler.list_live_directories())
    assert "No space left" in scheduler.get_status([first]).errors[first]
    scheduler.resume_runs({first: None})
    assert (scheduler.list_live_directories(), scheduler.get_status([first]).errors) == ([second, first], {})


def test_changing_one_rate_preserves_the_other(scheduler, tmp_path):
    scheduler.start_runs("few", {tmp_path: TrainingOptions(attention_rate=0.004)})
    scheduler.change_rates(tmp_path, {"weight_rate": 0.001})
    scheduler.close_runs([tmp_path], "stopped")
    assert agl.open_run(tmp_path).record.rates.model_dump() == {"attention_rate": 0.004, "weight_rate": 0.001}


def test_rate_change_is_rejected_for_stopped_run(scheduler, tmp_path):
    scheduler.start_runs("few", {tmp_path: TrainingOptions()})
    scheduler.close_runs([tmp_path], "stopped")
    stored = (tmp_path / "run.json").read_bytes()
    with pytest.raises(agl.AglError, match="has ended"):
        scheduler.change_rates(tmp_path, {"attention_rate": 0.2})
    assert (tmp_path / "run.json").read_bytes() == stored


def test_step_and_stop_preserve_status_of_ended_runs(scheduler, tmp_path):
    options = {
        tmp_path / "finished": TrainingOptions(epochs=1),
        tmp_path / "failed": TrainingOptions(rule="qagrel", attention_rate=50),
        tmp_path / "active": TrainingOptions(),
    }
    scheduler.start_runs("few", options)
    train_until(scheduler, lambda: len(scheduler.list_live_directories()) == 1)
    scheduler.step_runs([*options])
    scheduler.close_runs([*options], "stopped")
    statuses = [agl.open_run(directory).record.status for directory in options]
    assert statuses == ["finished", "diverged", "stopped"]


def test_speed_is_finite_for_two_polls_in_one_clock_tick(scheduler, tmp_path, monkeypatch):
    monkeypatch.setattr("agl_core.live.monitor.time", SimpleNamespace(perf_counter=lambda: 7.0))
    scheduler.start_runs("few", {tmp_path: TrainingOptions()})
    for _ in range(2):
        scheduler.train_step()
        assert scheduler.get_status([tmp_path]).live_metrics[tmp_path].trials_per_second == 0


def test_poll_reports_reward_since_previous_poll_and_current_accuracy(scheduler, tmp_path):
    scheduler.start_runs("few", {tmp_path: TrainingOptions()})
    previous, current = (
        train_steps(scheduler, step_count).get_status([tmp_path]).live_metrics[tmp_path].metrics
        for step_count in (3, 34)
    )
    scheduler.close_runs([tmp_path], "paused")
    saved = agl.open_run(tmp_path).record.snapshots[-1]
    assert current.reward == (saved.total_reward - previous.total_reward) / (saved.trials - 3 * 32)
    assert current.accuracy == saved.accuracy != previous.accuracy
