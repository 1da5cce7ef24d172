"""Derives independent seeds. Resuming a stored run depends on their values, so they must never change."""

import hashlib

import torch


def derive_seed(*labels: object) -> int:
    """Return a 56-bit hash of the `repr` of `labels`, such as a base seed, a stream name and a step."""
    return int.from_bytes(hashlib.sha256(repr(labels).encode()).digest()[:7])


def make_generator(*labels: object) -> torch.Generator:
    """Return a CPU generator seeded with `derive_seed(*labels)`."""
    return torch.Generator().manual_seed(derive_seed(*labels))
