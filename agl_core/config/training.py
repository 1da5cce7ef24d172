"""Settings of a training run."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from agl_core.config.architectures import ArchitectureName
from agl_core.config.base import Settings, declare_computed_default
from agl_core.config.learning import RULE_FIELD, LearnerSettings
from agl_core.config.rules import RULE_SPECS, RuleName
from agl_core.config.types import (
    DEFAULT_BATCH_SIZE,
    DEFAULT_CAP,
    DEFAULT_EXPLORATION,
    AttentionRate,
    BatchSize,
    Cap,
    Cooldown,
    Decay,
    DropoutKind,
    Epochs,
    Exploration,
    Flip,
    KeepFraction,
    OptimiserName,
    Precision,
    Seed,
    SeparateFeedback,
    Shift,
    Span,
    Surprise,
    Warmup,
    WeightRate,
)

Architecture = Annotated[ArchitectureName, Field(description="The architecture to train.")]


def get_ignored_settings(rule: RuleName) -> set[str]:
    """Return the names of the settings that have no effect under `rule`."""
    spec = RULE_SPECS[rule]
    ignored = set() if spec.uses_attention else {"span", "cap", "surprise"}
    return ignored if spec.fixed_exploration is None else ignored | {"exploration"}


class TrainingOptions(Settings):
    """The requested settings of a run. None selects the default for the rule, network and dataset.

    The options of `agl train`, the keys of a study and the manual's settings table follow from these fields.
    """

    rule: Annotated[RuleName, RULE_FIELD] = "approx"
    network: Architecture | None = declare_computed_default("small; sigmoid under agrel")
    epochs: Epochs | None = declare_computed_default("by dataset and network")
    batch: BatchSize | None = declare_computed_default(f"{DEFAULT_BATCH_SIZE}, or the recipe's")
    span: Span = 1
    attention_rate: AttentionRate | None = declare_computed_default("by rule, network, batch and dataset")
    weight_rate: WeightRate | None = declare_computed_default("the attention rate")
    cap: Cap = DEFAULT_CAP
    exploration: Exploration | None = declare_computed_default(f"{DEFAULT_EXPLORATION}, or by network")
    cooldown: Cooldown | None = declare_computed_default("0, or by network")
    warmup: Warmup | None = declare_computed_default("0, or the recipe's")
    optimiser: OptimiserName | None = declare_computed_default("none, or the recipe's")
    decay: Decay | None = declare_computed_default("0, or the recipe's")
    surprise: Surprise | None = declare_computed_default("0")
    keep: KeepFraction | None = declare_computed_default("1, or the recipe's")
    shift: Shift | None = declare_computed_default("0, or the recipe's")
    flip: Flip | None = declare_computed_default("false, or the recipe's")
    dropout: DropoutKind = "inverted"
    separate_feedback: SeparateFeedback = False
    seed: Seed = 0
    precision: Precision = "auto"


class RunSettings(LearnerSettings):
    """The resolved settings of a run.

    This is a stored format: `run.json` holds it, and a sweep names its cells by a hash of the field names
    and of the values that differ from these defaults.
    """

    network: Architecture
    epochs: Epochs
    batch: BatchSize
    separate_feedback: SeparateFeedback
    cooldown: Cooldown = 0
    warmup: Warmup = 0
    shift: Shift = 0
    flip: Flip = False
    dropout: DropoutKind = "inverted"

    @model_validator(mode="after")
    def _validate_baseline_span(self) -> Self:
        if not self.rule_spec.uses_attention and self.span > 1:
            raise ValueError(f"Rule {self.rule} does not attend, so it has no span: got span={self.span}.")
        return self
