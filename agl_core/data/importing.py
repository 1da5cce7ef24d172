"""Stores a directory or zip of images as a named dataset."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from agl_core.config.data import ImportSettings
from agl_core.data.dataset import DataSet
from agl_core.data.file_sources import Source
from agl_core.data.image_directory import ImageDirectoryData, read_image_directory
from agl_core.data.registry import (
    BUILTIN_LOADERS,
    STANDARD_DATASETS,
    StandardDataset,
    get_dataset_path,
    load_dataset,
    normalise_dataset_name,
    read_dataset_header,
)
from agl_core.data.types import LabelledImages
from agl_core.errors import AglError, DamagedFileError
from agl_core.paths import get_data_directory
from agl_core.utils.files import sanitise_stem
from agl_core.utils.progress import ProgressCallback, ignore_progress
from agl_core.utils.temporary_files import remove_orphans

MAX_LISTED_FILES = 5


class ImportResult(NamedTuple):
    """A dataset, and the source files that its import ignored."""

    data: DataSet
    ignored: list[str]
    """The paths of files that are not images, or are outside the class directories."""

    @property
    def ignored_message(self) -> str:
        """A line that lists the ignored files, or "" if there are none."""
        if not self.ignored:
            return ""
        listed = ", ".join(self.ignored[:MAX_LISTED_FILES])
        unlisted_count = len(self.ignored) - MAX_LISTED_FILES
        suffix = f" and {unlisted_count:,} more" if unlisted_count > 0 else ""
        return f"Left out, as no image in a class's directory: {listed}{suffix}"


def import_images(
    source: Source,
    name: str | None = None,
    size: int | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
    handwriting: bool = False,
) -> ImportResult:
    """Store the images of the directory or zip `source` as the dataset `name`.

    The default `name` is the source's, with a hash of its content. `size` is the side in pixels, and is
    inferred by default. With `handwriting`, the images are preprocessed to MNIST's format. Raises `AglError`
    if the arguments or images are invalid, or if `name` has different content and `overwrite` is false.
    """
    name = ImportSettings.validate_values(name=name and normalise_dataset_name(name), size=size).name
    standard = STANDARD_DATASETS.get(name or "")
    source_name = str(source if isinstance(source, Path) else source.name)
    if name in BUILTIN_LOADERS:
        raise AglError(f"'{name}' is built in: choose another name.")
    if standard and size not in (None, standard.shape[1]):
        raise AglError(f"The images of {name} have size {standard.shape[1]}, not {size}.")
    if handwriting and (standard or size):
        raise AglError(
            "handwriting produces a new 28×28 dataset, so it cannot be combined with size or a standard name."
        )
    side = standard.shape[1] if standard else size
    contents = read_image_directory(
        source, source_name, (side, side) if side else None, progress, handwriting
    )
    if standard:
        contents = _match_standard_classes(contents, standard)
    data = DataSet.split("", contents.classes, **contents.splits)
    stem = sanitise_stem(Path(source_name).absolute().name) or "pictures"
    header = data.header.model_copy(update={"handwriting": handwriting})
    prefix = f"{stem}-ink" if handwriting else stem
    data = replace(data, name=name or f"{prefix}-{header.fingerprint[:6]}", header=header)
    remove_orphans(get_data_directory())
    if overwrite or not _is_stored_intact(data.name):
        data.write(get_dataset_path(data.name))
    elif read_dataset_header(data.name) != data.header:
        raise AglError(
            f"'{data.name}' already contains other images: choose another name, or use --overwrite."
        )
    else:
        with suppress(OSError):
            # resolve_source treats a dataset that is older than its source as out of date.
            os.utime(get_dataset_path(data.name))
    return ImportResult(data, contents.ignored)


def _is_stored_intact(name: str) -> bool:
    with suppress(DamagedFileError):
        return get_dataset_path(name).exists() and bool(load_dataset(name))
    return False


def _match_standard_classes(contents: ImageDirectoryData, standard: StandardDataset) -> ImageDirectoryData:
    """Relabel `contents` with the classes of `standard`. Directories match by class name or index."""
    actual_classes, expected_classes = contents.classes, standard.classes or contents.classes
    class_count = standard.class_count
    if len(actual_classes) != class_count:
        raise AglError(
            f"{standard.title} has {class_count} classes, but this directory has {len(actual_classes)}."
        )
    if contents.splits["train"].images.shape[1] != standard.shape[0]:
        raise AglError(
            f"{standard.title} is {'grey' if standard.shape[0] == 1 else 'in colour'}, unlike this directory."
        )
    index_by_name = {str(index): index for index in range(class_count)} | {
        _normalise_class_name(name): index for index, name in enumerate(expected_classes)
    }
    class_indices = [index_by_name.get(_normalise_class_name(name), -1) for name in actual_classes]
    if missing := [name for index, name in enumerate(expected_classes) if index not in class_indices]:
        raise AglError(
            f"{standard.title} has a class '{missing[0]}', but no directory has that name or its index."
        )
    splits = {
        split: LabelledImages(images, torch.tensor(class_indices)[labels])
        for split, (images, labels) in contents.splits.items()
    }
    return contents._replace(classes=expected_classes, splits=splits)


def _normalise_class_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
