"""Stores MNIST without the built-in digits as the dataset `mnist-held-out`."""

from dataclasses import replace

import torch

import agl_core as agl
from agl_core.data.dataset import DataSet, describe_dataset
from agl_core.data.registry import get_dataset_path
from agl_core.data.types import LabelledImages
from scripts.train_mnist_conv import exclude_builtin_digits

DATASET_NAME = "mnist-held-out"


def main() -> None:
    mnist = agl.dataset("mnist")
    training = LabelledImages(*map(torch.cat, zip(mnist.train, mnist.validation, strict=True)))
    data = DataSet.split(DATASET_NAME, mnist.classes, exclude_builtin_digits(training), test=mnist.test)
    replace(data, header=data.header.model_copy(update={"handwriting": True})).write(
        get_dataset_path(DATASET_NAME)
    )
    print(f"{DATASET_NAME}: {describe_dataset(data.header)}")


if __name__ == "__main__":
    main()
