"""Classroom mode (`--room`): authenticates the teacher, and prints the URLs for the class at startup."""

import os
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from ipaddress import ip_address

import psutil
import streamlit as st
import torch
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from agl_core.config.app import CLASSROOM_UPLOAD_MB
from agl_core.utils.environment import TEACHER_KEY_VARIABLE

TEACHER_COOKIE = "agl_teacher"
TEACHER_COOKIE_MAX_AGE_SECONDS = 30 * 24 * 3600
LOOPBACK_ADDRESSES = ("localhost", "127.0.0.1", "::1")


def is_classroom_mode() -> bool:
    """Return whether the server has `--room`, or a `server.address` that is not a loopback address."""
    return TEACHER_KEY_VARIABLE in os.environ or st.get_option("server.address") not in LOOPBACK_ADDRESSES


def is_teacher() -> bool:
    """Return whether the request's cookie holds the teacher key."""
    # The client's IP address cannot decide this: behind a proxy, every request comes from this machine.
    return _matches_teacher_key(st.context.cookies.get(TEACHER_COOKIE, ""))


def has_outdated_key() -> bool:
    """Return whether the teacher cookie holds another room's key, or a key that has been replaced."""
    return TEACHER_KEY_VARIABLE in os.environ and TEACHER_COOKIE in st.context.cookies and not is_teacher()


def is_guest() -> bool:
    """Return whether classroom mode is on and the visitor is not the teacher."""
    return is_classroom_mode() and not is_teacher()


def get_upload_limit_mb(default_mb: int) -> int:
    """Return `default_mb`, limited to CLASSROOM_UPLOAD_MB in classroom mode."""
    return min(default_mb, CLASSROOM_UPLOAD_MB) if is_classroom_mode() else default_mb


def _matches_teacher_key(candidate: str) -> bool:
    key = os.environ.get(TEACHER_KEY_VARIABLE, "")
    return bool(key) and secrets.compare_digest(candidate.encode(), key.encode())


async def _log_in_teacher(request: Request) -> Response:
    """Move the key from the URL, which the class can see, to a cookie."""
    if not _matches_teacher_key(key := request.path_params["key"]):
        return PlainTextResponse("Invalid teacher key. The app prints the teacher's link at startup.", 403)
    response = RedirectResponse("../")
    response.set_cookie(TEACHER_COOKIE, key, max_age=TEACHER_COOKIE_MAX_AGE_SECONDS, httponly=True)
    return response


def get_base_path() -> str:
    """Return Streamlit's `server.baseUrlPath` as "/path", or as "" if there is none."""
    return f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")


def make_teacher_route() -> Route:
    """Return the route that logs the teacher in."""
    return Route(get_base_path() + "/teacher/{key}", _log_in_teacher)


@asynccontextmanager
async def run_lifespan(app: object) -> AsyncIterator[None]:
    """The ASGI lifespan. In classroom mode, limit torch to one thread and print the URLs."""
    if is_classroom_mode():
        # Under load, torch's threads block on each other, and a trace takes five times as long.
        torch.set_num_threads(1)
    if key := os.environ.get(TEACHER_KEY_VARIABLE):
        for host in _list_hosts():
            url = f"http://{host}:{st.get_option('server.port')}{get_base_path()}"
            print(f"\n  For the class:  {url}/\n  For you alone:  {url}/teacher/{key}", flush=True)
    yield


def _list_hosts() -> list[str]:
    """Return the server's bind address or, for a wildcard, the IPv4 address of each active interface."""
    if (address := st.get_option("server.address")) not in ("0.0.0.0", "::"):
        return [f"[{address}]" if ":" in address else address]
    active_interfaces = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    addresses = [
        ip_address(entry.address)
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in active_interfaces and entry.family == socket.AF_INET
    ]
    return [str(ip) for ip in addresses if not (ip.is_loopback or ip.is_link_local)] or ["localhost"]
