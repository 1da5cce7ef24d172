"""Answers to research questions, computed from a sweep's results."""
