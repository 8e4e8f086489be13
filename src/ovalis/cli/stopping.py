"""Ctrl-C and SIGTERM: the first ends a run with whole outputs, and a second ends it at once."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

BROKEN_PIPE = 13
"""The number of SIGPIPE, which Windows does not name."""
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_STATUS_OF_A_SIGNAL = 128  # plus its number, as shells have it
_ECHO_SECONDS = 1.0  # `timeout` and other wrappers deliver one signal twice


class Stop:
    """A request to end a run."""

    def __init__(self) -> None:
        self.event = threading.Event()
        self.status = 0
        """The exit status, should the run be cut short."""
        self._signalled_at: float | None = None

    def ask(self, number: int) -> None:
        """End the run because of the signal with this number."""
        if not self.status:
            self.status = _STATUS_OF_A_SIGNAL + number
            self.event.set()

    def on_signal(self, number: int, frame: object) -> None:
        """The handler."""
        if self._signalled_at is None:
            self._signalled_at = time.monotonic()
            self.ask(number)
        elif time.monotonic() - self._signalled_at > _ECHO_SECONDS:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)


@contextmanager
def stop_on_signals() -> Iterator[Stop]:
    """Inside the context, the signals set the stop's event."""
    stop = Stop()
    is_main = threading.current_thread() is threading.main_thread()  # no other may set a handler
    earlier = {number: signal.signal(number, stop.on_signal) for number in _SIGNALS if is_main}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
