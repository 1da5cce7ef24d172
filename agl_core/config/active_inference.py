"""Settings of the active-inference agent."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from agl_core.config.base import Settings
from agl_core.config.types import Fraction, Seed

WorldName = Literal["lines", "digits"]
BeliefName = Literal["exact", "particles", "amortised", "variational"]
PolicyName = Literal["information", "random", "fixed"]
MAX_LOOKS, DEFAULT_EPISODE_COUNT = 10, 200
DEFAULT_LOOKS = {"lines": 10, "digits": 6}
DEFAULT_DISCOUNT, DEFAULT_TEMPERATURE = 0.98, 0.002


class LookSettings(Settings):
    """The settings of an episode. A value of None selects the default for `world`."""

    world: WorldName = "lines"
    belief: BeliefName = "exact"
    policy: PolicyName = "information"
    looks: Annotated[int, Field(ge=1, le=MAX_LOOKS)] = MAX_LOOKS
    discount: Fraction = DEFAULT_DISCOUNT
    temperature: Annotated[float, Field(ge=1e-4, le=100)] = DEFAULT_TEMPERATURE
    seed: Seed = 0

    @property
    def is_slow(self) -> bool:
        return self.belief == "variational"

    @model_validator(mode="before")
    @classmethod
    def _apply_world_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in values.items() if value is not None}
        digit_defaults = {"belief": "amortised", "looks": DEFAULT_LOOKS["digits"]}
        return (digit_defaults if given.get("world") == "digits" else {}) | given

    @model_validator(mode="after")
    def _validate_belief(self) -> Self:
        if self.world == "digits" and self.belief != "amortised":
            raise ValueError(
                f"Digits have only the amortised belief: {self.belief} needs the lines world's model."
            )
        return self


class EvaluationSettings(Settings):
    episodes: Annotated[int, Field(ge=1, le=1_000_000)]
