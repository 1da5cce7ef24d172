"""Labelled images split for training, validation and test, and their file format."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from agl_core.data.types import LabelledImages, select_subset
from agl_core.errors import AglError
from agl_core.utils.tensor_files import TensorFileHeader

SPLITS = ("train", "validation", "test")
MAX_VALIDATION_IMAGES = 1000


class DatasetHeader(TensorFileHeader):
    """The metadata of a dataset. Its field names are stored in files."""

    NOUN = "dataset"

    classes: tuple[str, ...]
    shape: tuple[int, int, int]
    """Channels, height and width."""
    counts: tuple[int, int, int]
    """The number of images in each of `SPLITS`."""
    fingerprint: str
    """A hash of the classes and of every image and label, in order."""
    handwriting: bool = False
    """Whether each image was scaled and centred like an MNIST digit."""

    def matches(self, tensors: dict[str, Tensor]) -> bool:
        """Return whether `tensors` match the fingerprint, which every file has, unlike the checksum."""
        names = [f"{split}.{field}" for split in SPLITS for field in LabelledImages._fields]
        return tensors.keys() >= set(names) and self.fingerprint == _compute_fingerprint(
            self.classes, map(tensors.__getitem__, names)
        )


@dataclass(frozen=True, eq=False, repr=False)
class DataSet:
    """A named dataset. Images are uint8, of shape (N, C, H, W): divide them by 255 for a network."""

    name: str
    header: DatasetHeader
    train: LabelledImages
    validation: LabelledImages
    test: LabelledImages

    @classmethod
    def split(
        cls,
        name: str,
        classes: tuple[str, ...],
        train: LabelledImages,
        validation: LabelledImages | None = None,
        test: LabelledImages | None = None,
    ) -> "DataSet":
        """Build a dataset, holding out each missing split from `train` deterministically.

        A `validation` split without a `test` split becomes the test split. Raises `AglError` if no class has
        an image to hold out.
        """
        if test is None:
            test, validation = validation, None
        if test is None:
            test, train = _hold_out(train, len(train.labels) // 5)
        if validation is None:
            validation, train = _hold_out(train, min(len(train.labels) // 10, MAX_VALIDATION_IMAGES))
        splits = train, validation, test

        header = DatasetHeader.model_validate(
            {
                "classes": classes,
                "shape": train.images.shape[1:],
                "counts": [len(split.labels) for split in splits],
                "fingerprint": _compute_fingerprint(
                    classes, (tensor for split in splits for tensor in split)
                ),
            }
        )
        return cls(name, header, *splits)

    @classmethod
    def read(cls, name: str, path: Path) -> "DataSet":
        """Read the dataset at `path`. Raise `AglError` if the file is unreadable or damaged."""
        header, tensors = DatasetHeader.read(path)
        splits = (LabelledImages(tensors[f"{split}.images"], tensors[f"{split}.labels"]) for split in SPLITS)
        return cls(name, header, *splits)

    def write(self, path: Path) -> None:
        """Write the dataset to `path` atomically."""
        tensors = {
            f"{split}.{field}": tensor
            for split in SPLITS
            for field, tensor in getattr(self, split)._asdict().items()
        }
        self.header.write(path, tensors)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.header.classes

    def __repr__(self) -> str:
        return f"DataSet({self.name}: {describe_dataset(self.header)})"


def _compute_fingerprint(classes: tuple[str, ...], tensors: Iterable[Tensor]) -> str:
    digest = hashlib.sha256("\0".join(classes).encode())
    for tensor in tensors:
        digest.update(np.ascontiguousarray(tensor.numpy()).data)
    return digest.hexdigest()[:16]


def describe_dataset(header: DatasetHeader) -> str:
    """Return a one-line summary of the class count, image shape and split sizes."""
    (channels, height, width), (train, validation, test) = header.shape, header.counts
    return (
        f"{len(header.classes)} classes, {width}×{height} {'grey' if channels == 1 else 'colour'}; "
        f"{train:,} images to train, {validation:,} to validate, {test:,} to test"
    )


def _hold_out(data: LabelledImages, count: int) -> tuple[LabelledImages, LabelledImages]:
    """Return a stratified sample of `count` images, and the remainder, which has every class.

    Stored fingerprints depend on the selection and its order.
    """
    # RandomState's stream is the same in every version of NumPy.
    shuffled = torch.from_numpy(np.random.RandomState(0).permutation(len(data.labels))).long()
    by_class = shuffled[data.labels[shuffled].argsort(stable=True)]
    class_sizes = data.labels.bincount()
    labels = data.labels[by_class]
    rank_in_class = torch.arange(len(labels)) - (class_sizes.cumsum(0) - class_sizes)[labels]
    is_eligible = rank_in_class < class_sizes[labels] - 1
    # Sorting by quantile within the class interleaves the classes in proportion to their sizes.
    quantiles = ((rank_in_class.double() + 0.5) / class_sizes[labels])[is_eligible]
    held_out_indices = by_class[is_eligible][quantiles.argsort(stable=True)][: max(count, 1)]
    if not len(held_out_indices):
        raise AglError("There are too few images for held-out splits: each class needs at least 3.")
    is_remaining = torch.ones(len(labels), dtype=torch.bool).index_fill_(0, held_out_indices, False)
    return select_subset(data, held_out_indices), select_subset(data, is_remaining)
