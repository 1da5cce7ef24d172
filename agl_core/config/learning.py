"""Settings of a trial and of a learner."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from agl_core.config.base import Settings, declare_computed_default
from agl_core.config.rules import RULE_SPECS, AttentionRuleName, RuleName, RuleSpec
from agl_core.config.types import (
    DEFAULT_CAP,
    AttentionRate,
    Cap,
    Decay,
    Exploration,
    KeepFraction,
    OptimiserName,
    Precision,
    Seed,
    Span,
    Surprise,
    WeightRate,
)

DEFAULT_TRACE_SPAN = 20
DEFAULT_TRACE_WEIGHT_RATE = 0.005

# Names for a class by its rank in the network's prediction.
CLASS_RANKS = ("own", "runner-up")

# The rule and settings of the thesis's figures.
THESIS_RULE = "approx"
THESIS_SETTINGS = {"span": 10, "attention_rate": 0.005, "weight_rate": 0.005, "cap": DEFAULT_CAP}

RULE_FIELD = Field(description="The learning rule.")


class RuleSettings(Settings):
    """A rule with its parameters. A `weight_rate` of None equals `attention_rate`."""

    rule: RuleName
    span: Span
    attention_rate: AttentionRate
    weight_rate: WeightRate | None
    cap: Cap

    @property
    def rule_spec(self) -> RuleSpec:
        return RULE_SPECS[self.rule]

    @property
    def alpha(self) -> float:
        """α, the step size of one iteration."""
        return self.attention_rate / self.span

    @property
    def effective_weight_rate(self) -> float:
        return self.attention_rate if self.weight_rate is None else self.weight_rate

    @property
    def k(self) -> float:
        """The weight rate as a multiple of the attention rate."""
        return self.effective_weight_rate / self.attention_rate

    @model_validator(mode="after")
    def _validate_signs_preserved(self) -> Self:
        if not self.rule_spec.is_additive and self.k * self.cap >= 1:
            raise ValueError(
                f"Rule {self.rule} needs cap × weight rate / attention rate below 1, "
                f"not {self.k * self.cap:.3g}, or weights could change sign: lower the weight rate."
            )
        return self


class TrialSettings(RuleSettings):
    """The resolved settings of a trace."""

    rule: AttentionRuleName


class TrialOptions(Settings):
    """The requested settings of a trace. None selects the network's default."""

    rule: Annotated[AttentionRuleName, RULE_FIELD] | None = declare_computed_default("by network")
    span: Span = DEFAULT_TRACE_SPAN
    attention_rate: AttentionRate | None = declare_computed_default("by network")
    weight_rate: WeightRate | None = declare_computed_default(f"{DEFAULT_TRACE_WEIGHT_RATE} or less")
    cap: Cap = DEFAULT_CAP

    @property
    def trial_values(self) -> dict[str, Any]:
        """The values of this class's fields, without those of a subclass."""
        return self.model_dump(include=set(TrialOptions.model_fields))


class TraceDefaults(BaseModel):
    """A rule and rate that were measured on a network's own data. They are stored in its file."""

    model_config = ConfigDict(frozen=True)

    rule: AttentionRuleName
    attention_rate: AttentionRate


class LearnerSettings(RuleSettings):
    """The resolved settings of a `Learner`."""

    exploration: Exploration
    seed: Seed
    precision: Precision
    optimiser: OptimiserName = "none"
    decay: Decay = 0
    surprise: Surprise = 0
    keep: KeepFraction = 1

    @model_validator(mode="after")
    def _validate_decay(self) -> Self:
        if self.decay and self.optimiser == "none":
            raise ValueError("decay needs an optimiser: adam or muon.")
        return self

    @model_validator(mode="after")
    def _validate_keep(self) -> Self:
        if self.keep < 1 and not self.rule_spec.is_additive:
            raise ValueError(
                f"Rule {self.rule} multiplies its trials' updates, so a subsample cannot estimate them: "
                f"keep must be 1, got {self.keep:g}."
            )
        return self
