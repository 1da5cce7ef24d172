"""The training process. Each start of it imports torch, so these tests start as few as they can."""

from contextlib import closing

import psutil
import pytest

import agl_core as agl
from agl_core.config.training import TrainingOptions
from agl_core.live.scheduler import TrainingScheduler
from agl_core.live.worker import Worker
from agl_core.training.training_lock import was_interrupted
from tests.support.waiting import wait_until


@pytest.fixture
def worker(few_digits):
    with closing(Worker()) as worker:
        yield worker


def test_unstarted_worker_has_no_process(worker):
    assert (worker.pid, worker.may_be_training, worker.close()) == (None, False, None)


def test_worker_survives_errors_restarts_after_kill_and_saves_on_close(worker, tmp_path):
    def get_step():
        return worker.call(TrainingScheduler.get_status, [tmp_path]).live_metrics[tmp_path].metrics.step

    worker.start()
    first_pid = worker.pid
    with pytest.raises(agl.AglError, match="is not a run"):
        worker.call(TrainingScheduler.resume_runs, {tmp_path: None})
    worker.call(TrainingScheduler.start_runs, "few", {tmp_path: TrainingOptions(epochs=9999)})
    assert worker.pid == first_pid is not None

    psutil.Process(first_pid).kill()
    wait_until(lambda: worker.pid is None)
    assert worker.call(TrainingScheduler.list_live_directories) == []
    assert was_interrupted(tmp_path)

    worker.call(TrainingScheduler.resume_runs, {tmp_path: None})
    wait_until(lambda: get_step() >= 10)
    step = get_step()
    assert worker.close() == 0
    assert agl.open_run(tmp_path).record.snapshots[-1].step >= step
    assert not was_interrupted(tmp_path)
