"""The colours of series in charts."""

# The first six remain distinguishable under the common kinds of colour blindness.
SERIES_COLOURS = (
    *("#7b61ff", "#e07b00", "#009e73", "#3aa0e0", "#cc79a7", "#8a8a99"),
    *("#c9b100", "#d5442e", "#00a8b0", "#9c6b3f"),
)
