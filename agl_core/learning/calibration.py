"""Calibrates the default rate of a `Learner` on one batch."""

from torch import Tensor

from agl_core.config.learning import LearnerSettings
from agl_core.learning.attention import run_unattended_pass
from agl_core.learning.batch import BatchProcessor
from agl_core.learning.rate_search import find_safe_rate
from agl_core.networks.network import Network

# It suits a batch of 32 on an untrained network of modest size.
MAX_DEFAULT_RATE = 0.01
# The limits for `find_safe_rate`. Under attention, ρ keeps real steps far below its test step. An optimiser's
# steps come nearer, and so do those of a baseline, which can set `RuleSpec.max_output_change`.
MAX_OUTPUT_CHANGE = 2.0
MAX_OUTPUT_CHANGE_BY_OPTIMISER = {"none": MAX_OUTPUT_CHANGE, "adam": 0.4, "muon": 0.3}
# A network whose outputs span less than this has no accuracy to lose, so the lower limits do not apply.
UNTRAINED_OUTPUT_RANGE = 0.5


def calibrate_rate(network: Network, settings: LearnerSettings, images: Tensor) -> float:
    """Return the largest safe rate for a step on `images`, up to `settings.attention_rate`."""

    def apply_rewarded_step(network_copy: Network, rate: float, selected: Tensor) -> None:
        step_settings = settings.model_copy(update={"attention_rate": rate, "keep": 1, "surprise": 0})
        processor = BatchProcessor(network_copy, step_settings)
        processor.apply_result(processor.run_trials(images, labels=selected, selected=selected))

    max_output_change = min(
        settings.rule_spec.max_output_change or MAX_OUTPUT_CHANGE,
        MAX_OUTPUT_CHANGE_BY_OPTIMISER[settings.optimiser],
    )
    output = run_unattended_pass(network.layers, images)[-1].response
    if (output.amax(1) - output.amin(1)).mean() < UNTRAINED_OUTPUT_RANGE:
        max_output_change = MAX_OUTPUT_CHANGE
    return find_safe_rate(network, images, apply_rewarded_step, settings.attention_rate, max_output_change)
