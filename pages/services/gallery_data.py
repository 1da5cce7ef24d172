"""Loads and caches the images of each network's gallery."""

import threading
from functools import lru_cache
from typing import NamedTuple

from cachetools import LRUCache, cached

import agl_core as agl
from agl_core.data.builtin import CLUTTERED_DATASET, DIGIT_CLASSES, make_cluttered_test_images
from agl_core.data.digits import load_digit_bytes
from agl_core.data.registry import get_dataset_title, is_available_locally, load_dataset
from agl_core.data.types import LabelledImages
from agl_core.networks.storage import read_examples
from pages.services.network_references import (
    PretrainedReference,
    RunReference,
    UploadReference,
    WeightsFileKey,
    load_weights,
    parse_network_name,
)

GALLERY_SIZE = 1000
# The gallery key of the built-in digits.
DIGITS_KEY = "built-in"
# A cache miss reloads a whole dataset, so this allows one dataset for each student in a large class.
VALIDATION_CACHE_SIZE = 64


class _UploadGallery(NamedTuple):
    images: LabelledImages | None
    is_builtin_digits: bool


def get_gallery_dataset(network_name: str) -> str | None:
    """Return the gallery's dataset if the network is pretrained on other data than MNIST, else None."""
    reference = parse_network_name(network_name)
    if isinstance(reference, PretrainedReference) and not reference.card.data.startswith("mnist"):
        return reference.card.data
    return None


def find_missing_dataset(network_name: str) -> str | None:
    """Return the dataset that must be downloaded before a pretrained network has a gallery, if any."""
    dataset = get_gallery_dataset(network_name)
    return dataset if dataset and not is_available_locally(dataset) else None


def get_gallery_key(network_name: str) -> str:
    """Return a key that is equal for networks whose galleries hold the same images."""
    match parse_network_name(network_name):
        case UploadReference() as upload:
            return (
                DIGITS_KEY if _load_upload_gallery(upload.find_weights()).is_builtin_digits else network_name
            )
        case RunReference() as snapshot:
            return snapshot.open_run().record.fingerprint
        case _:
            return get_gallery_dataset(network_name) or DIGITS_KEY


def has_gallery_key(network_name: str, gallery_key: str) -> bool:
    """Return whether the network's gallery has `gallery_key`. False if the network cannot be read."""
    try:
        return get_gallery_key(network_name) == gallery_key
    except agl.AglError:
        return False


def has_gallery(network_name: str) -> bool:
    """Return False for an upload without examples, or a pretrained network whose dataset is not on disk."""
    if isinstance(reference := parse_network_name(network_name), UploadReference):
        return _load_upload_gallery(reference.find_weights()).images is not None
    return not find_missing_dataset(network_name)


def load_gallery_images(network_name: str) -> LabelledImages:
    """Return held-out images for the network, or an upload's examples: uint8, (N, channels, height, width).

    Raises AglError if the network has no gallery.
    """
    match parse_network_name(network_name):
        case UploadReference() as upload:
            if (images := _load_upload_gallery(upload.find_weights()).images) is None:
                raise agl.AglError(f"{network_name} was saved without examples.")
            return images
        case RunReference() as snapshot:
            return load_validation_images(snapshot.open_run())
        case _:
            if missing_dataset := find_missing_dataset(network_name):
                raise agl.AglError(f"{get_dataset_title(missing_dataset)} has not been downloaded.")
            dataset = get_gallery_dataset(network_name)
            return _load_test_images(dataset) if dataset else load_digit_bytes()


@lru_cache(maxsize=8)
def _load_upload_gallery(weights: WeightsFileKey) -> _UploadGallery:
    """Use the examples in the file, or else the built-in digits if the network classifies digits."""
    network = load_weights(weights)
    if examples := read_examples(weights.path):
        return _UploadGallery(examples, is_builtin_digits=False)
    classifies_digits = network.reads_digits and network.classes == DIGIT_CLASSES
    return _UploadGallery(load_digit_bytes() if classifies_digits else None, classifies_digits)


@lru_cache(maxsize=8)
def _load_test_images(dataset: str) -> LabelledImages:
    """Subsample the test split. The validation split would depend on the source of the dataset."""
    test = make_cluttered_test_images().data if dataset == CLUTTERED_DATASET else load_dataset(dataset).test
    return LabelledImages(*(tensor[:: len(tensor) // GALLERY_SIZE or 1].clone() for tensor in test))


@cached(LRUCache(VALIDATION_CACHE_SIZE), key=lambda run: run.record.fingerprint, lock=threading.Lock())
def load_validation_images(run: agl.Run) -> LabelledImages:
    """Return the validation split of `run`'s dataset, cached by the dataset's fingerprint."""
    return LabelledImages(*(tensor.clone() for tensor in run.load_dataset().validation))
