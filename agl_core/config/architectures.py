"""The registry of trainable architectures.

To add one, write its builder in `agl_core.networks.architectures` and list it in ARCHITECTURE_SPECS.
`python -m benchmarks.defaults` checks the rates and the unsuited rules.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from agl_core.config.types import DEFAULT_EXPLORATION


class DefaultRates(NamedTuple):
    """Rates for a batch of 32, by how the images are scaled."""

    unit_range: float
    """For light figures on black, with pixels in [0, 1]."""
    standardised: float


@dataclass(frozen=True)
class ArchitectureSpec:
    """The properties and training defaults of one architecture."""

    description: str
    builder: str
    """Import path of a function from (input shape, class count) to an `nn.Sequential`."""
    rates: Mapping[str, DefaultRates]
    """By `RuleSpec.rate_family`. They apply without an optimiser."""
    unsuited_rules: tuple[str, ...] = ("agrel",)
    """Rules that did not learn reliably in a run of the default length, or are untested."""
    initial_deviation: float | None = None
    """The standard deviation of the initial weights. None selects He initialisation."""
    output_scale: float = 1
    """Scales the initial output weights. At 1, some networks start certain of a class and do not explore."""
    first_activation: Literal["sigmoid"] | None = None
    """An activation for the first layer that `Network.from_torch` does not import."""
    exploration: float = DEFAULT_EXPLORATION
    cooldown: float = 0
    has_recipe: bool = False
    """Whether it defaults to an optimiser, a rate schedule and augmentation."""
    subsamples_long_runs: bool = False
    """Whether its recipe sets `keep` below 1 in a long run."""


_BUILDERS = "agl_core.networks.architectures"
_SMALL_RATES = {
    "hebbian": DefaultRates(5e-3, 3e-3),
    "wg": DefaultRates(0.2, 0.15),
    "ebp": DefaultRates(3e-3, 1e-3),
    "qagrel": DefaultRates(1e-3, 3e-4),
    "agrel": DefaultRates(3e-4, 1e-5),
}
# At a constant rate, a fully connected network's final accuracy depends strongly on its last few batches.
_DENSE_COOLDOWN = 0.2

ARCHITECTURE_SPECS = {
    "small": ArchitectureSpec(
        description="Two small convolutions: learns in seconds.",
        builder=f"{_BUILDERS}:build_small",
        rates=_SMALL_RATES,
        output_scale=0.5,
    ),
    "tiny": ArchitectureSpec(
        description="256 and 128 neurons: the quickest. No Grad-CAM.",
        builder=f"{_BUILDERS}:build_tiny",
        rates={
            "hebbian": DefaultRates(1e-2, 1e-3),
            "wg": DefaultRates(0.2, 0.2),
            "ebp": DefaultRates(5e-3, 4e-4),
            "qagrel": DefaultRates(1e-3, 5e-5),
            "agrel": DefaultRates(2e-4, 5e-6),
        },
        output_scale=0.5,
        cooldown=_DENSE_COOLDOWN,
    ),
    "dense": ArchitectureSpec(
        description="The thesis's 1500, 1000 and 500 neurons. No Grad-CAM.",
        builder=f"{_BUILDERS}:build_dense",
        rates={
            "hebbian": DefaultRates(1e-2, 8e-4),
            "wg": DefaultRates(0.2, 0.4),
            "ebp": DefaultRates(5e-3, 3e-4),
            "qagrel": DefaultRates(8e-4, 3e-5),
            "agrel": DefaultRates(2e-4, 5e-6),
        },
        initial_deviation=0.05,
        cooldown=_DENSE_COOLDOWN,
    ),
    "conv": ArchitectureSpec(
        description="The thesis's convolutional network. Slow to start.",
        builder=f"{_BUILDERS}:build_conv",
        rates={
            "hebbian": DefaultRates(5e-3, 5e-3),
            "wg": DefaultRates(50, 7),
            "ebp": DefaultRates(3e-3, 1e-3),
            "qagrel": DefaultRates(5e-3, 3e-3),
            "agrel": DefaultRates(5e-4, 2e-4),
        },
        unsuited_rules=("agrel", "wg"),
        initial_deviation=0.02,
    ),
    "sigmoid": ArchitectureSpec(
        description="AGREL's one sigmoid layer. No Grad-CAM.",
        builder=f"{_BUILDERS}:build_sigmoid",
        rates={
            "hebbian": DefaultRates(1e-2, 5e-3),
            "wg": DefaultRates(0.7, 5),
            "ebp": DefaultRates(2e-2, 2e-3),
            "qagrel": DefaultRates(3e-3, 5e-4),
            "agrel": DefaultRates(1e-3, 2e-4),
        },
        unsuited_rules=(),
        first_activation="sigmoid",
        exploration=1,  # With a nearly greedy choice, it never selects some of the classes.
    ),
    "best": ArchitectureSpec(
        description="Five convolutions, an optimiser and augmentation: the recipe for accuracy. Slow.",
        builder=f"{_BUILDERS}:build_best",
        rates=_SMALL_RATES,
        unsuited_rules=("agrel", "qagrel", "wg"),
        output_scale=0.1,
        has_recipe=True,
    ),
    "deep": ArchitectureSpec(
        description="Six convolutions and a longer recipe, made for CIFAR-10. Slow.",
        builder=f"{_BUILDERS}:build_deep",
        rates=_SMALL_RATES,
        unsuited_rules=("agrel", "qagrel", "wg"),
        output_scale=0.1,
        has_recipe=True,
        subsamples_long_runs=True,
    ),
}

# pydantic and typer validate against the Literal, which a type checker cannot evaluate.
if TYPE_CHECKING:
    ArchitectureName = str
else:
    ArchitectureName = Literal[tuple(ARCHITECTURE_SPECS)]
