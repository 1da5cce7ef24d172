"""Parses and evaluates a lesson's claims: chained comparisons such as `10% < belief_after < 40%`."""

import operator
import re
from collections.abc import Callable, Collection
from itertools import pairwise

from agl_core.errors import AglError

OPERATORS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge, "=": operator.eq}
NAME_PATTERN, NUMBER_PATTERN = r"[A-Za-z_]\w*", r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*%?"


def validate_claims(
    claims: list[str], compute_measure: Callable[[str], float], fraction_names: Collection[str]
) -> None:
    """Evaluate `claims`, with each measure's value from `compute_measure(name)`.

    Raises AglError if a claim is false, or compares a measure in `fraction_names` with a number above 1.
    """
    for claim in claims:
        operands, operators = parse_claim(claim)
        measures = {name: compute_measure(name) for name in operands if re.fullmatch(NAME_PATTERN, name)}
        numbers = {operand: _parse_number(operand) for operand in operands if operand not in measures}
        if any(name in fraction_names for name in measures) and any(value > 1 for value in numbers.values()):
            raise AglError(f"the claim '{claim}' compares a fraction with a number above 1. Is a % missing?")
        values = [(measures | numbers)[operand] for operand in operands]
        if not all(
            OPERATORS[symbol](*pair) for symbol, pair in zip(operators, pairwise(values), strict=True)
        ):
            actual = " and ".join(f"{name} is {value:.4g}" for name, value in measures.items())
            details = f": {actual}" if actual else ""
            raise AglError(f"the claim '{claim}' is false{details}.")


def parse_claim(claim: str) -> tuple[list[str], list[str]]:
    """Return the operands of `claim`, unvalidated, and the keys of OPERATORS between them."""
    normalised = claim.replace("−", "-").replace("≤", "<=").replace("≥", ">=").replace("==", "=")
    tokens = [token.strip() for token in re.split("(<=|>=|[<>=])", normalised)]
    return tokens[::2], tokens[1::2]


def _parse_number(operand: str) -> float:
    return float(operand.rstrip("%")) / (100 if operand.endswith("%") else 1)
