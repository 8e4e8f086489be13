"""Many uploads, some of which stall, sent straight to the application."""

import asyncio
import mimetypes
import tracemalloc

from fastapi.testclient import TestClient
from starlette.requests import Request
from starlette.responses import JSONResponse

from ovalis.web import uploads
from ovalis.web.app import create_app

MEGABYTE = bytes(10**6)


async def slow_reader(scope, receive, send):
    body = await Request(scope, receive).body()
    await asyncio.sleep(0.02)
    await JSONResponse(len(body))(scope, receive, send)


async def post(app, megabytes, stalls=False):
    """The status and the answer."""
    pieces, sent = iter(range(megabytes)), []

    async def receive():
        await asyncio.sleep(0)
        if next(pieces, None) is not None:
            return {"type": "http.request", "body": MEGABYTE, "more_body": True}
        if stalls:
            await asyncio.Event().wait()
        return {"type": "http.request"}

    async def send(message):
        sent.append(message)

    await app({"type": "http", "method": "POST", "headers": []}, receive, send)
    return sent[0]["status"], sent[1]["body"]


def together(*requests):
    async def gathered():
        return await asyncio.gather(*requests)

    return asyncio.run(gathered())


def test_stalled_and_waiting_uploads_hold_little_memory(monkeypatch):
    monkeypatch.setattr(uploads, "_STALLED_SECONDS", 0.5)
    monkeypatch.setattr(uploads, "_IN_MEMORY_BYTES", 10**5)
    monkeypatch.setattr(uploads, "core_count", lambda: 1)
    app = uploads.Uploads(slow_reader)
    tracemalloc.start()
    answers = together(*(post(app, 5, stalls=k % 2) for k in range(24)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert answers[::2] == [(200, b"5000000")] * 12
    assert {status for status, _ in answers[1::2]} == {408}
    assert peak < 15e6


def test_beyond_the_room_for_uploads_the_answer_is_to_try_again(monkeypatch):
    monkeypatch.setattr(uploads, "MAX_WAITING_UPLOAD_BYTES", 10**7)
    app = uploads.Uploads(slow_reader)
    assert {status for status, _ in together(*(post(app, 6) for _ in range(3)))} == {200, 503}
    assert together(post(app, 10)) == [(200, b"10000000")]


def test_scripts_keep_their_type_whatever_the_system_says(folder, find_round):
    mimetypes.add_type("text/plain", ".js")
    client = TestClient(create_app(folder, {"round": find_round}), "http://127.0.0.1")
    assert client.get("/main.js").headers["content-type"].startswith("text/javascript")
