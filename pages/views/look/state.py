"""The Look page's state and its URL parameters."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from agl_core.active_inference import lines_model
from agl_core.active_inference.api import load_digit_scene, sample_digit_index, sample_world_levels
from agl_core.active_inference.environments import Scene, make_lines_scene
from agl_core.config.active_inference import LookSettings
from agl_core.config.types import Seed
from agl_core.data.digits import DIGIT_COUNT
from pages.components.query_state import QueryState
from pages.services import classroom

# The lines cross in this seed's world.
DEFAULT_SEED = 12
LEVELS_PATTERN = f"^[0-{lines_model.LEVEL_COUNT - 1}]{{{lines_model.LINE_COUNT}}}$"


class LookView(LookSettings):
    """The agent's settings, the page's mode and the scene."""

    mode: Literal["watch", "play"] = "watch"
    seed: Seed = DEFAULT_SEED
    levels: Annotated[str, Field(pattern=LEVELS_PATTERN)] | None = None
    """One character for each line of a drawn world. None selects the seed's world."""
    digit: Annotated[int, Field(ge=0, lt=DIGIT_COUNT)] | None = None
    """An index into the built-in digits. None selects the seed's digit."""

    @property
    def settings(self) -> LookSettings:
        return LookSettings(**self.model_dump(include=set(LookSettings.model_fields)))

    @property
    def shown_levels(self) -> list[int]:
        return [*map(int, self.levels)] if self.levels else sample_world_levels(self.seed).tolist()

    @property
    def shown_digit(self) -> int:
        return sample_digit_index(self.seed) if self.digit is None else self.digit

    @property
    def scene(self) -> Scene:
        return (
            make_lines_scene(self.shown_levels)
            if self.world == "lines"
            else load_digit_scene(self.shown_digit)
        )

    @model_validator(mode="after")
    def _validate_guest_belief(self) -> Self:
        if self.is_slow and classroom.is_guest():
            raise ValueError(
                f"In this room, belief cannot be {self.belief!r}: it occupies a CPU core, "
                "so it is for the teacher's use only."
            )
        return self


VIEW = QueryState(LookView, "look_")


def get_link_values() -> dict[str, str]:
    """Return the URL parameters that apply to the current world and differ from its defaults."""
    world = VIEW.get_values()["world"]
    values = VIEW.to_query(LookView(world=world).model_dump() | {"world": LookView().world})
    unused_name = "digit" if world == "lines" else "levels"
    return {name: value for name, value in values.items() if name != unused_name}
