"""Identifies each browser by a random cookie."""

import hashlib
import secrets

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pages.services import classroom

VISITOR_COOKIE = "agl_visitor"
TEACHER_ID = b"teacher"
# Browsers limit Max-Age to 400 days.
COOKIE_ATTRIBUTES = f"Max-Age={400 * 24 * 3600}; Path=/; HttpOnly; SameSite=Lax"


class VisitorCookieMiddleware:
    """Sets the visitor cookie in the response to an HTTP request that lacks it."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                cookie = f"{VISITOR_COOKIE}={secrets.token_hex(16)}; {COOKIE_ATTRIBUTES}"
                MutableHeaders(scope=message).append("set-cookie", cookie)
            await send(message)

        needs_cookie = scope["type"] == "http" and VISITOR_COOKIE not in HTTPConnection(scope).cookies
        await self.app(scope, receive, send_with_cookie if needs_cookie else send)


def get_visitor_id() -> bytes:
    """Return TEACHER_ID, or the SHA-256 of the visitor cookie.

    The ID is stored in run directories, which may be shared, so it must not reveal the cookie.
    """
    if classroom.is_teacher():
        return TEACHER_ID
    secret = st.context.cookies.get(VISITOR_COOKIE) or st.session_state.setdefault(
        VISITOR_COOKIE, secrets.token_hex(16)
    )
    return hashlib.sha256(str(secret).encode()).hexdigest().encode()
