"""Resolves a run's options to settings under which its rule and network learn its dataset.

`python -m benchmarks.defaults` checks them.
"""

from agl_core.config.architectures import ARCHITECTURE_SPECS, ArchitectureName, ArchitectureSpec
from agl_core.config.rules import RULE_SPECS, RuleName
from agl_core.config.training import RunSettings, TrainingOptions
from agl_core.config.types import DEFAULT_BATCH_SIZE, MAX_RATE
from agl_core.data.dataset import DataSet
from agl_core.training.data_statistics import compute_data_statistics

# The mean ‖x‖² that the registry's rates suit. An update moves the drives in proportion to ‖x‖².
UNIT_RANGE_SQUARED_NORM, STANDARDISED_SQUARED_NORM = 100, 3200
# An optimiser normalises the update, so one rate suits every rule, batch size and dataset.
OPTIMISER_RATES = {"adam": 1e-3, "muon": 1.2e-3}

MAX_FEW_CLASSES = 20
MIN_LARGE_DATASET_IMAGES = 20_000
DEFAULT_TRIAL_COUNT = 108_000


def list_suitable_rules(
    network: ArchitectureName, class_count: int, separate_feedback: bool = False
) -> list[RuleName]:
    """Return the rules that learn on `network` at their default settings."""
    return [
        name
        for name, spec in RULE_SPECS.items()
        if name not in ARCHITECTURE_SPECS[network].unsuited_rules
        and (spec.suits_many_classes or class_count <= MAX_FEW_CLASSES)
        # A multiplicative update cannot rotate a weight vector, so it never aligns with the feedback weights.
        and (spec.is_additive or not separate_feedback)
    ]


def resolve_settings(options: TrainingOptions, data: DataSet) -> RunSettings:
    """Replace each None in `options` with its default. Raise `AglError` if the result is inconsistent."""
    network = options.network or RULE_SPECS[options.rule].default_architecture
    architecture = ARCHITECTURE_SPECS[network]
    defaults: dict[str, object] = {
        "network": network,
        "batch": DEFAULT_BATCH_SIZE,
        "epochs": min(max(round(DEFAULT_TRIAL_COUNT / len(data.train.labels)), 3), 300),
        "exploration": architecture.exploration,
        "cooldown": architecture.cooldown,
        "weight_rate": None,
    }
    if architecture.has_recipe:
        defaults |= _choose_recipe(options, architecture, data)
    values = defaults | options.model_dump(exclude_none=True)
    # The default rate depends on the other settings, so they are validated first with a placeholder.
    settings = RunSettings.validate_values(**{"attention_rate": MAX_RATE} | values)
    return RunSettings.validate_values(**{"attention_rate": compute_default_rate(settings, data)} | values)


def _choose_recipe(
    options: TrainingOptions, architecture: ArchitectureSpec, data: DataSet
) -> dict[str, object]:
    rule = RULE_SPECS[options.rule]
    channels, height, width = data.header.shape
    # Photographs need more epochs than figures on black, and keep their class when mirrored.
    is_photo = channels == 3
    has_many_classes = len(data.classes) > MAX_FEW_CLASSES
    # Subsampling saves time only in a long run, during most of which most selections are correct.
    is_long = is_photo and len(data.train.labels) >= MIN_LARGE_DATASET_IMAGES and (options.epochs or 40) >= 40
    subsamples = is_long and not has_many_classes and architecture.subsamples_long_runs and rule.is_additive
    keep = options.keep or (0.25 if subsamples else 1)
    return {
        "epochs": 55 if subsamples and keep < 1 else 40 if is_photo else 10,
        "keep": keep,
        "batch": 128 if height * width <= 64**2 else DEFAULT_BATCH_SIZE,
        # Among many classes a sampled class is rarely rewarded, and an unrewarded trial is uninformative.
        "exploration": 0.2 if has_many_classes and rule.fixed_exploration is None else 1,
        "warmup": 0.05,
        "cooldown": 0.8,
        "optimiser": "muon",
        "decay": 0 if options.optimiser == "none" else 0.2,
        "shift": round(min(height, width) / 12),
        "flip": is_photo,
    }


def compute_default_rate(settings: RunSettings, data: DataSet) -> float:
    """Return the attention rate that suits `data` and the other fields of `settings`."""
    if settings.optimiser != "none":
        return OPTIMISER_RATES[settings.optimiser]
    rates = ARCHITECTURE_SPECS[settings.network].rates[settings.rule_spec.rate_family]
    scaling, mean_squared_norm = compute_data_statistics(data)
    rate, reference_norm = (
        (rates.unit_range, UNIT_RANGE_SQUARED_NORM)
        if scaling is None
        else (rates.standardised, STANDARDISED_SQUARED_NORM)
    )
    # A batch sums its trials' updates.
    batch_scale = min(DEFAULT_BATCH_SIZE / settings.batch, 1)
    return float(f"{rate * min(reference_norm / mean_squared_norm, 1) * batch_scale:.2g}")
