"""Polling with a timeout."""

import time


def wait_until(condition, timeout=60, interval=0.02):
    """Call `condition` until it returns a true value, and return that. Fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{condition} was still false after {timeout} s."
        time.sleep(interval)
    return result
