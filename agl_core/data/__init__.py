"""Datasets (built-in, downloaded and imported), and image decoding and preprocessing."""
