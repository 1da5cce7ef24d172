"""Beronov and Harvey's belief: variational inference in Pyro, nested for each simulated observation."""

import threading

import pyro
import torch
from pyro import distributions as dist
from pyro.distributions.torch_distribution import TorchDistributionMixin
from pyro.infer import SVI, TraceGraph_ELBO
from pyro.optim import ClippedAdam
from torch import Tensor, nn

from agl_core.active_inference import lines_model
from agl_core.active_inference.beliefs.base import ActionValues, BeliefEstimate, LinesBelief, compute_entropy
from agl_core.active_inference.lines_model import ANSWER_COUNT, LEVEL_COUNT, LEVEL_PRIOR, PIXEL_COUNT, SIDE

SVI_STEP_COUNT, SIMULATED_OBSERVATION_COUNT = 300, 5
SAMPLES_PER_STEP, POSTERIOR_SAMPLE_COUNT = 16, 1000
INITIAL_LEARNING_RATE, FINAL_LEARNING_RATE = 0.1, 0.02
# The likelihood's weight is annealed to 1 over this fraction of the steps. At full weight from the start, the
# guide collapses to the first mode that it finds.
INITIAL_LIKELIHOOD_WEIGHT, ANNEALING_FRACTION = 0.03, 0.7
HIDDEN_SIZE, OTHER_LINE_COUNT = 8, lines_model.LINE_COUNT - SIDE
# The guide's outputs: whether each row is on, whether it is bright, and the levels of the other lines.
LOGIT_SIZES = [SIDE, SIDE, OTHER_LINE_COUNT * LEVEL_COUNT]

# (32, 5): every on/off pattern of the rows.
ROW_PATTERNS = torch.cartesian_prod(*[torch.arange(2)] * SIDE)
# (counts, 32): 0 for the patterns that have the count, and effectively −∞ for the others.
PATTERN_LOGITS = torch.where(ROW_PATTERNS.sum(1) == torch.arange(ANSWER_COUNT)[:, None], 0.0, -1e4)
COUNT_LOG_PRIOR = dist.Binomial(SIDE, 1 - LEVEL_PRIOR[0]).log_prob(torch.arange(float(ANSWER_COUNT)))
BRIGHT_PRIOR_LOGIT = (LEVEL_PRIOR[2] / LEVEL_PRIOR[1]).log()
BASELINE_OPTIONS = {"baseline": {"use_decaying_avg_baseline": True, "baseline_beta": 0.9}}

# Pyro's effect handlers, parameter store and random state are global.
_PYRO_LOCK = threading.Lock()


def run_model(evidence: Tensor) -> None:
    """The Pyro model, which samples the count first. `evidence` is (problems, pixels, levels)."""
    with pyro.plate("problems", len(evidence), dim=-1), pyro.plate("samples", SAMPLES_PER_STEP, dim=-2):
        count = pyro.sample("count", dist.Categorical(logits=COUNT_LOG_PRIOR))
        row_pattern = pyro.sample("row_pattern", dist.Categorical(logits=PATTERN_LOGITS[count]))
        is_bright = pyro.sample(
            "is_bright", dist.Bernoulli(logits=BRIGHT_PRIOR_LOGIT.expand(SIDE)).to_event(1)
        )
        other_levels = pyro.sample(
            "other_levels", dist.Categorical(LEVEL_PRIOR.expand(OTHER_LINE_COUNT, LEVEL_COUNT)).to_event(1)
        )
        levels = _assemble_levels(row_pattern, is_bright, other_levels)
        pyro.factor("observations", lines_model.compute_state_log_likelihood(levels, evidence))


class Guide(nn.Module):
    """Samples the count, then the lines from a network conditioned on it. Parameters are per problem."""

    def __init__(self, problem_count: int) -> None:
        super().__init__()
        self.count = nn.Parameter(COUNT_LOG_PRIOR.repeat(problem_count, 1))
        self.hidden = nn.Parameter(torch.randn(problem_count, ANSWER_COUNT, HIDDEN_SIZE))
        # Zero output weights make the guide equal to the prior.
        self.output = nn.Parameter(torch.zeros(problem_count, HIDDEN_SIZE, sum(LOGIT_SIZES)))
        self.bias = nn.Parameter(torch.zeros(problem_count, 1, self.output.shape[2]))

    def forward(self, evidence: Tensor, sample_count: int = SAMPLES_PER_STEP) -> Tensor:
        """Return sampled line levels, (sample_count, problems, 12)."""
        pyro.module("guide", self)
        logits_by_count = torch.baddbmm(self.bias, self.hidden.tanh(), self.output, alpha=HIDDEN_SIZE**-0.5)
        with (
            pyro.plate("problems", len(evidence), dim=-1) as problem,
            pyro.plate("samples", sample_count, dim=-2),
        ):
            count = _sample_with_baseline("count", dist.Categorical(logits=self.count))
            row_logits, bright_logits, other_logits = logits_by_count[problem, count].split(LOGIT_SIZES, -1)
            pattern_logits = PATTERN_LOGITS[count] + row_logits @ ROW_PATTERNS.T.float()
            row_pattern = _sample_with_baseline("row_pattern", dist.Categorical(logits=pattern_logits))
            bright_logits = BRIGHT_PRIOR_LOGIT + bright_logits
            is_bright = _sample_with_baseline("is_bright", dist.Bernoulli(logits=bright_logits).to_event(1))
            other_logits = LEVEL_PRIOR.log() + other_logits.unflatten(-1, (OTHER_LINE_COUNT, LEVEL_COUNT))
            other_levels = _sample_with_baseline(
                "other_levels", dist.Categorical(logits=other_logits).to_event(1)
            )
            return _assemble_levels(row_pattern, is_bright, other_levels)


