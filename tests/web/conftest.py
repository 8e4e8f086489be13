import socket
import threading

import pytest
import uvicorn

from ovalis.io.images import write_image
from ovalis.web.app import create_app
from tests.pictures import THREE_HOLES, plate
from tests.web.tab import Tab


@pytest.fixture
def folder(tmp_path):
    for name in ("a.png", "b.png", "c.png"):
        write_image(tmp_path / "parts" / name, plate(THREE_HOLES))
    return tmp_path / "parts"


@pytest.fixture
def tab(folder, find_round):
    """Starts a server's application anew at each call, and gives a tab on it."""
    return lambda **options: Tab(create_app(folder, {"round": find_round}, **options))


class Server:
    """Serves folders on one loopback port, one at a time."""

    def __init__(self, models):
        self.models, self.port, self._running = models, 0, None

    def start(self, folder, **options):
        self.stop()
        listener = socket.create_server(("127.0.0.1", self.port))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = listener.getsockname()[1]
        config = uvicorn.Config(
            create_app(folder, self.models, **options), log_config=None, ws="none"
        )
        server = uvicorn.Server(config)
        self._running = server, threading.Thread(target=server.run, args=([listener],))
        self._running[1].start()
        return f"http://127.0.0.1:{self.port}/"

    def stop(self):
        if self._running:
            (server, thread), self._running = self._running, None
            server.should_exit = True
            thread.join()


@pytest.fixture
def server(find_round):
    running = Server({"round": find_round, "other": find_round})
    yield running
    running.stop()
