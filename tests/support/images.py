"""Synthetic images, image directories and datasets."""

import io

import numpy as np
import torch
from PIL import Image

import agl_core as agl
from agl_core.data.dataset import DataSet
from agl_core.data.types import LabelledImages


def make_digit_image(index):
    """Return a built-in digit as MNIST stores it: 28×28, white on black."""
    return Image.fromarray((agl.digits().images[index, 0] * 255).round().byte().numpy())


def make_colour_image(colour, seed, size=(20, 20)):
    """Return a noisy image of one colour, which any network can learn."""
    noise = np.random.RandomState(seed).normal(0, 25, (*size[::-1], 3))
    return Image.fromarray((np.array(colour) + noise).clip(0, 255).astype(np.uint8))


def write_image_directory(root, classes=("red", "green", "blue"), count=10, size=(20, 20)):
    """Write `count` PNGs for each of `classes`, with one colour per class, and return `root`."""
    for label, name in enumerate(classes):
        (root / name).mkdir(parents=True)
        colour = [200 if label % 3 == channel else 40 + 15 * (label // 3 % 8) for channel in range(3)]
        for index in range(count):
            make_colour_image(colour, 100 * label + index, size).save(root / name / f"{index}.png")
    return root


def make_blank_dataset(shape, count, class_count):
    """Return an all-zero dataset, for defaults that depend only on a dataset's size and shape."""
    data = LabelledImages(torch.zeros(count, *shape, dtype=torch.uint8), torch.arange(count) % class_count)
    return DataSet.split("blank", tuple(map(str, range(class_count))), data)


def encode_png(image):
    image.save(content := io.BytesIO(), "PNG")
    return content.getvalue()
