"""Settings of a sweep."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from agl_core.config.base import Settings

# The gains under which Grad-CAM is measured: from attending to the target's class, from attending to its
# strongest rival, or the target's gains shuffled among the units.
GainCondition = Literal["target", "rival", "shuffled"]
GAIN_CONDITIONS: tuple[GainCondition, ...] = get_args(GainCondition)


class SweepSettings(Settings):
    """Where and how much of a study is trained. `scheduler` is the address of a Dask scheduler."""

    scheduler: Annotated[str, Field(min_length=1)] | None
    workers: Annotated[int, Field(ge=1, le=1024)] | None
    seeds: Annotated[int, Field(ge=1)] | None
    snapshots: bool
    device: str | None

    @model_validator(mode="after")
    def _validate_executor(self) -> Self:
        if self.scheduler and self.workers:
            raise ValueError(
                "A cluster has its own workers: give a scheduler or a number of workers, not both."
            )
        return self
