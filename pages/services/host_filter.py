"""Rejects non-loopback Host headers outside classroom mode, where every visitor has full access."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from pages.services import classroom

FORBIDDEN_HOST_MESSAGE = (
    "This AGL server accepts only localhost. To serve other host names, start it with --room."
)


class LoopbackHostMiddleware:
    """Prevents DNS rebinding, in which a web page reaches the server by resolving its host to 127.0.0.1."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (
            scope["type"] == "lifespan"
            or classroom.is_classroom_mode()
            or is_loopback_host(Headers(scope=scope).get("host", ""))
        ):
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await PlainTextResponse(FORBIDDEN_HOST_MESSAGE, 403)(scope, receive, send)


def is_loopback_host(host_header: str) -> bool:
    """Return whether `host_header` is localhost, a subdomain of it or a loopback IP address."""
    try:
        name = (urlsplit(f"//{host_header}").hostname or "").removesuffix(".")
        return name == "localhost" or name.endswith(".localhost") or ip_address(name).is_loopback
    except ValueError:
        return False
