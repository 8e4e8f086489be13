"""Who may talk to the server."""

import ipaddress
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


def is_loopback(host: str) -> bool:
    """Whether a host name or address can only mean this machine."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


class Guard:
    """Middleware that refuses strangers and adds the security headers.

    Without a token, only loopback names are answered, which defeats DNS rebinding.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if refusal := self._refusal(scope["path"], Headers(scope=scope)):
            status, reason = refusal
            return await JSONResponse({"detail": reason}, status)(scope, receive, send)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._app(scope, receive, with_headers)

    def _refusal(self, path: str, headers: Headers) -> tuple[int, str] | None:
        """The status and the reason if the request is to be refused."""
        host = headers.get("host", "")
        name, _, port = host.rpartition(":")
        if not self._token and not is_loopback(name if port.isdecimal() else host):
            return 403, "This server answers only to localhost"
        if "origin" in headers and headers["origin"].partition("://")[2] != host:
            return 403, "Requests from other sites are refused"
        if path.startswith("/api/") and path != "/api/health":
            if headers.get("sec-fetch-site") in ("cross-site", "same-site"):
                return 403, "Requests from other sites are refused"
            given = headers.get("authorization", "").encode()
            if self._token and not secrets.compare_digest(given, f"Bearer {self._token}".encode()):
                return 401, "Send the server's token as 'Authorization: Bearer TOKEN'"
        return None
