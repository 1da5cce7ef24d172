"""Regenerates the tables of settings, rules and architectures: `python -m scripts.write_settings_table`."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from agl_core.config.architectures import ARCHITECTURE_SPECS
from agl_core.config.base import SettingSpec
from agl_core.config.learning import TrialOptions
from agl_core.config.rules import RULE_SPECS
from agl_core.config.training import TrainingOptions
from agl_core.errors import AglError

REFERENCE_PATH = Path(__file__).parents[1] / "docs" / "reference.md"


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table that ends with a newline."""
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:], ""])


def format_names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def is_valid_value(name: str, value: float) -> bool:
    try:
        TrainingOptions.validate_values(**{name: value})
    except AglError:
        return False
    return True


def format_values(name: str, spec: SettingSpec) -> str:
    """Return the choices of setting `name`, or its range as an interval."""
    if spec.choices:
        return format_names(spec.choices)
    if spec.minimum is None or spec.maximum is None:
        return spec.value_type.__name__
    # A SettingSpec does not say whether its bounds are inclusive.
    opening = "[" if is_valid_value(name, spec.minimum) else "("
    closing = "]" if is_valid_value(name, spec.maximum) else ")"
    return f"{spec.value_type.__name__} in {opening}{spec.minimum:g}, {spec.maximum:g}{closing}"


def format_default(spec: SettingSpec | None) -> str:
    if spec is None:
        return ""
    return spec.default_description if spec.default is None else str(spec.default).lower()


def format_settings_table() -> str:
    trace_specs = TrialOptions.describe_settings()
    rows = [
        (
            f"`{name}`",
            spec.description,
            format_values(name, spec),
            format_default(spec),
            format_default(trace_specs.get(name)),
        )
        for name, spec in TrainingOptions.describe_settings().items()
    ]
    return format_table(("setting", "meaning", "values", "default in a run", "default in a trace"), rows)


def format_rules_table() -> str:
    rows = [
        (f"`{name}`", spec.description, "yes" if spec.uses_attention else "no")
        for name, spec in RULE_SPECS.items()
    ]
    return format_table(("rule", "description", "can be traced"), rows)


def format_architectures_table() -> str:
    rows = [
        (f"`{name}`", spec.description, format_names(spec.unsuited_rules))
        for name, spec in ARCHITECTURE_SPECS.items()
    ]
    return format_table(("architecture", "description", "unsuited or untested rules"), rows)


def replace_tables(page: str) -> str:
    """Return `page` with a current table between each pair of marker comments.

    Raises ValueError if a pair of markers is missing or repeated.
    """
    tables = {
        "settings": format_settings_table(),
        "rules": format_rules_table(),
        "architectures": format_architectures_table(),
    }
    for name, table in tables.items():
        begin, end = f"<!-- BEGIN GENERATED {name} -->", f"<!-- END GENERATED {name} -->"
        parts = re.split(f"{begin}.*?{end}", page, flags=re.DOTALL)
        if len(parts) != 2:
            raise ValueError(f"Expected one pair of {begin} and {end}, found {len(parts) - 1}.")
        page = f"{begin}\n\n{table}\n{end}".join(parts)
    return page


if __name__ == "__main__":
    updated_page = replace_tables(REFERENCE_PATH.read_text(encoding="utf-8"))
    REFERENCE_PATH.write_text(updated_page, encoding="utf-8", newline="\n")
