"""Reads a user's images: a directory or zip with a subdirectory for each class."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from agl_core.config.types import MAX_SIDE
from agl_core.data.digits import DIGIT_SIDE
from agl_core.data.file_sources import Source, SourceFile, open_source_files
from agl_core.data.handwriting import read_digit
from agl_core.data.image_io import IMAGE_FORMATS, IMAGE_NAME_PATTERN, Size, decode_image, resize_to_rgb
from agl_core.data.types import LabelledImages
from agl_core.errors import AglError
from agl_core.utils.progress import ProgressCallback

SPLITS_BY_DIRECTORY_NAME = {
    **dict.fromkeys(("train", "training", "trainset"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing", "testset"), "test"),
}
DEFAULT_SIDE = 32
PRESERVED_SIDES = range(8, 65)
MAX_CLASSES = 1000
MAX_DATASET_BYTES = 4 * 2**30
MAX_REPORTED_ERRORS = 5

Layout = dict[str, dict[str, list[SourceFile]]]
"""For each split, the images of each class."""


class ImageDirectoryData(NamedTuple):
    """The decoded content of an image directory."""

    classes: tuple[str, ...]
    splits: dict[str, LabelledImages]
    """`train`, and `validation` and `test` where the directory has them."""
    ignored: list[str]
    """The paths of the files that were not imported."""


def read_image_directory(
    source: Source, name: str, size: Size | None, progress: ProgressCallback, handwriting: bool = False
) -> ImageDirectoryData:
    """Decode the images of `source` at `size`, with one channel if all are greyscale.

    A `size` of None is inferred from the images. With `handwriting`, they are preprocessed by `read_digit`.
    Raises `AglError`, with `name` in the message, if the layout is invalid or an image cannot be decoded.
    """
    with open_source_files(source, name) as files:
        layout = _detect_layout(_filter_image_files(files))
        classes = _list_classes(layout, name)
        labels = {
            split: [label for label, class_name in enumerate(classes) for _ in by_class.get(class_name, [])]
            for split, by_class in layout.items()
        }
        image_files = [
            file
            for by_class in layout.values()
            for class_name in classes
            for file in by_class.get(class_name, [])
        ]
        size = (DIGIT_SIDE, DIGIT_SIDE) if handwriting else size or _infer_size(image_files)
        images = _decode_files(image_files, size, progress, handwriting).split([*map(len, labels.values())])
    splits = {
        split: LabelledImages(split_images, torch.tensor(labels[split]))
        for split, split_images in zip(labels, images, strict=True)
    }
    ignored = sorted({file.name for file in files} - {file.name for file in image_files})
    return ImageDirectoryData(classes, splits, ignored)


def count_images(source: Source, name: str) -> dict[str, int]:
    """Return the number of images in each class of `source`, over all splits, without decoding any."""
    counts = Counter[str]()
    with open_source_files(source, name) as files:
        for by_class in _detect_layout(_filter_image_files(files)).values():
            counts.update({class_name: len(images) for class_name, images in by_class.items()})
    return counts


def _filter_image_files(files: list[SourceFile]) -> list[SourceFile]:
    return [file for file in files if IMAGE_NAME_PATTERN.search(file.parts[-1])]


def _detect_layout(files: list[SourceFile], depth: int = 0) -> Layout:
    """Group `files` by split and class, skipping any chain of single directories from `depth` down."""
    directories = _group_by_directory(files, depth)
    if len(directories) == 1:
        return _detect_layout(next(iter(directories.values())), depth + 1)
    splits: Layout = {}
    for directory, directory_files in directories.items():
        # A directory named "train" with no classes in it is a class itself, as in CIFAR-100.
        split = _parse_split_name(directory)
        if split and (classes := _group_by_class(directory_files, depth + 1)):
            if split in splits:
                raise AglError(f"There are two directories of {split} images; the second is '{directory}'.")
            splits[split] = classes
    if len(splits.get("train", ())) < 2:
        return {"train": directories}
    other_directories = [directory for directory in directories if not _parse_split_name(directory)]
    if len(splits) == 1 and other_directories:
        raise AglError(
            f"The directory named train is ambiguous: if it is a class like '{other_directories[0]}', "
            "rename it; if it is the training split, import only that directory."
        )
    # Competitions put their unlabelled images in one directory, such as test/unknown.
    return {
        split: classes
        for split, classes in splits.items()
        if len(classes) > 1 or classes.keys() <= splits["train"].keys()
    }


def _parse_split_name(directory: str) -> str | None:
    words = re.findall("[a-z]+", directory.lower())
    return next((SPLITS_BY_DIRECTORY_NAME[word] for word in words if word in SPLITS_BY_DIRECTORY_NAME), None)


def _group_by_class(files: list[SourceFile], depth: int) -> dict[str, list[SourceFile]]:
    """Group a split's `files` by class, skipping a repeated directory name such as train/train."""
    directories = _group_by_directory(files, depth)
    if [*directories] == [files[0].parts[depth - 1]]:
        return _group_by_directory(files, depth + 1) or directories
    return directories


