"""Receiving request bodies so that neither stalled nor many uploads fill the memory."""

import asyncio
from contextlib import AsyncExitStack
from tempfile import SpooledTemporaryFile
from typing import IO

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ovalis.limits import MAX_UPLOAD_BYTES, MAX_WAITING_UPLOAD_BYTES
from ovalis.parallel import core_count

_IN_MEMORY_BYTES = 4_000_000
"""A larger body waits in a temporary file."""
_STALLED_SECONDS = 30
_RETRY_SECONDS = "5"


class Uploads:
    """Middleware that passes a request on only once its body is whole and there is room for it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._held_bytes = 0
        self._large_bodies = asyncio.Semaphore(core_count())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            return await self._app(scope, receive, send)
        async with AsyncExitStack() as stack:
            body = stack.enter_context(SpooledTemporaryFile(_IN_MEMORY_BYTES))  # noqa: SIM115
            stack.callback(self._release, body)
            try:
                await self._receive(body, Headers(scope=scope), receive)
            except ClientDisconnect:
                return
            except HTTPException as refusal:
                headers = {"connection": "close", **(refusal.headers or {})}
                answer = JSONResponse({"detail": refusal.detail}, refusal.status_code, headers)
                return await answer(scope, receive, send)
            if body.tell() > _IN_MEMORY_BYTES:
                await stack.enter_async_context(self._large_bodies)
            body.seek(0)
            whole: list[Message] = [{"type": "http.request", "body": body.read()}]

            async def replay() -> Message:
                return whole.pop() if whole else await receive()

            await self._app(scope, replay, send)

    async def _receive(self, body: IO[bytes], headers: Headers, receive: Receive) -> None:
        length = headers.get("content-length", "")
        _check_size(float(length) if length.isdecimal() else 0)
        while True:
            try:
                async with asyncio.timeout(_STALLED_SECONDS):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"Nothing came for {_STALLED_SECONDS} s") from None
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            piece = message.get("body", b"")
            _check_size(body.tell() + len(piece))
            if self._held_bytes + len(piece) > MAX_WAITING_UPLOAD_BYTES:
                retry = {"retry-after": _RETRY_SECONDS}
                raise HTTPException(503, "Too many uploads are waiting. Try again.", retry)
            before = body.tell()
            try:
                body.write(piece)
            except OSError as error:
                raise HTTPException(507, f"The upload cannot be held: {error.strerror}") from None
            finally:
                self._held_bytes += body.tell() - before
            if not message.get("more_body"):
                return

    def _release(self, body: IO[bytes]) -> None:
        self._held_bytes -= body.tell()


def _check_size(size: float) -> None:
    if size > MAX_UPLOAD_BYTES:
        limit = MAX_UPLOAD_BYTES // 10**6
        raise HTTPException(413, f"The upload is larger than the limit of {limit} MB")
