"""Parses users' TOML files, with error messages that give the line and a likely fix."""

import difflib
import re
import reprlib
import tomllib
from typing import Any

from agl_core.errors import AglError

MAX_TOML_BYTES = 2**20
# tomllib's time and memory grow with the square of a dotted key's length.
MAX_KEY_PARTS = 20
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_LONG_KEY = re.compile(
    rf"(?:^|[\[{{,])[ \t]*+(?:{_KEY_PART}[ \t]*+\.[ \t]*+){{{MAX_KEY_PARTS}}}", re.MULTILINE
)
# Keyed by the prefix of tomllib's error message.
_ADVICE_BY_PREFIX = {
    "Invalid value": ' Values look like "approx" in straight quotes, 0.01, true or [1, 5].',
    "Expected newline": " Numbers look like 0.01, and lists like [1, 5].",
    "Cannot overwrite": " That setting is given twice.",
    "Unescaped": " Put a Windows path in 'single quotes'.",
    "Invalid hex": " Put a Windows path in 'single quotes'.",
}


def parse_toml(content: bytes) -> dict[str, Any]:
    """Parse UTF-8 `content`. The message of an `AglError` is a clause for `prefix_errors` to complete."""
    try:
        text = content.decode("utf-8-sig").replace("\xa0", " ")
    except UnicodeDecodeError:
        raise AglError("it is not UTF-8 text. Save it as UTF-8.") from None
    if match := _LONG_KEY.search(text):
        line_number = text.count("\n", 0, match.end()) + 1
        raise AglError(f"the key at line {line_number} exceeds the limit of {MAX_KEY_PARTS} dotted parts.")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise AglError("its brackets are nested too deeply.") from None
    except ValueError as error:
        line_match = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(line_match[1]) - 1 if line_match else -1].strip()
        advice = next(
            (hint for prefix, hint in _ADVICE_BY_PREFIX.items() if str(error).startswith(prefix)), ""
        )
        raise AglError(f"{error}: {line[:80]!r}.{advice}") from None


def normalise_key(raw_key: str, synonyms: dict[str, str]) -> str:
    """Return `raw_key` in lower case with underscores, mapped through `synonyms`."""
    key = raw_key.strip().lower().replace("-", "_")
    return synonyms.get(key, key)


def normalise_keys(
    table: dict[str, Any], allowed: tuple[str, ...], synonyms: dict[str, str]
) -> dict[str, Any]:
    """Return `table` with normalised keys. Raise `AglError` if a key is duplicated or not in `allowed`."""
    values: dict[str, Any] = {}
    for raw_key, value in table.items():
        if (key := normalise_key(raw_key, synonyms)) not in allowed:
            raise make_unknown_key_error(
                raw_key, key, allowed, tuple(name for name in synonyms if synonyms[name] in allowed)
            )
        if key in values:
            raise AglError(f"{key} is given twice.")
        values[key] = value
    return values


def make_unknown_key_error(
    raw_key: str, key: str, allowed: tuple[str, ...], synonyms: tuple[str, ...] = ()
) -> AglError:
    """Return an error that names `raw_key` and suggests the closest match to its normalised form, `key`."""
    close_matches = difflib.get_close_matches(key, (*allowed, *synonyms), 1, 0.7)
    advice = f"did you mean {close_matches[0]}?" if close_matches else f"choose from {', '.join(allowed)}."
    return AglError(f"there is no setting {reprlib.repr(raw_key)}; {advice}")


def ensure_list(value: Any) -> list[Any]:
    """Wrap `value` in a list unless it is one."""
    return value if isinstance(value, list) else [value]
