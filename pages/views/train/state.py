"""The values of the form for new runs. Their names are URL parameters."""

from typing import Annotated, Any

from pydantic import Field, create_model, field_validator

from agl_core.config.architectures import ArchitectureName
from agl_core.config.base import Settings
from agl_core.config.rules import RULE_SPECS, RuleName
from agl_core.config.training import TrainingOptions
from agl_core.data.builtin import DIGITS_DATASET
from pages.components.query_state import QueryState
from pages.components.trial_config import MAX_SPAN
from pages.services import ownership

# A number input cannot hold a 63-bit integer.
MAX_SEED = 2**31

# The specs of `TrainingOptions`, with the ranges that the form accepts.
SETTING_SPECS = TrainingOptions.describe_settings()
SETTING_SPECS |= {
    "seed": SETTING_SPECS["seed"]._replace(maximum=MAX_SEED),
    "span": SETTING_SPECS["span"]._replace(maximum=MAX_SPAN),
    # A number input counts its steps from the minimum. `TrainingOptions` rejects a rate of 0.
    "attention_rate": SETTING_SPECS["attention_rate"]._replace(minimum=0),
}
# The settings that the form has one widget for, whichever rules are selected.
SHARED_SETTINGS = ("epochs", "batch", "seed", "cooldown", "exploration", "span", "separate_feedback")

_DEFAULT_RULE = SETTING_SPECS["rule"].default


class _FormBase(Settings):
    data: str = DIGITS_DATASET
    network: ArchitectureName = RULE_SPECS[_DEFAULT_RULE].default_architecture
    rules: list[RuleName] = Field([_DEFAULT_RULE], max_length=len(RULE_SPECS))

    @field_validator("rules", mode="before")
    @classmethod
    def _parse_rule_list(cls, rules: Any) -> Any:
        """A URL gives the rules as one comma-separated string."""
        return [*dict.fromkeys(filter(None, rules.split(",")))] if isinstance(rules, str) else rules

    @field_validator("data")
    @classmethod
    def _validate_dataset_name(cls, name: str) -> str:
        if name not in ownership.list_visible_datasets():
            raise ValueError("there is no such dataset")
        return name


def get_rate_field_name(rule: RuleName) -> str:
    return f"{rule}_rate"


def _define_field(setting_name: str) -> Any:
    spec = SETTING_SPECS[setting_name]
    annotation: Any = Annotated[spec.value_type, Field(ge=spec.minimum, le=spec.maximum)]
    return annotation | None if spec.default is None else annotation, spec.default


FormValues = create_model(
    "FormValues",
    __base__=_FormBase,
    **{name: _define_field(name) for name in SHARED_SETTINGS},
    **{get_rate_field_name(rule): _define_field("attention_rate") for rule in RULE_SPECS},
)
FORM = QueryState(FormValues, "train_")
