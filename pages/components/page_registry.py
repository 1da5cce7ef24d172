"""The registry of pages. To add one, write `pages/<name>.py` and list it in PAGE_SPECS.

The routes, the navigation links and the `hide` parameter are all derived from this table.
"""

from typing import NamedTuple


class ControlSpec(NamedTuple):
    """A group of widgets that a link can hide."""

    label: str
    widget_keys: list[str]


class PageSpec(NamedTuple):
    title: str
    controls: dict[str, ControlSpec]
    """The controls that a link can hide, by their names in the `hide` parameter."""


DEFAULT_PAGE = "trial"

# In navigation order. A page's name is both its URL path and the stem of its script.
PAGE_SPECS = {
    "trial": PageSpec(
        "Trial",
        {
            "gallery": ControlSpec("Gallery", ["kind", "gallery_filters", "gallery"]),
            "compare": ControlSpec("Compare", ["compare"]),
            "presets": ControlSpec("Presets", ["presets", "b_presets"]),
            "attend": ControlSpec("Attended class", ["attend", "b_attend"]),
            "network": ControlSpec("Network", ["network", "b_network"]),
            "rule": ControlSpec("Rule", ["rule", "b_rule"]),
            "span": ControlSpec("Span", ["span", "b_span"]),
            "attention_rate": ControlSpec("Attention rate", ["attention_rate", "b_attention_rate"]),
            "weight_rate": ControlSpec("Weight rate", ["weight_rate", "b_weight_rate"]),
            "cap": ControlSpec("Cap", ["cap", "b_cap"]),
            "display": ControlSpec("Display options", ["magnify", "signed", "responses"]),
        },
    ),
    "train": PageSpec(
        "Train",
        {
            "data": ControlSpec("Data", ["train_data", "own_data"]),
            "network": ControlSpec("Network", ["train_network"]),
            "rules": ControlSpec("Rules", ["train_rules"]),
            "more": ControlSpec("More settings", ["more_settings"]),
        },
    ),
    "results": PageSpec("Results", {"sweep": ControlSpec("Choice of sweep", ["results_sweep"])}),
    "look": PageSpec(
        "Look",
        {
            "world": ControlSpec("World", ["look_world"]),
            "mode": ControlSpec("Watch or play", ["look_mode"]),
            "gallery": ControlSpec("Drawing and gallery", ["scenes"]),
            "policy": ControlSpec("Policy", ["look_policy"]),
            "belief": ControlSpec("Belief", ["look_belief"]),
            "looks": ControlSpec("Most looks", ["look_looks"]),
            "discount": ControlSpec("Discount", ["look_discount"]),
        },
    ),
    "neurons": PageSpec(
        "Neurons",
        {
            "model": ControlSpec("Choice of model", ["neurons_model"]),
            "presets": ControlSpec("Presets", ["presets"]),
        },
    ),
    "lessons": PageSpec("Lessons", {"lesson": ControlSpec("Choice of lesson", ["lesson_list"])}),
}
