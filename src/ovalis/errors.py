"""The exceptions that mean "the input is at fault, not the program"."""

from collections.abc import Iterator
from contextlib import contextmanager


class OvalisError(ValueError):
    """Bad input or usage. The message names the cause and is fit to show to a user."""


class DroppedFrameError(OvalisError):
    """A live frame was gone before there was time for it."""


@contextmanager
def needs_extra(extra: str, what: str = "This") -> Iterator[None]:
    """Put round the import of something that only an optional extra installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise OvalisError(
            f"{what} needs {error.name}, which comes with the '{extra}' extra. "
            f'In a clone of Ovalis, run: pip install ".[{extra}]"'
        ) from None
