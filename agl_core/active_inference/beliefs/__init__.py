"""Posterior inference, with one module per method."""
