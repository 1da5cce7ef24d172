"""Helpers for tests that train runs."""

import agl_core as agl


def assert_same_result(first, second):
    """Assert that two finished runs have equal metrics and bit-identical final weights."""
    first, second = agl.open_run(first), agl.open_run(second)
    assert first.record.status == "finished"
    assert first.record.metrics == second.record.metrics
    assert first.record.test_accuracy == second.record.test_accuracy
    first_weights, second_weights = (max(run.directory.glob("weights-*")) for run in (first, second))
    assert first_weights.read_bytes() == second_weights.read_bytes()


def train_steps(trainer, step_count):
    """Advance a `Trainer` or `TrainingScheduler` by `step_count` steps, and return it."""
    for _ in range(step_count):
        trainer.train_step()
    return trainer


def train_until(trainer, condition, max_step_count=1000):
    """Advance a `Trainer` or `TrainingScheduler` until `condition()`. Fail after `max_step_count` steps."""
    for _ in range(max_step_count):
        if condition():
            return
        trainer.train_step()
    assert condition(), f"{condition} was still false after {max_step_count} steps."
