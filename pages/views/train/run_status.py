"""The status of each open run: from the training process if it is live, and otherwise from its directory."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import agl_core as agl
from agl_core.live.monitor import LiveMetrics
from agl_core.live.scheduler import ProbeRequest, StatusReport, TrainingScheduler
from agl_core.live.worker import Worker
from agl_core.rendering.summaries import TrialSummary
from agl_core.training.record import EvaluationMetrics, Rates
from agl_core.training.run_directory import is_locked
from agl_core.training.training_lock import was_interrupted

TRAINING_WORKER = Worker()


class RunStatus(NamedTuple):
    run: agl.Run
    live: LiveMetrics | None
    """None unless the training process has the run in its queue."""
    error: str | None
    """The error that removed it from that queue."""
    is_external: bool
    """Whether another process, such as `agl train`, is training it."""
    is_interrupted: bool
    """Whether the process that trained it last was killed."""

    @property
    def message(self) -> str:
        if self.is_interrupted:
            return (
                "The process that was training it ended unexpectedly: it was killed, or ran out of memory. "
                f"Resume continues from the snapshot at {self.latest_metrics.trials:,} trials."
            )
        return self.error or self.run.record.message

    @property
    def next_rates(self) -> Rates:
        """The rates of the next batch, which after a failure are lower than those of the last."""
        return self.run.record.safer_rates or self.run.record.rates

    @property
    def state(self) -> str:
        """One of "training", "queued" and "external", or else the stored status."""
        if self.live is None:
            return "external" if self.is_external else self.run.record.status
        return "queued" if self.live.queue_position else "training"

    @property
    def latest_metrics(self) -> EvaluationMetrics:
        return self.live.metrics if self.live else self.run.record.snapshots[-1]

    @property
    def curve(self) -> list[EvaluationMetrics]:
        """The recorded metrics, followed by `latest_metrics` if those are from a later step."""
        recorded, latest = self.run.record.metrics, self.latest_metrics
        return [*recorded, latest] if latest.step > recorded[-1].step else recorded


def get_run_statuses(
    directories: dict[str, Path], probe: ProbeRequest | None = None
) -> tuple[dict[str, RunStatus], TrialSummary | None]:
    """Return the status of each run by name, and the trial of `probe` if its run is live."""
    report = StatusReport({}, {}, None)
    if TRAINING_WORKER.may_be_training:
        with suppress(agl.AglError):  # If the process has died, `was_interrupted` reports its runs.
            report = TRAINING_WORKER.call(TrainingScheduler.get_status, [*directories.values()], probe)
    statuses = {}
    for name, directory in directories.items():
        live = report.live_metrics.get(directory)
        run = agl.Run(directory, live.record) if live else agl.open_run(directory)
        statuses[name] = RunStatus(
            run,
            live,
            report.errors.get(directory),
            is_external=not live and is_locked(directory),
            is_interrupted=not live and run.record.status == "paused" and was_interrupted(directory),
        )
    return statuses, report.probe_trial


def get_run_titles(statuses: dict[str, RunStatus]) -> dict[str, str]:
    """Return each run's title by name: its rule, with a number if several runs have that rule."""
    rules = [status.run.record.settings.rule for status in statuses.values()]
    return {
        name: f"{rule} {rules[: index + 1].count(rule)}" if rules.count(rule) > 1 else rule
        for index, (name, rule) in enumerate(zip(statuses, rules, strict=True))
    }
