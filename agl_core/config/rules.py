"""The registry of learning rules. To add one, implement it in `agl_core.learning` and list it in RULE_SPECS.

The API, the command line, the pages and the settings table read a rule's properties from here.
"""

import pkgutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, Literal


@dataclass(frozen=True)
class RuleSpec:
    """The properties of one rule."""

    description: str
    implementation: str
    """Import path of a `Rule` subclass or, if not `uses_attention`, of a function for the output error."""
    rate_family: str
    """The key of its default rates, which every `ArchitectureSpec.rates` must have."""
    equations: Literal["wg", "heb", "clipped", "approx"] | None = None
    """The variant of `assets/player/equations.html.j2` that states it. If None, the player omits it."""
    uses_attention: bool = True
    uses_label: bool = False
    """Whether it learns from the label and not only from the reward."""
    is_additive: bool = True
    """Whether a batch's update is the sum of its trials' updates. If not, it is their product."""
    divides_by_drive: bool = False
    bounded_alternative: str | None = None
    """For a rule whose β / u is unbounded, the rule that bounds it."""
    fixed_exploration: float | None = None
    """If set, it overrides the setting `exploration`."""
    default_architecture: str = "small"
    suits_many_classes: bool = True
    max_output_change: float | None = None
    """A tighter limit than `Learner`'s own on how far a step at the default rate may move the outputs."""

    def load_implementation(self) -> Any:
        """Import `implementation`, which loads torch."""
        return _import_object(self.implementation)


_import_object = cache(pkgutil.resolve_name)

RULE_SPECS = {
    "approx": RuleSpec(
        description="Approximate Hebbian rule: heb without the division by the drive.",
        implementation="agl_core.learning.rules:Approximate",
        equations="approx",
        rate_family="hebbian",
    ),
    "heb": RuleSpec(
        description="Hebbian rule: the update is the gain over the drive, times the input.",
        implementation="agl_core.learning.rules:Hebbian",
        equations="heb",
        rate_family="hebbian",
        divides_by_drive=True,
        bounded_alternative="clipped",
    ),
    "clipped": RuleSpec(
        description="heb with a bound on the gain over the drive. It is not in the thesis.",
        implementation="agl_core.learning.rules:Clipped",
        equations="clipped",
        rate_family="hebbian",
        divides_by_drive=True,
    ),
    "wg": RuleSpec(
        description="Weight gain: the gain scales all of a unit's incoming weights.",
        implementation="agl_core.learning.rules:WeightGain",
        equations="wg",
        rate_family="wg",
        is_additive=False,
        suits_many_classes=False,
    ),
    "ebp": RuleSpec(
        description="Baseline: error backpropagation from the label.",
        implementation="agl_core.learning.baselines:compute_ebp_error",
        rate_family="ebp",
        uses_attention=False,
        uses_label=True,
        fixed_exploration=0.0,  # It selects a class only so that its reward compares with the others'.
        max_output_change=0.7,
    ),
    "qagrel": RuleSpec(
        description="Baseline: Q-AGREL, which fits the selected output to the reward.",
        implementation="agl_core.learning.baselines:compute_qagrel_error",
        rate_family="qagrel",
        uses_attention=False,
        suits_many_classes=False,
        max_output_change=0.1,  # Its outputs span only 0 to 1.
    ),
    "agrel": RuleSpec(
        description="Baseline: AGREL, which samples the class and weights unexpected rewards more.",
        implementation="agl_core.learning.baselines:compute_agrel_error",
        rate_family="agrel",
        uses_attention=False,
        fixed_exploration=1.0,
        default_architecture="sigmoid",
    ),
}
ATTENTION_RULES = tuple(name for name, spec in RULE_SPECS.items() if spec.uses_attention)


def describe_rules(names: Iterable[str]) -> str:
    """Return a Markdown list of the rules `names` with their descriptions."""
    return "\n".join(f"- `{name}`: {RULE_SPECS[name].description}" for name in names)


# pydantic and typer validate against the Literal, which a type checker cannot evaluate.
if TYPE_CHECKING:
    RuleName = str
    AttentionRuleName = str
else:
    RuleName = Literal[tuple(RULE_SPECS)]
    AttentionRuleName = Literal[ATTENTION_RULES]
