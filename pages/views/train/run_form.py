"""The form for new runs: one run for each selected rule."""

from typing import Any, NamedTuple

import streamlit as st

from agl_core.config.architectures import ARCHITECTURE_SPECS
from agl_core.config.rules import RULE_SPECS, RuleName, describe_rules
from agl_core.config.training import TrainingOptions
from agl_core.data.registry import count_classes
from agl_core.training.defaults import list_suitable_rules
from pages.components.errors import collect_errors
from pages.views.train.dataset_selector import show_dataset_selector
from pages.views.train.state import FORM, SETTING_SPECS, SHARED_SETTINGS, get_rate_field_name

RULE_HELP = (
    f"{describe_rules(RULE_SPECS)}\n\nThe baselines do not attend. "
    "Only rules that learn on this network and data are shown, so `agrel` needs the `sigmoid` network."
)


class TrainingRequest(NamedTuple):
    dataset_name: str
    run_options: list[TrainingOptions]


def show_form() -> TrainingRequest | None:
    """Show the form, and return the request that Start would submit, or None if it is incomplete."""
    dataset_name = show_dataset_selector()
    network = st.segmented_control(
        "Network",
        SETTING_SPECS["network"].choices,
        required=True,
        **FORM.get_widget_options("network"),
        width="stretch",
    )
    st.caption(ARCHITECTURE_SPECS[network].description)
    rules = _show_rule_selector(network)
    with st.expander("More settings", key="more_settings"):
        _show_shared_settings()
        for rule in rules:
            _show_number_input(
                f"Rate of {rule}",
                "attention_rate",
                field_name=get_rate_field_name(rule),
                step=0.001,
                format="%g",
                placeholder="To suit the rule",
            )
    with collect_errors():
        run_options = [_build_options(rule) for rule in rules]
        return TrainingRequest(dataset_name, run_options) if dataset_name and run_options else None
    return None


def _show_rule_selector(network: str) -> list[RuleName]:
    values, suitable_rules = FORM.get_values(), []
    with collect_errors():
        suitable_rules = list_suitable_rules(
            network, count_classes(values["data"]), values["separate_feedback"]
        )
    FORM.set(rules=[rule for rule in values["rules"] if rule in suitable_rules])
    rules: list[RuleName] = st.pills(
        "Rules: pick several to race them",
        suitable_rules,
        selection_mode="multi",
        **FORM.get_widget_options("rules"),
        help=RULE_HELP,
    )
    return rules


def _show_shared_settings() -> None:
    _show_number_input("Epochs", "epochs", placeholder="To suit the data")
    _show_number_input("Batch", "batch", placeholder="To suit the network")
    _show_number_input("Seed", "seed")
    _show_number_input(
        "Cooldown",
        "cooldown",
        placeholder="To suit the network",
        help="The last share of the run, in which the weight rate falls to 0.",
    )
    _show_number_input(
        "Exploration",
        "exploration",
        placeholder="To suit the rule",
        help="How often the class is drawn from the probabilities, and is not simply the likeliest.",
    )
    _show_number_input("Attention span T", "span")
    st.toggle(
        "Separate feedback weights",
        **FORM.get_widget_options("separate_feedback"),
        help="They start at random, and get the same changes as the forward weights. "
        "Under a baseline this is feedback alignment.",
    )


def _show_number_input(label: str, setting_name: str, field_name: str | None = None, **options: Any) -> None:
    """Show an input with the range of `setting_name`, bound to the form's field of that name by default."""
    spec = SETTING_SPECS[setting_name]
    st.number_input(
        label,
        spec.value_type(spec.minimum),
        spec.value_type(spec.maximum),
        # The session state supplies the value. None only makes the input clearable.
        value=None if spec.default is None else "min",
        **FORM.get_widget_options(field_name or setting_name),
        **options,
    )


def _build_options(rule: RuleName) -> TrainingOptions:
    values = FORM.get_values()
    settings = {name: values[name] for name in ("network", *SHARED_SETTINGS)}
    if not RULE_SPECS[rule].uses_attention:
        del settings["span"]
    return TrainingOptions.validate_values(
        rule=rule, attention_rate=values[get_rate_field_name(rule)], **settings
    )
