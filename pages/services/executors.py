"""The thread pools that all sessions share."""

from concurrent.futures import ThreadPoolExecutor

# Streamlit starts a thread for each rerun. Traces run serially on this one, which bounds their memory.
TRACE_EXECUTOR = ThreadPoolExecutor(max_workers=1)
# Uploads and exports take a second or more, so they have a thread of their own and do not block traces.
SLOW_EXECUTOR = ThreadPoolExecutor(max_workers=1)
