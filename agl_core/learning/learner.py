"""The public `Learner`: its settings, the validation of its batches, and eager or graph execution."""

import math

import torch
from torch import Tensor

from agl_core.config.learning import LearnerSettings
from agl_core.config.rules import RuleName
from agl_core.config.types import DEFAULT_CAP, DEFAULT_EXPLORATION, OptimiserName, Precision
from agl_core.errors import AglError, DivergedError, translate_memory_errors
from agl_core.learning.batch import BatchProcessor, BatchResult, Trials
from agl_core.learning.calibration import MAX_DEFAULT_RATE, calibrate_rate
from agl_core.learning.cuda_graphs import ApplyFunction, CudaGraphRunner
from agl_core.learning.optimiser import Optimiser
from agl_core.networks.network import Network, validate_network


class Learner:
    """Trains a network in place, one batch at a time, from reward or by a baseline rule.

    Rates are per sample, since a batch sums its trials' updates. If both rates are None, the first batch
    calibrates them: the rate is the largest, up to 0.01, at which one step barely changes the outputs.
    A larger batch than any before repeats the calibration, which can only lower the rate.

    Args:
        network: The network to train.
        rule: The learning rule. A baseline learns at the weight rate, and ignores `span`, `cap` and
            `surprise`.
        span: T, the number of attention iterations in a trial.
        attention_rate: αT. If None, it is calibrated, or is 0.01 if `weight_rate` is given.
        weight_rate: The learning rate of the weights. If None, it equals `attention_rate`.
        cap: The largest absolute gain.
        exploration: The probability of sampling the class from the softmax, and not taking its arg-max.
        seed: Seeds the selections, the dropout masks and the subsampling.
        precision: "full" computes in the network's dtype, and "bfloat16" computes the hidden layers'
            products in bfloat16. "auto" selects the faster. "float64" requires a float64 network.
        cuda_graph: Whether to replay each step as CUDA graphs. It requires a network on CUDA.
        optimiser: "adam" or "muon" rescales the rule's update, and the weight rate becomes its step size.
        decay: The optimiser's decoupled weight decay. It does not apply to the biases.
        surprise: The power of σ⁰_s that divides ρ, from 0 to 1. At 1, the result is AGREL's error.
        keep: The fraction of each batch to learn from, sampled by size of update. `wg` requires 1.

    Raises:
        AglError: If a setting is out of range, or conflicts with another or with `network`.
    """

    def __init__(
        self,
        network: Network,
        rule: RuleName = "approx",
        span: int = 1,
        attention_rate: float | None = None,
        weight_rate: float | None = None,
        cap: float = DEFAULT_CAP,
        exploration: float = DEFAULT_EXPLORATION,
        seed: int = 0,
        precision: Precision = "auto",
        cuda_graph: bool = False,
        optimiser: OptimiserName = "none",
        decay: float = 0,
        surprise: float = 0,
        keep: float = 1,
    ) -> None:
        validate_network(network)
        settings = LearnerSettings.validate_values(
            rule=rule,
            span=span,
            attention_rate=MAX_DEFAULT_RATE if attention_rate is None else attention_rate,
            weight_rate=weight_rate,
            cap=cap,
            exploration=exploration,
            seed=seed,
            precision=precision,
            optimiser=optimiser,
            decay=decay,
            surprise=surprise,
            keep=keep,
        )
        self._processor = BatchProcessor(network, settings)
        # The largest batch that the rate is known to suit.
        self._calibrated_batch_size = 0 if attention_rate is None and weight_rate is None else math.inf
        if cuda_graph and network.device.type != "cuda":
            raise AglError(f"cuda_graph=True needs a network on CUDA, not on {network.device.type}.")
        self._graph_runner = CudaGraphRunner(self._processor) if cuda_graph else None

    @property
    def network(self) -> Network:
        """The network that is trained, not a copy."""
        return self._processor.network

    @property
    def settings(self) -> LearnerSettings:
        """The current settings, with the calibrated rate. Assign new ones to change the rates."""
        return self._processor.settings

    @settings.setter
    def settings(self, settings: LearnerSettings) -> None:
        self._processor.settings = settings

    @property
    def optimiser(self) -> Optimiser:
        """The optimiser, whose state a checkpoint saves."""
        return self._processor.optimiser

    @property
    def largest_quotient(self) -> Tensor:
        """The largest |β / u| in any update so far. It is 0 unless the rule divides by u and `span` > 1."""
        return self._processor.largest_quotient

    def reseed(self, seed: int) -> None:
        """Restart the learner's random number generator from `seed`."""
        self._processor.generator.manual_seed(seed)

    def set_pace(self, share: float) -> None:
        """Scale the weight rate of all later steps, for a schedule.

        Args:
            share: The factor, above 0. It replaces the previous one.
        """
        self._processor.rate_scale.fill_(share)

    @translate_memory_errors()
    def step(self, images: Tensor, labels: Tensor) -> Trials:
        """Run one trial for each image, and update the network.

        Args:
            images: A float tensor, (N, C, H, W), on any device.
            labels: Class indices, (N,). Except under `ebp`, they only decide the reward.

        Returns:
            The selected class, the reward and the reward prediction error of each trial, each (N,).

        Raises:
            AglError: If the batch is invalid or empty, or memory runs out.
            DivergedError: If the update is not finite. It is then not applied.
        """
        images = self.network.validate_images(images)
        labels = self.network.validate_class_indices(labels, "labels", (len(images),))
        if not len(images):
            raise AglError("A batch needs at least one image.")
        with torch.inference_mode():
            (trials, updates), apply_result = self._run_trials(images, labels)
            if not math.isfinite(sum(update.weight.compute_finiteness_check() for update in updates)):
                raise DivergedError("Learning has diverged, so this batch was not applied: lower the rate.")
            apply_result()
        return trials

    @torch.inference_mode()
    def step_unchecked(self, images: Tensor, labels: Tensor) -> Trials:
        """`step` without validation, so it can leave NaN in the weights.

        It synchronises with a GPU only to calibrate the rate.

        Args:
            images: (N, C, H, W), in the network's dtype and on its device.
            labels: (N,), int64, on the network's device.

        Returns:
            The same as `step`.
        """
        result, apply_result = self._run_trials(images, labels)
        apply_result()
        return result.trials

    def _run_trials(self, images: Tensor, labels: Tensor) -> tuple[BatchResult, ApplyFunction]:
        """Return the batch's result, and the function that applies its updates."""
        if len(images) > self._calibrated_batch_size:
            rate = calibrate_rate(self.network, self.settings, images)
            self.settings = self.settings.model_copy(update={"attention_rate": rate})
            self._calibrated_batch_size = len(images)
        if self._graph_runner:
            return self._graph_runner.run_trials(images, labels)
        result = self._processor.run_trials(images, labels)
        return result, lambda: self._processor.apply_result(result)
