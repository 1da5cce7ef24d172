"""Formats numbers for display."""

import math


def format_number(value: float, digits: int = 2) -> str:
    """Round `value` to `digits` significant digits, and use the Unicode minus sign."""
    rounded = float(f"{value:.{digits}g}") + 0.0  # Adding zero turns −0 into 0.
    return f"{rounded:g}".replace("-", "−")


def format_signed(value: float, digits: int = 2) -> str:
    """Like `format_number`, with a plus sign before a positive `value`."""
    return ("+" if value > 0 else "") + format_number(value, digits)


def format_percent(fraction: float, decimals: int = 0) -> str:
    """Format `fraction` as a percentage with `decimals` decimal places, or NaN as "undefined"."""
    if math.isnan(fraction):
        return "undefined"
    # Feedback is non-zero at any probability below 1, so such a value is never rounded to 100%.
    return f"{min(fraction, 0.999):.1%}" if 0.995 <= fraction < 1 else f"{fraction:.{decimals}%}"
