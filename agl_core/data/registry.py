"""Finds and loads datasets by name: built-in, standard (downloadable) and imported."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import torch

from agl_core.data.builtin import (
    CLUTTERED_DATASET,
    DIGIT_CLASSES,
    DIGITS_DATASET,
    load_digit_dataset,
    make_cluttered_dataset,
)
from agl_core.data.dataset import DataSet, DatasetHeader
from agl_core.data.downloads import download_dataset
from agl_core.data.types import LabelledImages, select_subset
from agl_core.errors import AglError, DamagedFileError
from agl_core.paths import get_data_directory
from agl_core.utils.files import list_files
from agl_core.utils.progress import ProgressCallback, ignore_progress

BUILTIN_LOADERS = {DIGITS_DATASET: load_digit_dataset, CLUTTERED_DATASET: make_cluttered_dataset}
FASHION_MNIST_CLASSES = (
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
)
CIFAR10_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")


class StandardDataset(NamedTuple):
    """What is known of a downloadable dataset before it is downloaded."""

    title: str
    torchvision_name: str
    shape: tuple[int, int, int]
    classes: tuple[str, ...] | None
    """None for CIFAR-100, whose 100 classes are in alphabetical order."""

    @property
    def class_count(self) -> int:
        return len(self.classes) if self.classes else 100


STANDARD_DATASETS = {
    "mnist": StandardDataset("MNIST", "MNIST", (1, 28, 28), DIGIT_CLASSES),
    "fashion-mnist": StandardDataset("Fashion-MNIST", "FashionMNIST", (1, 28, 28), FASHION_MNIST_CLASSES),
    "cifar10": StandardDataset("CIFAR-10", "CIFAR10", (3, 32, 32), CIFAR10_CLASSES),
    "cifar4": StandardDataset("CIFAR-4", "CIFAR10", (3, 32, 32), ("airplane", "automobile", "ship", "truck")),
    "cifar100": StandardDataset("CIFAR-100", "CIFAR100", (3, 32, 32), None),
}


def list_dataset_names() -> list[str]:
    """Return the built-in, standard and imported names, in that order, whether downloaded or not."""
    imported = sorted(path.stem for path in list_files(get_data_directory(), "*.safetensors"))
    return list(dict.fromkeys([*BUILTIN_LOADERS, *STANDARD_DATASETS, *imported]))


def get_dataset_title(name: str) -> str:
    """Return the display name of dataset `name`."""
    titles = {DIGITS_DATASET: "Built-in digits", CLUTTERED_DATASET: "Digits among clutter"}
    return STANDARD_DATASETS[name].title if name in STANDARD_DATASETS else titles.get(name, name)


def find_dataset_name(text: str) -> str | None:
    """Return the dataset name that equals `text` or its normalised form, or None."""
    names = list_dataset_names()
    return next((name for name in (text, normalise_dataset_name(text)) if name in names), None)


def is_available_locally(name: str) -> bool:
    """Return whether dataset `name` can be loaded without a download."""
    return (
        name in BUILTIN_LOADERS
        or get_dataset_path(name).exists()
        or (name == "cifar4" and is_available_locally("cifar10"))
    )


def count_classes(name: str) -> int:
    """Return the number of classes of dataset `name`, without downloading it."""
    if name in STANDARD_DATASETS:
        return STANDARD_DATASETS[name].class_count
    return len(read_dataset_header(name).classes)


def read_dataset_header(name: str) -> DatasetHeader:
    """Return the header of the locally available dataset `name`, without reading a stored file's images."""
    if get_dataset_path(name).exists():
        with _add_repair_advice(name):
            return DatasetHeader.read(get_dataset_path(name), with_tensors=False)[0]
    return load_dataset(name).header


def load_dataset(name: str, progress: ProgressCallback = ignore_progress) -> DataSet:
    """Return dataset `name`, downloading it if necessary. `name` is never interpreted as a path.

    Raises `AglError` if `name` is unknown, the download fails, or the stored file is damaged.
    """
    path = get_dataset_path(name)
    # A stored file takes precedence over a built-in or derived dataset of the same name.
    if not path.exists():
        if name in BUILTIN_LOADERS:
            return BUILTIN_LOADERS[name]()
        if name == "cifar4":
            return _make_cifar4(load_dataset("cifar10", progress).header.fingerprint)
        if name not in STANDARD_DATASETS:
            raise AglError(f"There is no dataset '{name}'.")
        standard = STANDARD_DATASETS[name]
        class_names, train, test = download_dataset(standard.torchvision_name, progress)
        DataSet.split(name, standard.classes or tuple(class_names), train, test=test).write(path)
    with _add_repair_advice(name):
        return DataSet.read(name, path)


@contextmanager
def _add_repair_advice(name: str) -> Iterator[None]:
    try:
        yield
    except DamagedFileError as error:
        alternative = ", or delete it to download it again" if name in STANDARD_DATASETS else ""
        raise DamagedFileError(f"{error} Import its images again to repair it{alternative}.") from None


def get_dataset_path(name: str) -> Path:
    """Return the file in which dataset `name` is stored, whether or not it exists."""
    return get_data_directory() / f"{name}.safetensors"


@lru_cache(maxsize=1)
def _make_cifar4(cifar10_fingerprint: str) -> DataSet:
    """Return the vehicle classes of CIFAR-10. `cifar10_fingerprint` is only the cache key."""
    cifar10 = load_dataset("cifar10")
    classes = STANDARD_DATASETS["cifar4"].classes or ()
    label_map = torch.tensor([classes.index(name) if name in classes else -1 for name in cifar10.classes])
    train, validation, test = (
        select_subset(LabelledImages(images, label_map[labels]), label_map[labels] >= 0)
        for images, labels in (cifar10.train, cifar10.validation, cifar10.test)
    )
    return DataSet.split(
        "cifar4", classes, LabelledImages(*map(torch.cat, zip(train, validation, strict=True))), test=test
    )


def normalise_dataset_name(name: str) -> str:
    """Return `name` in lower case, mapping variants such as CIFAR-10 and fashion_mnist to standard names."""
    standard_names = {key.replace("-", ""): key for key in STANDARD_DATASETS}
    return standard_names.get(re.sub("[-_ ]", "", name.lower()), name.lower())
