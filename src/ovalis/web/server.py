"""Starting the server."""

import socket
import sys
import webbrowser
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import uvicorn

from ovalis.api import Detector
from ovalis.detectors.card import shipped_models
from ovalis.errors import OvalisError
from ovalis.web.app import create_app
from ovalis.web.guard import is_loopback
from ovalis.web.station import warmed_up

DEFAULT_FOLDER = Path("ovalis-images")
"""Where dropped images and their labels go when no folder is given; made on the first drop."""
_SHORTEST_TOKEN = 16  # characters


def run(
    folder: Path | None,
    models: Sequence[str],
    host: str,
    port: int,
    token: str | None,
    browser: bool,
    announce: Callable[[str], None],
    spec: Path | None = None,
    calibration: Path | None = None,
) -> None:
    """Serve the page and the endpoint until interrupted.

    Args:
        folder: the images to show; by default `DEFAULT_FOLDER`.
        models: names or folders, the default first. If empty, every shipped model.
        host: the address to listen on. Any but loopback needs a token.
        port: 0 takes any free one.
        token: what requests must send as their bearer token.
        browser: whether to open the page, when run from a terminal.
        announce: called with the page's address once the server listens.
        spec: the spec file that `/api/inspect` and the page judge by.
        calibration: the file that gives millimetres to a request with no scale of its own.
    """
    if not (token or is_loopback(host)):
        raise OvalisError(f"Other machines can reach '{host}', so it needs --token or OVALIS_TOKEN")
    if token and (len(token) < _SHORTEST_TOKEN or not token.isascii()):
        raise OvalisError(f"The token must be {_SHORTEST_TOKEN} or more ASCII characters")
    if folder and not folder.is_dir():
        raise OvalisError(f"{folder} is not a folder")
    app = create_app(folder or DEFAULT_FOLDER, load_models(models), token, spec, calibration)
    family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    # With the protocol named, asyncio turns off Nagle's delay, which would add 40 ms to each answer.
    with socket.socket(
        family, kind, protocol, socket.create_server(address[:2], family=family).detach()
    ) as listener:
        shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(
            host, f"[{host}]" if ":" in host else host
        )
        url = f"http://{shown}:{listener.getsockname()[1]}/"
        announce(url)
        if browser and sys.stderr.isatty():
            webbrowser.open(url)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none")).run([listener])


def load_models(names: Sequence[str]) -> dict[str, Detector]:
    """The models by their folders' names."""
    models = {}
    for name in names or sorted(shipped_models(), key=lambda name: name != "round"):
        detector = Detector(name)
        if (short := detector.folder.resolve().name) in models:
            raise OvalisError(f"Two models are called '{short}'; rename a folder")
        models[short] = warmed_up(detector)
    return models
