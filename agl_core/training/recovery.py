"""Records a run's failure, with the snapshot and the lower rates that it will resume from."""

from agl_core.config.training import RunSettings
from agl_core.config.types import DEFAULT_BATCH_SIZE, MIN_RATE
from agl_core.data.dataset import DataSet
from agl_core.training.defaults import compute_default_rate
from agl_core.training.record import Rates, RunRecord, Snapshot, Status


def record_failure(record: RunRecord, data: DataSet, status: Status, step: int, symptom: str) -> Snapshot:
    """Set `safer_rates` and `message` of a run that failed at `step`. Return its last healthy snapshot."""
    fallback = [snapshot for snapshot in record.snapshots if snapshot.healthy][-1]
    safer_rates = _compute_safer_rates(record.rates, compute_default_rate(record.settings, data))
    record.safer_rates = safer_rates
    record.message = (
        f"Training {status} after {record.count_trials(step):,} trials: {symptom}. "
        f"The last healthy snapshot, from {fallback.trials:,} trials, is kept. "
        + _format_recovery_advice(record.settings, record.rates, safer_rates)
    )
    return fallback


def _compute_safer_rates(rates: Rates, default_rate: float) -> Rates:
    lower_rate = max(min(float(f"{rates.effective_weight_rate / 4:.2g}"), default_rate), MIN_RATE)
    name = "attention_rate" if rates.weight_rate is None else "weight_rate"
    return rates.model_copy(update={name: lower_rate})


def _format_recovery_advice(settings: RunSettings, rates: Rates, safer_rates: Rates) -> str:
    name = "rate" if rates.weight_rate is None else "weight rate"
    advice = (
        f"Lower the {name} from {rates.effective_weight_rate:g} to {safer_rates.effective_weight_rate:g}, "
        "as resuming does"
    )
    if settings.batch > DEFAULT_BATCH_SIZE:
        advice += f", or use a smaller batch than {settings.batch}, since a batch sums its updates"
    if (alternative := settings.rule_spec.bounded_alternative) and settings.span > 1:
        advice += f", or use the rule {alternative}: from T = 2, {settings.rule} can divide by a drive near 0"
    return advice + "."
