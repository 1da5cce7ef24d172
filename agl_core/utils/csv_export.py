"""Encodes records as CSV that is safe to open in a spreadsheet."""

import csv
import io
from typing import Any


def encode_csv(records: list[dict[str, Any]]) -> bytes:
    """Return UTF-8 CSV with one row per record and one column per key, in order of first occurrence."""
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, list({name: None for record in records for name in record}))
    writer.writeheader()
    writer.writerows({name: _escape_formula(value) for name, value in record.items()} for record in records)
    # Without the byte order mark, Excel reads UTF-8 in the local code page.
    return buffer.getvalue().encode("utf-8-sig")


def _escape_formula(value: Any) -> Any:
    """Prefix an apostrophe to a string that a spreadsheet would evaluate as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value
