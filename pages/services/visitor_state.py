"""Session values that survive a reload and do not fit in a link: uploads, typed paths and scores."""

import threading
from typing import Any

import streamlit as st
from cachetools import TTLCache

from pages.services.identity import get_visitor_id

MAX_CACHE_BYTES = 2**28
# Added to the size of every entry, which bounds the number of entries.
ENTRY_OVERHEAD_BYTES = 2**14
TTL_SECONDS = 2 * 3600

_LOCK = threading.Lock()
_ENTRIES: TTLCache[tuple[bytes, str], tuple[object, int]] = TTLCache(
    MAX_CACHE_BYTES, TTL_SECONDS, getsizeof=lambda entry: entry[1]
)


def set_value(name: str, value: object, byte_count: int = 0) -> None:
    """Store `value`, of size `byte_count`, in the session and in the cache for this browser."""
    st.session_state[name] = value
    key = get_visitor_id(), name
    with _LOCK:
        _ENTRIES[key] = value, min(ENTRY_OVERHEAD_BYTES + byte_count, MAX_CACHE_BYTES)


def get_value(name: str) -> Any:
    """Return the session's value, or else the last that this browser set, or else None."""
    if name not in st.session_state:
        key = get_visitor_id(), name
        with _LOCK:
            value, _ = _ENTRIES.get(key, (None, 0))
        st.session_state[name] = value
    return st.session_state[name]
