"""An autograd implementation of the attentional phase: the baseline of `step` and `trace`."""

import torch
from torch import Tensor, nn

import agl_core as agl
from agl_core.config.rules import AttentionRuleName
from agl_core.config.types import DEFAULT_CAP


class AutogradAttention(nn.Module):
    """A torch network with gains, whose graph makes autograd compute the feedback of `wg` or `approx`."""

    def __init__(self, network: agl.Network, rule: AttentionRuleName, span: int, rate: float) -> None:
        super().__init__()
        self.sequential = network.to_torch().to(network.device)
        self.rule, self.span, self.alpha = rule, span, rate / span
        self.states = [torch.zeros((), device=network.device)] * len(network.layers)
        self.drives: list[Tensor] = []
        self.gains: list[Tensor] = []

    def forward(self, x: Tensor) -> Tensor:
        """Run with the fixed `self.gains` and the true gradient, for Grad-CAM."""
        gains = iter(self.gains)
        for module in self.sequential:
            x = module(x) * (1 + next(gains)) if isinstance(module, nn.Linear | nn.Conv2d) else module(x)
        return x

    def reset_states(self) -> None:
        self.states = [state.new_zeros(()) for state in self.states]

    def attend(self, x: Tensor) -> Tensor:
        """Run with gains computed from `self.states`. The gains are constants to autograd."""
        self.drives, self.gains = [], []
        for module in self.sequential:
            layer_input, x = x, module(x)
            if isinstance(module, nn.Linear | nn.Conv2d):
                state, u = self.states[len(self.drives)], x.detach()
                if self.rule == "approx" and self.drives:
                    # This term adds h·a to the gradient, and 0 to the value.
                    hebbian = state * compute_pooled_energy(module, layer_input)
                    x = x + (hebbian - hebbian.detach())
                self.drives.append(x)
                self.gains.append(
                    (state * u).clamp(-DEFAULT_CAP, DEFAULT_CAP)
                    if self.rule == "approx"
                    else state.expand_as(u)
                )
                x = x + self.gains[-1] * u
        return x

    def update_states(self, output: Tensor, selected: Tensor, retain_graph: bool = False) -> None:
        """Take one attention step on the log-probability of the `selected` classes."""
        log_probability = output.log_softmax(1).gather(1, selected[:, None]).sum()
        feedback = torch.autograd.grad(log_probability, self.drives, retain_graph=retain_graph)
        layer_values = zip(self.states, self.drives, feedback, strict=True)
        self.states = [self._compute_next_state(state, u.detach(), fb) for state, u, fb in layer_values]

    def step(self, images: Tensor, labels: Tensor) -> None:
        """Learn from one batch of trials with `approx`, without dropout or exploration."""
        self.reset_states()
        output = self.attend(images)
        probability, selected = output.detach().softmax(1).max(1)
        for t in range(1, self.span + 1):
            self.update_states(output, selected, retain_graph=t == self.span)
            output = self.attend(images) if t < self.span else output
        error = (selected == labels).to(probability) - probability
        layers = [[*m.parameters()] for m in self.sequential if isinstance(m, nn.Linear | nn.Conv2d)]
        updates = [
            torch.autograd.grad(u, layer, error.view(-1, *[1] * (u.ndim - 1)) * state, retain_graph=True)
            for u, layer, state in zip(self.drives, layers, self.states, strict=True)
        ]
        with torch.no_grad():
            for parameter, update in zip(self.parameters(), sum(updates, ()), strict=True):
                parameter.add_(update)

    def _compute_next_state(self, state: Tensor, u: Tensor, fb: Tensor) -> Tensor:
        if self.rule == "wg":
            return (state + self.alpha * u * fb).clamp(-DEFAULT_CAP, DEFAULT_CAP)
        bound = DEFAULT_CAP / u.abs()
        return (state + self.alpha * fb).clamp(-bound, bound)


def compute_pooled_energy(module: nn.Linear | nn.Conv2d, x: Tensor) -> Tensor:
    """Return ½·Σ a² over each unit's inputs."""
    energy = x.square().sum(1, keepdim=True) / 2
    if isinstance(module, nn.Linear):
        return energy
    assert not isinstance(module.padding, str)
    return nn.functional.avg_pool2d(
        energy, module.kernel_size, module.stride, module.padding, divisor_override=1
    )
