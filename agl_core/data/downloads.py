"""Downloads a standard dataset, using torchvision's URLs, checksums and parsers.

The transfer is implemented here, because torchvision's has no timeout and no progress callback.
"""

from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

import torch

from agl_core.data.types import LabelledImages
from agl_core.errors import AglError, format_error
from agl_core.utils.progress import ProgressCallback
from agl_core.utils.temporary_files import make_temporary_directory

STALL_TIMEOUT_SECONDS = 20
MAX_DOWNLOAD_BYTES = 2**29


def download_dataset(
    torchvision_name: str, progress: ProgressCallback
) -> tuple[list[str], LabelledImages, LabelledImages]:
    """Return the class names, training images and test images of `torchvision.datasets.<torchvision_name>`.

    `progress` receives the byte counts of each file. Raises `AglError` if a download or extraction fails.
    """
    from torchvision import datasets

    dataset_class = getattr(datasets, torchvision_name)
    try:
        with make_temporary_directory() as root:
            if issubclass(dataset_class, datasets.MNIST):
                for filename, md5 in dataset_class.resources:
                    urls = [mirror + filename for mirror in dataset_class.mirrors]
                    _download_from_mirrors(urls, Path(root, torchvision_name, "raw", filename), md5, progress)
            else:
                _download_from_mirrors(
                    [dataset_class.url], Path(root, dataset_class.filename), dataset_class.tgz_md5, progress
                )
            # The archives already exist, so download=True only extracts them.
            train, test = dataset_class(root, train=True, download=True), dataset_class(root, train=False)
    except OSError as error:
        raise AglError(f"{torchvision_name} cannot be extracted: {format_error(error)}.") from None
    train_images, test_images = (
        LabelledImages(_to_channels_first(torch.as_tensor(split.data)), torch.as_tensor(split.targets))
        for split in (train, test)
    )
    return train.classes, train_images, test_images


def _to_channels_first(images: torch.Tensor) -> torch.Tensor:
    return images[:, None] if images.ndim == 3 else images.permute(0, 3, 1, 2)


def _download_from_mirrors(urls: Sequence[str], path: Path, md5: str, progress: ProgressCallback) -> None:
    """Write to `path` the first response from `urls` whose checksum is `md5`."""
    from torchvision.datasets.utils import check_md5

    path.parent.mkdir(parents=True, exist_ok=True)
    failures = []
    for url in urls:
        try:
            _download_file(url, path, progress)
            if check_md5(path, md5):
                return
            failure = "the MD5 checksum does not match"
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            failure = (
                f"it stalled for {STALL_TIMEOUT_SECONDS} s"
                if isinstance(cause, TimeoutError)
                else format_error(cause)
            )
        failures.append(f"{urlsplit(url).hostname}: {failure}")
    raise AglError(
        f"{path.name} could not be downloaded ({'; '.join(failures)}). "
        "Try again, or import the dataset from a directory with `agl data import`."
    )


def _download_file(url: str, path: Path, progress: ProgressCallback) -> None:
    with urlopen(url, timeout=STALL_TIMEOUT_SECONDS) as response, path.open("wb") as file:
        total = response.length or 0
        while file.tell() < MAX_DOWNLOAD_BYTES and (chunk := response.read1(2**18)):
            file.write(chunk)
            progress(file.tell(), total)
        if file.tell() < total:
            raise OSError(f"the connection was closed after {file.tell():,} of {total:,} bytes")
