"""The image and labels that a trial runs on."""

import hashlib
from dataclasses import dataclass, field

from torch import Tensor


@dataclass(frozen=True)
class TrialInput:
    """Compares and hashes by pixels and labels, so that it can be part of a cache key."""

    image: Tensor = field(compare=False)
    """Shape (channels, height, width)."""
    labels: tuple[int, ...]
    """The indices of all correct classes. Empty for an unlabelled image."""
    image_hash: str

    @classmethod
    def from_image(cls, image: Tensor, labels: list[int]) -> "TrialInput":
        return cls(image, tuple(labels), hashlib.sha256(image.numpy().tobytes()).hexdigest())
