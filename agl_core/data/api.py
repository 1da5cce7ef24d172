"""`agl.dataset`: resolves a user's name or path to a dataset."""

import os
from pathlib import Path

import torch

from agl_core.config.data import NAME_PREFIX
from agl_core.data.dataset import DataSet
from agl_core.data.image_directory import count_images
from agl_core.data.image_io import IMAGE_NAME_PATTERN
from agl_core.data.importing import ImportResult, import_images
from agl_core.data.registry import (
    STANDARD_DATASETS,
    find_dataset_name,
    get_dataset_path,
    list_dataset_names,
    load_dataset,
)
from agl_core.errors import AglError
from agl_core.paths import expand_user_path
from agl_core.utils.progress import ProgressCallback, ignore_progress


def dataset(source: str | os.PathLike[str], progress: ProgressCallback = ignore_progress) -> DataSet:
    """Return a dataset by name, downloaded if necessary, or import the images of a directory or zip.

    Args:
        source: A dataset's name, such as "digits" or "cifar10", or the path of a directory or zip with one
            subdirectory per class. The prefix "name:" forces a name, and "./" forces a path.
        progress: Called with the completed and total counts of bytes downloaded or images decoded.

    Returns:
        A dataset with `classes` and the splits `train`, `validation` and `test`. Each split has uint8
        `images` of shape (N, C, H, W) and `labels` of shape (N,).

    Raises:
        AglError: If `source` is neither a name nor a path, or is both a name and a directory of other
            images; if the download fails; or if an image or the stored dataset cannot be read.
    """
    return load_or_import(resolve_source(source), progress).data


def resolve_source(source: str | os.PathLike[str], base_directory: Path = Path()) -> str | Path:
    """Resolve `source` to a dataset's name (a str) or to a path, relative to `base_directory`.

    Raises `AglError` if it is neither, or is ambiguous.
    """
    name = find_dataset_name(source.removeprefix(NAME_PREFIX)) if isinstance(source, str) else None
    is_path_like = isinstance(source, str | os.PathLike) and source
    if not is_path_like or not os.path.exists(path := base_directory / expand_user_path(source)):  # noqa: PTH110
        if name:
            return name
        raise AglError(
            f"There is no dataset, directory or zip '{source}'; "
            f"the datasets are {', '.join(list_dataset_names())}."
        )
    if name is None:
        return path
    # A run directory or torchvision's MNIST/raw can have a dataset's name without containing class images.
    counts = count_images(path, str(path)) if path.is_dir() else {}
    if not counts or _is_imported_as(name, path, counts):
        return name
    if source != name:
        return path
    raise AglError(
        f"'{name}' is both a dataset's name and a directory of other images: "
        f"write ./{name} for the directory, or {NAME_PREFIX}{name} for the dataset."
    )


def _is_imported_as(name: str, directory: Path, counts: dict[str, int]) -> bool:
    """Return whether dataset `name` is a current import of `directory`, with `counts` images per class."""
    path = get_dataset_path(name)
    if not path.exists() or _get_last_change_time(directory) > path.stat().st_mtime:
        return False
    data = load_dataset(name)
    labels = torch.cat([split.labels for split in (data.train, data.validation, data.test)])
    stored_counts = dict(zip(data.classes, labels.bincount().tolist(), strict=False))
    if name in STANDARD_DATASETS:
        # Importing a standard dataset renames its classes.
        return sorted(stored_counts.values()) == sorted(counts.values())
    return stored_counts == counts


def _get_last_change_time(directory: Path) -> float:
    """Return when an image in `directory` was last written or moved."""
    images = (path for path in directory.rglob("[!.]*") if IMAGE_NAME_PATTERN.search(path.name))
    return max((max(status.st_mtime, status.st_ctime) for status in map(Path.lstat, images)), default=0)


def load_or_import(source: str | Path, progress: ProgressCallback) -> ImportResult:
    """Load a dataset name or import a path, as returned by `resolve_source`."""
    if isinstance(source, str):
        return ImportResult(load_dataset(source, progress), [])
    return import_images(source, progress=progress)
