"""Attention as active inference: an agent that chooses where to look."""
