"""Amortised inference for digits: a network maps 6×6 patches to the posterior and the action values."""

import torch
from torch import Tensor, nn

from agl_core.active_inference.beliefs.base import ActionValues, Belief, BeliefEstimate, compute_entropy
from agl_core.active_inference.pretrained import load_pretrained
from agl_core.data.digits import DIGIT_SIDE
from agl_core.utils.progress import ProgressCallback

PATCH_SIDE, STRIDE, MARGIN, GRID_SIDE = 6, 3, 2, 7
POSITION_COUNT = GRID_SIDE * GRID_SIDE
CLASS_COUNT, HIDDEN_SIZE = 10, 256


def extract_patches(images: Tensor) -> Tensor:
    """Return the flattened patches, (..., 49, 36), of `images`, (..., 28, 28), in row-major order."""
    cropped = images[..., MARGIN:-MARGIN, MARGIN:-MARGIN]
    return cropped.unfold(-2, PATCH_SIDE, STRIDE).unfold(-2, PATCH_SIDE, STRIDE).flatten(-4, -3).flatten(-2)


class PatchClassifier(nn.Module):
    """Classifies a digit from the sum of its patch embeddings, so the order of the looks is irrelevant."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(POSITION_COUNT, PATCH_SIDE**2, HIDDEN_SIZE) / PATCH_SIDE)
        self.bias = nn.Parameter(0.3 * torch.randn(POSITION_COUNT, HIDDEN_SIZE))
        self.encoder = nn.Sequential(
            nn.ReLU(),
            nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE),
            nn.ReLU(),
            nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE),
            nn.ReLU(),
        )
        self.answer = nn.Linear(HIDDEN_SIZE, CLASS_COUNT)

    def embed_patches(self, patches: Tensor, positions: Tensor | slice = slice(None)) -> Tensor:
        """Return the embeddings, (N, P, HIDDEN_SIZE), of `patches`, (N, P, 36), at the P `positions`."""
        return torch.einsum("npi,pih->nph", patches, self.weight[positions]) + self.bias[positions]


class DigitNetwork(PatchClassifier):
    """A `PatchClassifier` that also predicts the image and the action values."""

    def __init__(self) -> None:
        super().__init__()
        self.image_decoder = nn.Linear(HIDDEN_SIZE, DIGIT_SIDE * DIGIT_SIDE)
        self.value_head = nn.Sequential(
            nn.Linear(HIDDEN_SIZE + CLASS_COUNT, HIDDEN_SIZE),
            nn.ReLU(),
            nn.Linear(HIDDEN_SIZE, 2 * POSITION_COUNT),
        )

    def predict_action_values(self, features: Tensor) -> ActionValues:
        """Return the action values, (..., 49), for the encoder's `features`, (..., HIDDEN_SIZE).

        The value head predicts the fractions of the entropy and of the error probability that a look removes.
        """
        probabilities = self.answer(features).softmax(-1).detach()
        entropy_fraction, error_fraction = (
            self.value_head(torch.cat([features, probabilities], -1)).sigmoid().chunk(2, -1)
        )
        confidence = probabilities.amax(-1, keepdim=True)
        return ActionValues(
            entropy_fraction * compute_entropy(probabilities)[..., None],
            confidence + error_fraction * (1 - confidence),
        )


class AmortisedDigitBelief(Belief):
    """The belief that the pretrained `DigitNetwork` computes."""

    def __init__(self, generator: torch.Generator, progress: ProgressCallback) -> None:
        super().__init__(generator, progress)
        self._network, self._embedding_sum = load_pretrained(DigitNetwork), torch.zeros(HIDDEN_SIZE)
        self._features = self._network.encoder(self._embedding_sum)
        self._is_unvisited = torch.ones(POSITION_COUNT, dtype=torch.bool)

    def observe(self, position: int, observation: Tensor) -> None:
        # Observations are noiseless, so a second look at a position adds no information.
        if self._is_unvisited[position]:
            embedding = self._network.embed_patches(
                observation.view(1, 1, -1), slice(position, position + 1)
            )[0, 0]
            self._embedding_sum = self._embedding_sum + embedding
            self._features = self._network.encoder(self._embedding_sum)
            self._is_unvisited[position] = False

    def estimate(self) -> BeliefEstimate:
        image = self._network.image_decoder(self._features).sigmoid().view(DIGIT_SIDE, DIGIT_SIDE)
        return BeliefEstimate(self._network.answer(self._features).softmax(0), image)

    def prospects(self) -> ActionValues:
        information, confidence = self._network.predict_action_values(self._features)
        current_confidence = self._network.answer(self._features).softmax(0).max()
        return ActionValues(
            information * self._is_unvisited, confidence.where(self._is_unvisited, current_confidence)
        )
