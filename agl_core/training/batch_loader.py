"""Shuffles and augments a run's training batches."""

import torch
from torch import Tensor

from agl_core.data.augmentation import augment_images
from agl_core.data.types import LabelledImages
from agl_core.training.record import RunRecord
from agl_core.utils.seeding import make_generator


class BatchLoader:
    """A batch depends only on the seed and the step, so a resumed run gets the same batches.

    The seed labels "order" and "vary" are part of the stored format.
    """

    def __init__(self, record: RunRecord, training_data: LabelledImages, device: torch.device) -> None:
        self._record = record
        self._images, self._labels = (tensor.to(device) for tensor in training_data)
        self._shuffled_epoch: int | None = None
        self._permutation = torch.empty(0, dtype=torch.long)

    def load_batch(self, step: int) -> tuple[Tensor, Tensor]:
        """Return the uint8 images, (N, C, H, W), and the labels, (N,), of the batch that follows `step`."""
        settings = self._record.settings
        epoch, batch_index = divmod(step, self._record.steps_per_epoch)
        if epoch != self._shuffled_epoch:
            generator = make_generator(settings.seed, "order", epoch)
            self._permutation = torch.randperm(len(self._labels), generator=generator).to(self._labels.device)
            self._shuffled_epoch = epoch
        indices = self._permutation[batch_index * settings.batch : (batch_index + 1) * settings.batch]
        images = self._images.index_select(0, indices)
        if settings.shift or settings.flip:
            generator = make_generator(settings.seed, "vary", step)
            images = augment_images(images, settings.shift, settings.flip, generator)
        return images, self._labels[indices]
