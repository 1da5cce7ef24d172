"""Training runs: default settings, the run directory and the trainer."""
