"""The schema of `run.json`. The fields are a stored format: do not change them without a migration."""

import math
from itertools import pairwise
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, PositiveInt

from agl_core.config.training import RunSettings
from agl_core.errors import AglError
from agl_core.utils.versioned_json import StoredFormat

Status = Literal["paused", "stopped", "finished", "diverged", "collapsed"]
FAILURE_STATUSES = ("diverged", "collapsed")


class EvaluationMetrics(BaseModel):
    """A run's metrics after `step` batches."""

    step: int
    trials: int
    total_reward: int
    reward: float | None
    """The mean reward since the previous evaluation."""
    accuracy: float
    """On the validation images."""
    angles: dict[str, float]
    """The angle between the feedback and forward weights, in degrees, by layer name."""
    healthy: bool

    def compute_mean_reward_until(self, total_reward: int, trial_count: int) -> float:
        """Return the mean reward per trial from this evaluation to the given later totals."""
        return (total_reward - self.total_reward) / (trial_count - self.trials)


class Snapshot(EvaluationMetrics):
    """An evaluation whose weights are stored. Unless it is `kept`, a later snapshot replaces it."""

    kept: bool


class Rates(BaseModel):
    """The settings that can change during a run. A `weight_rate` of None equals `attention_rate`."""

    attention_rate: float
    weight_rate: float | None

    @property
    def effective_weight_rate(self) -> float:
        return self.attention_rate if self.weight_rate is None else self.weight_rate


class RateChange(Rates):
    """The rates that apply after `step` batches."""

    step: int
    trials: int


class RunRecord(StoredFormat):
    """A run's settings, status and history. The status is "paused" also during training and after a kill."""

    NOUN = "run"

    data: str
    fingerprint: str
    training_pictures: PositiveInt
    """The number of training images."""
    settings: RunSettings
    """Its rates are the initial ones. `rates` gives the current ones."""
    threads: PositiveInt
    """The thread count determines the order of summation, so a resumed run uses the same count."""
    created: str
    torch_version: str
    device: str
    status: Status = "paused"
    message: str = ""
    safer_rates: Rates | None = None
    """After a failure, the lower rates that the run resumes with."""
    seconds: float = 0
    test_accuracy: float | None = None
    test_accuracy_at_failure: float | None = None
    """The test accuracy of the failed weights, which are not stored."""
    largest_quotient: float = 0
    """The largest |β / u| in any update, for a rule that divides by the drive and a span of 2 or more."""
    changes: list[RateChange] = Field(default_factory=list)
    metrics: list[EvaluationMetrics] = Field(default_factory=list)
    snapshots: list[Snapshot] = Field(default_factory=list)
    """The run resumes from the last one."""

    @classmethod
    def parse(cls, text: str | bytes, path: Path) -> Self:
        """Parse the content of `path`. Raise `DamagedFileError` if it is invalid or inconsistent."""
        record = super().parse(text, path)
        for field, entries in (("metrics", record.metrics), ("snapshots", record.snapshots)):
            if not entries or entries[0].step or not entries[0].healthy:
                raise cls.make_damaged_error(
                    path, f"field '{field}': it must begin with a healthy entry at step 0"
                )
            if any(new.step <= old.step or new.trials <= old.trials for old, new in pairwise(entries)):
                raise cls.make_damaged_error(path, f"field '{field}': step and trials must increase")
            if any(entry.angles.keys() != record.metrics[0].angles.keys() for entry in entries):
                raise cls.make_damaged_error(
                    path, f"field '{field}': angles must name the same layers throughout"
                )
        return record

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.training_pictures / self.settings.batch)

    @property
    def total_steps(self) -> int:
        return self.settings.epochs * self.steps_per_epoch

    @property
    def rates(self) -> Rates:
        """The current rates."""
        latest = self.changes[-1] if self.changes else self.settings
        return Rates(attention_rate=latest.attention_rate, weight_rate=latest.weight_rate)

    def get_rate_scale(self, step: int) -> float:
        """Return the factor by which warm-up and cooldown scale the weight rate of the batch after `step`."""
        ramps = ((step + 1, self.settings.warmup), (self.total_steps - step, self.settings.cooldown))
        return min([1, *(steps / (fraction * self.total_steps) for steps, fraction in ramps if fraction)])

    def is_in_warmup(self, step: int) -> bool:
        return step < self.settings.warmup * self.total_steps

    def count_trials(self, step: int) -> int:
        """Return the number of trials in the first `step` batches. An epoch's last batch may be smaller."""
        epoch_count, batch_count = divmod(step, self.steps_per_epoch)
        return epoch_count * self.training_pictures + batch_count * self.settings.batch

    def add_metrics(self, metrics: EvaluationMetrics) -> None:
        """Append `metrics`, replacing any entry at the same or a later step."""
        self.metrics = [*(old for old in self.metrics if old.step < metrics.step), metrics]

    def add_rate_change(self, rates: Rates, step: int) -> None:
        """Record that `rates` apply after `step`, replacing any change at the same or a later step."""
        change = RateChange(step=step, trials=self.count_trials(step), **rates.model_dump())
        self.changes = [*(old for old in self.changes if old.step < step), change]

    def rewind_to_latest_snapshot(self, epochs: int | None = None) -> None:
        """Discard the result and the history after the latest snapshot, and set the total `epochs` if given.

        Raise `AglError` if `epochs` is invalid or the run has no steps left.
        """
        step = self.snapshots[-1].step
        if epochs is not None:
            self.settings = RunSettings.validate_values(**self.settings.model_dump() | {"epochs": epochs})
        if step > self.total_steps or (step == self.total_steps and self.status == "finished"):
            epoch = step // self.steps_per_epoch
            raise AglError(f"This run has completed epoch {epoch}: set epochs above {epoch} to resume it.")
        self.metrics = [metrics for metrics in self.metrics if metrics.step <= step]
        self.changes = [change for change in self.changes if change.step <= step]
        self.status, self.message = "paused", ""
        self.test_accuracy = self.test_accuracy_at_failure = None
