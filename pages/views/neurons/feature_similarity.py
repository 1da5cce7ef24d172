"""Shows feature-similarity gain on the default network, compared with an attention rule's gains."""

from functools import cache, lru_cache

import torch
from torch import Tensor

from agl_core.config.learning import THESIS_SETTINGS
from agl_core.config.rules import AttentionRuleName
from agl_core.data.digits import digits
from agl_core.networks.network import Network
from agl_core.neuron_models import feature_similarity
from agl_core.neuron_models.feature_similarity import MixedImages, RuleGains
from pages.components.trial_config import TrialConfig
from pages.services import network_references
from pages.services.executors import SLOW_EXECUTOR
from pages.views.neurons import charts
from pages.views.neurons.controls import NeuronsView

IMAGE_COUNT = 30
SPAN = 10
# The class responses are means over every fifth built-in digit.
TUNING_INDICES = slice(None, None, 5)
EXAMPLE_LAYER_INDEX = 1
DIGIT_AXIS = {"title": "Digit shown", "axis": {"tickMinStep": 1, "tickCount": 10}}
FRACTION_AXIS = {
    "title": "Share of pictures",
    "scale": {"domain": [0, 1]},
    "axis": {"format": "%", "tickCount": 4},
}


def show_model(view: NeuronsView) -> None:
    class_responses = SLOW_EXECUTOR.submit(_compute_class_responses).result()
    rule_gains = SLOW_EXECUTOR.submit(_compute_rule_gains, view.attend, view.rule, view.weak).result()
    _show_correlations(view, class_responses, rule_gains[0])
    _show_effects(view, class_responses, *rule_gains)


def _show_correlations(view: NeuronsView, class_responses: list[Tensor], target_present: RuleGains) -> None:
    comparisons = feature_similarity.compare_tuning_with_gains(
        class_responses, view.attend, target_present.gains
    )
    mean_correlation = feature_similarity.compute_mean_correlation(comparisons)
    x_axis = {"title": f"Tuning to {view.attend}: Eq. 1’s t"}
    y_axis = {"title": f"Gain that {view.rule} finds", "axis": {"format": "~g"}}
    specs = {}
    for name, (tuning, gains, correlation) in zip(_load_network().layer_names, comparisons, strict=False):
        title = f"{name}: r = {correlation:.2f}".replace("-", "−")
        specs[title] = charts.build_scatter_chart(tuning, gains, x_axis, y_axis)
    charts.show_macro("render_similarity_header", view.attend, view.rule, IMAGE_COUNT, mean_correlation)
    charts.show_chart_row(270, specs)


def _show_effects(
    view: NeuronsView, class_responses: list[Tensor], target_present: RuleGains, target_absent: RuleGains
) -> None:
    """Show each method's effect on the responses of one feature, and on the network's predictions."""
    digit, method_names = view.attend, ("No attention", "Eq. 1", view.rule)
    similarity_gains = feature_similarity.compute_similarity_gains(class_responses, digit, view.similarity)
    feature = feature_similarity.find_most_tuned_feature(class_responses[EXAMPLE_LAYER_INDEX], digit)
    curves = feature_similarity.compute_response_curves(
        class_responses[EXAMPLE_LAYER_INDEX][:, feature],
        similarity_gains[EXAMPLE_LAYER_INDEX][feature],
        target_present.gains[EXAMPLE_LAYER_INDEX][feature],
    )
    specs = {
        f"Conv 2, channel {feature}, times its gain": charts.build_line_chart(
            torch.arange(10),
            dict(zip(method_names, curves, strict=True)),
            DIGIT_AXIS,
            {"title": "Mean response"},
        )
    }
    mixed_images = _select_mixed_images(digit)
    for title, images, rule_gains in (
        (f"Says {digit} when it is there", mixed_images.target_present, target_present),
        (f"Says {digit} when it is not", mixed_images.target_absent, target_absent),
    ):
        rates = feature_similarity.compute_detection_rates(
            _load_network(), images, digit, similarity_gains, rule_gains.predictions
        )
        specs[title] = charts.build_bar_chart(dict(zip(method_names, rates, strict=True)), FRACTION_AXIS)
    charts.show_legend(method_names)
    charts.show_chart_row(280, specs)


def _load_network() -> Network:
    return network_references.load_network(TrialConfig().network)


@cache
def _compute_class_responses() -> list[Tensor]:
    return feature_similarity.compute_class_responses(_load_network(), digits(TUNING_INDICES))


@cache
def _select_mixed_images(digit: int) -> MixedImages:
    return feature_similarity.select_mixed_images(digit, IMAGE_COUNT)


@lru_cache(maxsize=64)
def _compute_rule_gains(digit: int, rule: AttentionRuleName, use_thesis_settings: bool) -> list[RuleGains]:
    """Return the gains for the images that contain `digit`, and then for those that do not."""
    values = THESIS_SETTINGS if use_thesis_settings else {"span": SPAN}
    settings = TrialConfig.validate_values(rule=rule, **values).resolve()
    return [
        feature_similarity.compute_rule_gains(_load_network(), images, digit, settings)
        for images in _select_mixed_images(digit)
    ]
