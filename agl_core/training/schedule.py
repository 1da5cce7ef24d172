"""The steps at which a run is evaluated, and the retention of its snapshots."""

from agl_core.training.record import RunRecord, Snapshot

MIN_EVALUATION_INTERVAL = 4
# The number of training trials between two evaluations, per image that is evaluated.
TRIALS_PER_EVALUATED_IMAGE = 10


def get_next_evaluation_step(record: RunRecord, evaluated_image_count: int) -> int:
    """Evaluate often while the network changes fast, and later at a small fraction of the training cost."""
    last_step = record.metrics[-1].step
    amortised_interval = TRIALS_PER_EVALUATED_IMAGE * evaluated_image_count // record.settings.batch
    interval = max(MIN_EVALUATION_INTERVAL, min(last_step // 2, amortised_interval), last_step // 100)
    next_step = last_step + interval
    epoch_boundary = next_step - next_step % record.steps_per_epoch
    return epoch_boundary if epoch_boundary > last_step else next_step


def is_milestone(snapshots: list[Snapshot], step: int) -> bool:
    """Return whether `step` is at least twice the step of the last kept snapshot.

    Doubling keeps many snapshots where learning is fast, and few in a long run.
    """
    return step >= 2 * max(
        MIN_EVALUATION_INTERVAL, *(snapshot.step for snapshot in snapshots if snapshot.kept)
    )


def add_snapshot(snapshots: list[Snapshot], new: Snapshot) -> list[Snapshot]:
    """Return the kept snapshots and `new`, with the last healthy snapshot too if `new` is unhealthy."""
    if any(old.step == new.step and old.kept for old in snapshots):
        new = new.model_copy(update={"kept": True})
    earlier = [old for old in snapshots if old.step < new.step]
    fallback = None if new.healthy else [old for old in earlier if old.healthy][-1]
    return [*(old for old in earlier if old.kept or old is fallback), new]
