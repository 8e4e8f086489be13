"""Starting the server."""

import logging
import socket
import sys
import webbrowser
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import uvicorn

from ovalis.api import Detector
from ovalis.detectors.card import shipped_models
from ovalis.errors import OvalisError
from ovalis.io.folders import child
from ovalis.io.sets import LABELS_FILE, read_set
from ovalis.web.app import create_app
from ovalis.web.guard import is_loopback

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
    """
    if not (token or is_loopback(host)):
        raise OvalisError(f"Other machines can reach '{host}', so it needs --token or OVALIS_TOKEN")
    if token and (len(token) < _SHORTEST_TOKEN or not token.isascii()):
        raise OvalisError(f"The token must be {_SHORTEST_TOKEN} or more ASCII characters")
    if folder:
        _check_folder(folder)
    app = create_app(folder or DEFAULT_FOLDER, load_models(models), token)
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
    """The models by their folders' names, each run once so that no request waits for the compiler."""
    models = {}
    sample = cv2.circle(np.full((96, 96), 200, np.uint8), (48, 48), 15, 40, -1)
    for name in names or sorted(shipped_models(), key=lambda name: name != "round"):
        detector = Detector(name)
        if (short := detector.folder.resolve().name) in models:
            raise OvalisError(f"Two models are called '{short}'; rename a folder")
        detector(sample)
        models[short] = detector
    return models


def _check_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise OvalisError(f"{folder} is not a folder")
    if not child(folder, LABELS_FILE):
        with suppress(OvalisError):
            read_set(folder)
            logging.getLogger("ovalis").warning(
                "%s has labels in another format, which the page does not show. "
                "To correct them, first run: ovalis convert FOLDER FOLDER/%s --to csv",
                folder,
                LABELS_FILE,
            )