def _group_by_directory(files: list[SourceFile], depth: int) -> dict[str, list[SourceFile]]:
    directories = defaultdict(list)
    for file in files:
        if len(file.parts) > depth + 1:
            directories[file.parts[depth]].append(file)
    return directories


def _list_classes(layout: Layout, name: str) -> tuple[str, ...]:
    classes = layout["train"]
    if len(classes) < 2:
        raise AglError(f"{name} needs two or more subdirectories of images, one for each class.")
    if len(classes) > MAX_CLASSES:
        raise AglError(f"{name} has {len(classes):,} classes, which exceeds the limit of {MAX_CLASSES:,}.")
    for split, by_class in layout.items():
        if unknown := sorted(by_class.keys() - classes.keys()):
            raise AglError(
                f"The {split} directory has a class '{unknown[0]}' that the train directory lacks."
            )
    # Natural sort order, so that 2 comes before 10.
    return tuple(sorted(classes, key=_make_natural_sort_key))


def _make_natural_sort_key(class_name: str) -> str:
    return re.sub(r"\d+", lambda match: match[0].zfill(20), class_name.casefold())


def _infer_size(files: Sequence[SourceFile]) -> Size:
    """Return the majority size in a sample of `files` if it is small, and otherwise the default size."""
    sample, sizes = files[:: len(files) // 25 + 1], Counter[Size]()
    for file in sample:
        try:
            sizes[_decode_file(file, (MAX_SIDE, MAX_SIDE)).size] += 1
        except AglError:
            continue  # _decode_files reports it together with the other failures.
    for size, count in sizes.items():
        if count > len(sample) / 2 and all(side in PRESERVED_SIDES for side in size):
            return size
    return DEFAULT_SIDE, DEFAULT_SIDE


def _decode_files(
    files: Sequence[SourceFile], size: Size, progress: ProgressCallback, handwriting: bool
) -> Tensor:
    width, height = size
    if len(files) * height * width * 3 > MAX_DATASET_BYTES:
        description = f"{len(files):,} images of {width}×{height}"
        raise AglError(
            f"{description} need more than {MAX_DATASET_BYTES // 2**30} GB: choose a smaller size."
        )
    images = np.empty((len(files), 3, height, width), np.uint8)
    errors, is_greyscale = [], True
    for index, file in enumerate(files):
        try:
            if handwriting:
                images[index] = (255 * read_digit(file.read(), file.name, IMAGE_FORMATS)).round()
            else:
                images[index] = resize_to_rgb(_decode_file(file, size), size).transpose(2, 0, 1)
            is_greyscale = is_greyscale and bool((images[index] == images[index, 0]).all())
        except AglError as error:
            errors.append(str(error))
        progress(index + 1, len(files))
    if errors:
        details = " ".join(errors[:MAX_REPORTED_ERRORS])
        raise AglError(f"{len(errors):,} of {len(files):,} images must be repaired or removed. {details}")
    return torch.from_numpy(images[:, :1].copy() if is_greyscale else images)


def _decode_file(file: SourceFile, target_size: Size) -> Image.Image:
    return decode_image(file.read(), file.name, target_size, IMAGE_FORMATS)
