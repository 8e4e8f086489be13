"""The largest inputs that are accepted. Each is well above real use."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ovalis.errors import OvalisError

MAX_PIXELS = 250_000_000
MAX_COORDINATE = 10_000_000
MAX_IMAGE_BYTES = 2_000_000_000
MAX_LABEL_BYTES = 256_000_000
MAX_UNPACKED_BYTES = 10_000_000_000
MAX_UNPACKED_FILES = 1_000_000
MAX_UPLOAD_BYTES = 128_000_000
MAX_WAITING_UPLOAD_BYTES = 2_000_000_000
"""For all uploads together that are arriving, waiting or being worked on."""
MAX_WEIGHT_BYTES = 1_000_000_000
MAX_SETTINGS_BYTES = 4_000_000
"""For `model.json`, specs, calibrations and grading limits."""


@contextmanager
def open_limited(path: Path, limit: int) -> Iterator[BinaryIO]:
    """Open a file of at most `limit` bytes. An error names the file and why it cannot be had."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise OvalisError(f"{path} is not a file")
        if status.st_size > limit:
            raise OvalisError(f"{path} is larger than the limit of {limit / 1e6:,.0f} MB")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise OvalisError(f"Cannot read {path}: {error.strerror}") from None


def read_limited(path: Path, limit: int) -> bytes:
    """The bytes of a file that `open_limited` accepts."""
    with open_limited(path, limit) as file:
        return file.read()