def _sample_with_baseline(name: str, distribution: TorchDistributionMixin) -> Tensor:
    value: Tensor = pyro.sample(name, distribution, infer=BASELINE_OPTIONS)  # type: ignore[arg-type]
    return value


def _assemble_levels(row_pattern: Tensor, is_bright: Tensor, other_levels: Tensor) -> Tensor:
    return torch.cat([ROW_PATTERNS[row_pattern] * (1 + is_bright.long()), other_levels], -1)


class VariationalBelief(LinesBelief):
    """A belief that fits a new `Guide` after each observation."""

    _posterior_cache: tuple[Tensor, Tensor] | None = None

    def observe(self, position: int, observation: Tensor) -> None:
        super().observe(position, observation)
        self._posterior_cache = None

    def estimate(self) -> BeliefEstimate:
        answer, images = self._get_posterior()
        return BeliefEstimate(answer, images.mean(0).view(SIDE, SIDE))

    def prospects(self) -> ActionValues:
        """Estimate the action values from 5 simulated observations per pixel, fitted as one batch of 125."""
        answer, images = self._get_posterior()
        noise = lines_model.NOISE_STD * torch.randn(
            SIMULATED_OBSERVATION_COUNT, PIXEL_COUNT, generator=self.generator
        )
        simulated_evidence = lines_model.compute_log_likelihood(images[:SIMULATED_OBSERVATION_COUNT] + noise)
        evidence = self.evidence + torch.eye(PIXEL_COUNT)[:, :, None] * simulated_evidence[:, :, None]
        future_answers = self._fit_guide(evidence.flatten(0, 1), sample_count=1)[0].view(
            SIMULATED_OBSERVATION_COUNT, PIXEL_COUNT, ANSWER_COUNT
        )
        return ActionValues(
            compute_entropy(answer) - compute_entropy(future_answers).mean(0), future_answers.amax(2).mean(0)
        )

    def _get_posterior(self) -> tuple[Tensor, Tensor]:
        """Return q(count) and images sampled from q, cached until the next observation."""
        if self._posterior_cache is None:
            answers, levels = self._fit_guide(self.evidence[None], POSTERIOR_SAMPLE_COUNT)
            self._posterior_cache = answers[0], lines_model.render_pixels(levels[:, 0])
        return self._posterior_cache

    def _fit_guide(self, evidence: Tensor, sample_count: int) -> tuple[Tensor, Tensor]:
        """Return q(count), (problems, counts), and levels sampled from q, (sample_count, problems, 12)."""
        with (
            _PYRO_LOCK,
            torch.random.fork_rng(devices=[]),
            torch.enable_grad(),
            pyro.get_param_store().scope(),
            pyro.validation_enabled(False),
        ):
            torch.default_generator.manual_seed(int(torch.randint(2**62, (), generator=self.generator)))
            guide = Guide(len(evidence))
            rate_decay = (FINAL_LEARNING_RATE / INITIAL_LEARNING_RATE) ** (1 / SVI_STEP_COUNT)
            optimiser = ClippedAdam({"lr": INITIAL_LEARNING_RATE, "lrd": rate_decay, "betas": (0.9, 0.9)})
            svi = SVI(run_model, guide, optimiser, TraceGraph_ELBO())
            for step in range(SVI_STEP_COUNT):
                self.progress(step, SVI_STEP_COUNT)
                exponent = max(1 - step / (ANNEALING_FRACTION * SVI_STEP_COUNT), 0)
                svi.step(evidence * INITIAL_LIKELIHOOD_WEIGHT**exponent)
            return guide.count.detach().softmax(1), guide(evidence, sample_count)
