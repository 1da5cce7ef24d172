"""The values that each run's card displays."""

from typing import NamedTuple

from pages.views.train.charts import get_colour_class
from pages.views.train.run_status import RunStatus, get_run_titles


class RunCard(NamedTuple):
    name: str
    title: str
    colour_class: str
    status: RunStatus
    completed_fraction: float
    epoch: int
    """The current epoch, from 1."""
    trials_per_second: float | None
    """Rounded to tens. None until it has been measured."""
    schedule_phase: str | None
    """The phase that scales down a live run's weight rate, if any."""


def build_run_cards(statuses: dict[str, RunStatus]) -> list[RunCard]:
    titles = get_run_titles(statuses)
    cards = []
    for index, (name, status) in enumerate(statuses.items()):
        record, step, live = status.run.record, status.latest_metrics.step, status.live
        schedule_phase = None
        if live and record.get_rate_scale(step) < 1:
            schedule_phase = "warming" if record.is_in_warmup(step) else "cooling"
        cards.append(
            RunCard(
                name=name,
                title=titles[name],
                colour_class=get_colour_class(index),
                status=status,
                completed_fraction=step / record.total_steps,
                epoch=min(step // record.steps_per_epoch + 1, record.settings.epochs),
                trials_per_second=round(live.trials_per_second, -1)
                if live and live.trials_per_second
                else None,
                schedule_phase=schedule_phase,
            )
        )
    return cards
