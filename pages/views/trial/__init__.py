"""The parts of the Trial page."""
