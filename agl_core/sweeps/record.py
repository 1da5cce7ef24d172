"""The schema of `sweep.json`. The field names are a stored format: changing one needs a migration."""

from itertools import pairwise
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BaseModel, Field

from agl_core.config.sweeps import GainCondition
from agl_core.config.training import RunSettings, get_ignored_settings
from agl_core.config.types import MAX_EPOCHS, Fraction
from agl_core.paths import ASSETS_DIRECTORY
from agl_core.sweeps.study import PublishedAccuracy, StudyHeading
from agl_core.training.record import FAILURE_STATUSES, RunRecord, Status
from agl_core.utils.versioned_json import StoredFormat

SWEEP_FILE, RUNS_SUBDIRECTORY = "sweep.json", "runs"
SHIPPED_RESULTS_DIRECTORY = ASSETS_DIRECTORY / "results"
MAX_SWEEP_BYTES = 2**27
MAX_CURVE_POINTS = 100

Epoch = Annotated[float, Field(ge=0, le=MAX_EPOCHS)]


class CurvePoint(NamedTuple):
    """A point of a learning curve. It is stored as an array, so the field order is part of the format."""

    epoch: Epoch
    accuracy: Fraction
    """The validation accuracy."""
    reward: Fraction | None
    """The mean reward since the previous point; None at the first."""


class TargetOverlap(BaseModel):
    """The mean overlap of Grad-CAM with the target's bounding box, over a group of images."""

    pictures: int
    """The number of images."""
    area: Fraction
    """The fraction of an image that the box covers."""
    shares: dict[GainCondition, Annotated[list[Fraction], Field(min_length=1)]] = Field(min_length=3)
    """For each gain condition, the fraction of the map inside the box in each frame."""


class RunResult(BaseModel):
    """The summary of one run, which may be unfinished."""

    status: Status
    message: str
    epochs: Epoch
    seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    test_accuracy: Fraction | None
    """None until the run has ended. For a failed run, the accuracy at the time of failure."""
    device: str
    torch_version: str
    curve: Annotated[list[CurvePoint], Field(min_length=1)]
    largest_quotient: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0
    focus: dict[str, TargetOverlap] = {}
    """By image group; see `measure_target_overlap`. Empty unless the study's question is `target`."""

    @classmethod
    def from_record(cls, record: RunRecord) -> Self:
        """Summarise `record`, and downsample its curve to about MAX_CURVE_POINTS that include the last."""
        stride = len(record.metrics) // MAX_CURVE_POINTS + 1
        points = [*record.metrics[:-1:stride], record.metrics[-1]]
        rewards = [
            round((new.total_reward - old.total_reward) / (new.trials - old.trials), 4)
            for old, new in pairwise(points)
        ]
        accuracy_by_status = {"finished": record.test_accuracy} | dict.fromkeys(
            FAILURE_STATUSES, record.test_accuracy_at_failure
        )
        return cls(
            status=record.status,
            message=record.message,
            epochs=max(points[-1].trials, record.snapshots[-1].trials) / record.training_pictures,
            seconds=round(record.seconds, 1),
            test_accuracy=accuracy_by_status.get(record.status),
            largest_quotient=float(f"{record.largest_quotient:.4g}"),
            device=record.device,
            torch_version=record.torch_version,
            curve=[
                CurvePoint(
                    round(point.trials / record.training_pictures, 4), round(point.accuracy, 4), reward
                )
                for point, reward in zip(points, [None, *rewards], strict=True)
            ],
        )

    @property
    def has_ended(self) -> bool:
        """Whether the run has finished or failed."""
        return self.test_accuracy is not None

    @property
    def has_failed(self) -> bool:
        return self.status in FAILURE_STATUSES


class Cell(BaseModel):
    """One combination of settings, to be run with each seed."""

    data: str
    fingerprint: str
    settings: RunSettings
    published: PublishedAccuracy | None
    runs: dict[int, str]
    """For each seed, the name of its result and of its directory under `runs`."""

    @property
    def effective_settings(self) -> dict[str, Any]:
        """The dataset's name and the settings except the seed, with None for those that the rule ignores."""
        settings = self.settings
        values = settings.model_dump(exclude={"seed"})
        values |= {"data": self.data, "weight_rate": settings.effective_weight_rate}
        return values | dict.fromkeys(get_ignored_settings(settings.rule))

    def get_seed_settings(self, seed: int) -> RunSettings:
        return self.settings.model_copy(update={"seed": seed})


class Sweep(StoredFormat):
    """A study's cells and the results of their runs, as `sweep` and `open_sweep` return them.

    Attributes:
        heading: The study's title, notes and question.
        cells: Each combination of settings, with the name of its run for each seed.
        results: The result of each run that has started, by name. Results of cells that were removed from
            the study are retained, so that restoring a cell does not train it again.
    """

    NOUN = "sweep"

    heading: StudyHeading
    cells: Annotated[list[Cell], Field(min_length=1)]
    results: dict[str, RunResult]
