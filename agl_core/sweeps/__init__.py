"""Sweeps: trains a study's grid of settings and seeds in parallel, and summarises the results."""
