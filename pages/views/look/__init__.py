"""The parts of the Look page."""
