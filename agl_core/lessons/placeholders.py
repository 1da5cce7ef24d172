"""Fills the `{measure}` placeholders in a lesson's text."""

import re
from collections.abc import Callable

# The alternatives: an escaped brace, a placeholder, a literal set such as {0, 1} or {cat, dog}, and an
# unmatched brace.
BRACE_PATTERN = re.compile(
    r"(?P<escaped>\{\{|\}\})|\{\s*(?P<placeholder>[^\W\d][^{},]*)\}|\{[^{}]*\}|(?P<unmatched>[{}])"
)


def fill_placeholders(text: str, format_measure: Callable[[str], str]) -> str:
    """Replace each `{name}` in `text` with `format_measure(name)`, and unescape doubled braces."""

    def replace_match(match: re.Match[str]) -> str:
        if match["placeholder"]:
            return format_measure(match["placeholder"].strip())
        return match[0][0] if match["escaped"] else match[0]

    return BRACE_PATTERN.sub(replace_match, text)
