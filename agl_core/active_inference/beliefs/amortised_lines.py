"""Amortised inference for lines: a network, trained on simulations, maps evidence to the posterior."""

import torch
from torch import Tensor, nn

from agl_core.active_inference.beliefs.base import TableBelief
from agl_core.active_inference.lines_model import (
    ANSWER_COUNT,
    LEVEL_COUNT,
    LINE_COUNT,
    LINE_MASKS,
    ROWS,
    SIDE,
)
from agl_core.active_inference.pretrained import load_pretrained

WIDTH, MESSAGE_ROUNDS = 32, 3
_FLOAT_LINE_MASKS = LINE_MASKS.float()
# 0 for a row, 1 for a column and 2 for a diagonal.
_LINE_TYPES = torch.arange(LINE_COUNT) // SIDE


def _make_mlp(input_size: int, output_size: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(input_size, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, output_size))


class LinesNetwork(nn.Module):
    """Message passing between lines and their pixels, with weights shared between all lines."""

    def __init__(self) -> None:
        super().__init__()
        self.pixel_encoder = nn.Linear(LEVEL_COUNT, WIDTH)
        self.line_embedding = nn.Embedding(3, WIDTH)
        self.to_lines = nn.ModuleList(_make_mlp(2 * WIDTH, WIDTH) for _ in range(MESSAGE_ROUNDS))
        self.to_pixels = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(MESSAGE_ROUNDS))
        self.row_encoder = _make_mlp(WIDTH, WIDTH)
        self.count_head = _make_mlp(WIDTH, ANSWER_COUNT + WIDTH)
        self.level_head = _make_mlp(WIDTH, LEVEL_COUNT * ANSWER_COUNT)

    def forward(self, evidence: Tensor) -> tuple[Tensor, Tensor]:
        """Return log q(count), (N, counts), and log q(level | count), (N, pixels, counts, levels).

        `evidence` has the shape (N, pixels, levels).
        """
        # The encoder's input is 0 for an unobserved pixel.
        pixel_inputs = self.pixel_encoder(evidence.softmax(2) * LEVEL_COUNT - 1)
        pixels, lines = pixel_inputs, self.line_embedding(_LINE_TYPES).expand(len(pixel_inputs), -1, -1)
        for to_lines, to_pixels in zip(self.to_lines, self.to_pixels, strict=True):
            lines = lines + to_lines(torch.cat([lines, _FLOAT_LINE_MASKS @ pixels.relu()], 2))
            pixels = pixel_inputs + _FLOAT_LINE_MASKS.T @ to_pixels(lines) / 2
        counts, context = self.count_head(self.row_encoder(lines[:, ROWS]).sum(1)).split(
            [ANSWER_COUNT, WIDTH], 1
        )
        levels = (
            self.level_head(pixels + context[:, None])
            .unflatten(2, (LEVEL_COUNT, ANSWER_COUNT))
            .log_softmax(2)
        )
        return counts.log_softmax(1), levels.mT

    @torch.no_grad()
    def predict_table(self, evidence: Tensor) -> Tensor:
        """Return q(count, level) per pixel, (N, pixels, counts, levels), for `evidence` as in `forward`."""
        counts, levels = self.forward(evidence)
        return (counts[:, None, :, None] + levels).clamp_min(-30).exp()


class AmortisedLinesBelief(TableBelief):
    """The belief that the pretrained `LinesNetwork` computes."""

    def infer_table(self) -> Tensor:
        return load_pretrained(LinesNetwork).predict_table(self.evidence[None])[0]
